//! Native code: Cranelift for scalars and control, vector kernels for independent loops.

mod arithmetic;
mod bounds;
mod control;
mod def_use;
mod forwarding;
mod frame;
mod layout;
mod logistic;
mod memory;
mod services;
mod state;
mod thread_pool;
mod translate;
mod vector;

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use canfield_ir::{
    Constants, Failure, Input, Kind, Op, Output, Program, Severity, Site, Type, walk,
};
use canfield_simd::{Code, CompileError, Machine, Target};
use rustc_hash::FxHashMap;

use crate::Host;
use frame::ALIGNMENT;
use layout::{Layout, argument_order};
use state::State;
use thread_pool::ThreadPool;

/// Choices that change how fast a program runs, and its results only by rounding.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The instruction set for independent loops, if they are to be vectorised. It must be one
    /// that [`Target::available`] lists, and by default is the widest.
    pub vectors: Option<Target>,
    /// Whether every load and store is bounded, so that one out of range panics. All loops are
    /// then scalar. By default it is whether the environment has `CANFIELD_CHECKED=1`.
    pub checked: bool,
}

impl Default for Options {
    fn default() -> Self {
        static CHECKED: LazyLock<bool> =
            LazyLock::new(|| std::env::var_os("CANFIELD_CHECKED").is_some_and(|flag| flag == "1"));
        Self { vectors: Target::available().next(), checked: *CHECKED }
    }
}

/// A program as machine code. Clones share the code and the program's constants.
#[derive(Clone)]
pub struct Executable(Arc<Linked>);

impl Executable {
    /// Whether the system lets this process run code that it makes. If not, compiling fails.
    pub fn is_allowed() -> bool {
        Code::is_allowed()
    }

    /// Compiles a program that [`canfield_ir::verify`] accepts, with the callbacks of its routines.
    ///
    /// # Safety
    ///
    /// Given arguments as long as it declares, the program's guards must keep every access in range.
    /// A program that leaves a length undeclared is [checked](Options::checked) instead.
    pub unsafe fn compile(program: &Program) -> Result<Self, CompileError> {
        // SAFETY: the caller's promise.
        unsafe { Self::with_options(program, Options::default()) }
    }

    /// Compiles a program in a particular way.
    ///
    /// # Safety
    ///
    /// As for [`Executable::compile`], unless the code is checked.
    pub unsafe fn with_options(program: &Program, options: Options) -> Result<Self, CompileError> {
        let checked = options.checked || !program.entry().declares_lengths();
        let mut linker = Linker {
            options: Options { vectors: options.vectors.filter(|_| !checked), checked },
            has_specials: false,
            machine: Machine::new()?,
            programs: FxHashMap::default(),
            functions: Vec::new(),
            exits: Vec::new(),
            workspaces: 0,
            kept: Vec::new(),
        };
        linker.add(program)?;
        let Linker { machine, functions, exits, workspaces, kept, has_specials, .. } = linker;
        let functions = functions.into_iter().flatten().collect();
        let linked = Linked {
            functions,
            exits,
            workspaces,
            has_specials,
            _kept: kept,
            _code: machine.finish()?,
        };
        Ok(Self(Arc::new(linked)))
    }

    /// The means for one thread at a time to run the program.
    pub fn instance(&self) -> Instance {
        Instance(State::new(self.0.clone()))
    }
}

/// An executable with scratch memory of its own. Runs allocate only when they need more of it
/// than any run before.
pub struct Instance(State);

impl Instance {
    /// Lets large independent loops run on this many threads, the caller's included. Results are the
    /// same to the last bit for any number. The other threads start when they are first needed.
    pub fn set_threads(&mut self, threads: usize) {
        self.0.threads = ThreadPool::new(threads);
    }

    /// Runs the program. A failed `Check` has its place and severity but no text, which the
    /// interpreter can supply.
    ///
    /// # Panics
    ///
    /// Unless the arguments have the types and at least the lengths that the program declares.
    #[inline]
    pub fn run(
        &mut self,
        inputs: &[Input<'_>],
        outputs: &mut [Output<'_>],
        host: &mut Host<'_>,
    ) -> Result<(), Failure> {
        self.0.run(inputs, outputs, host)
    }
}

/// Compiled code returns zero, or one more than the position of the [`Exit`] that it took.
type Entry = unsafe extern "C" fn(state: *mut State, frame: *mut u8) -> u32;

/// A compiled function.
struct Compiled {
    entry: Entry,
    /// The size of its frame.
    bytes: usize,
    /// The type and the least length of each argument, in the order of their spans.
    arguments: Box<[(Type, usize)]>,
    /// How many of those it only reads.
    inputs: usize,
    /// How many spans start its frame.
    spans: usize,
}

impl Compiled {
    /// Whether these arguments are as it declares.
    #[inline]
    fn takes(&self, inputs: &[Input<'_>], outputs: &[Output<'_>]) -> bool {
        let (read, written) = self.arguments.split_at(self.inputs);
        let suits = |given: Input<'_>, &(ty, needed): &(Type, usize)| match given {
            Input::Real(reals) => ty == Type::Real && reals.len() >= needed,
            Input::Int(ints) => ty == Type::Int && ints.len() >= needed,
        };
        (inputs.len(), outputs.len()) == (read.len(), written.len())
            && inputs.iter().zip(read).all(|(given, declared)| suits(*given, declared))
            && outputs
                .iter()
                .zip(written)
                .all(|(given, declared)| suits(given.as_input(), declared))
    }
}

/// A place where compiled code can fail.
#[derive(Clone, Copy, PartialEq)]
struct Exit {
    site: Site,
    severity: Severity,
    /// Empty for a `Check`, and for a service, which has words of its own.
    message: &'static str,
}

/// The failure of checked code at an access that nothing guarded.
const OUT_OF_BOUNDS: &str = "an access is out of bounds";

/// The functions of a program, its entry first, and of all its callbacks.
struct Linked {
    functions: Vec<Compiled>,
    exits: Vec<Exit>,
    workspaces: usize,
    has_specials: bool,
    _kept: Vec<Box<dyn Any + Send + Sync>>,
    _code: Code,
}

/// Builds a [`Linked`].
struct Linker {
    options: Options,
    machine: Machine,
    /// Whether any function calls a special function, which could panic.
    has_specials: bool,
    /// The entry function of each program that has been added.
    programs: FxHashMap<*const Program, usize>,
    functions: Vec<Option<Compiled>>,
    exits: Vec<Exit>,
    workspaces: usize,
    /// Whatever the code holds the address of.
    kept: Vec<Box<dyn Any + Send + Sync>>,
}

impl Linker {
    /// Compiles a program, unless that has been done, and returns the position of its entry.
    fn add(&mut self, program: &Program) -> Result<usize, CompileError> {
        let first = self.functions.len();
        let entry = *self.programs.entry(program).or_insert(first);
        if entry != first {
            return Ok(entry);
        }
        self.functions.extend(program.functions.iter().map(|_| None));
        for (position, function) in program.functions.iter().enumerate() {
            let layout = Layout::new(function, |constants| self.keep_constants(constants));
            let translated = translate::function(self, program, first, function, &layout)?;
            let address = self.machine.compile(translated)?;
            // SAFETY: translation gives every function this signature.
            let entry = unsafe { std::mem::transmute::<*const u8, Entry>(address) };
            let declared =
                || argument_order(function).map(|at| function.buffer(function.arguments[at]));
            let arguments = declared().map(|info| (info.ty, info.needed.unwrap_or(0))).collect();
            let inputs = function.inputs_and_outputs().0.len();
            let Layout { bytes, spans, .. } = layout;
            self.functions[first + position] =
                Some(Compiled { entry, bytes, arguments, inputs, spans });
            walk(&function.body, &mut |inst| {
                self.has_specials |= matches!(inst.kind, Kind::Compute { op: Op::Special(_), .. });
            });
        }
        Ok(first)
    }

    /// Gives a value an address that lasts as long as the code.
    fn keep<T: Any + Send + Sync>(&mut self, value: T) -> *const T {
        let value = Arc::new(value);
        let address = Arc::as_ptr(&value);
        self.kept.push(Box::new(value));
        address
    }

    /// The same for an array of integers.
    fn keep_ints(&mut self, ints: Vec<i32>) -> Range<*const i32> {
        let range = ints.as_ptr_range();
        self.keep(ints);
        range
    }

    /// The same for constants. Those that may stay in the nearest cache are copied to the start of
    /// a cache line, because a vector that straddles two takes twice as long to load.
    fn keep_constants(&mut self, constants: &Constants) -> usize {
        const COPIED: Range<usize> = 8..8192;
        match constants {
            Constants::Real(reals) if COPIED.contains(&reals.len()) => {
                self.keep_aligned(reals.len(), |copy| copy.copy_from_slice(reals))
            }
            Constants::Real(reals) => {
                self.keep(reals.clone());
                reals.as_ptr().expose_provenance()
            }
            Constants::Int(ints) => {
                self.keep(ints.clone());
                ints.as_ptr().expose_provenance()
            }
        }
    }

    /// The address of so many reals that start a cache line, which `fill` writes.
    fn keep_aligned(&mut self, len: usize, fill: impl FnOnce(&mut [f64])) -> usize {
        let mut cells = vec![0.0; len + ALIGNMENT / size_of::<f64>()];
        let start = cells.as_ptr().align_offset(ALIGNMENT);
        fill(&mut cells[start..][..len]);
        let address = cells[start..].as_ptr().expose_provenance();
        self.keep(cells);
        address
    }

    /// The position of a new workspace.
    fn workspace(&mut self) -> usize {
        self.workspaces += 1;
        self.workspaces - 1
    }

    /// The status that stands for a failure at a site.
    fn exit(&mut self, site: Site, severity: Severity, message: &'static str) -> u32 {
        let exit = Exit { site, severity, message };
        if self.exits.last() != Some(&exit) {
            self.exits.push(exit);
        }
        self.exits.len() as u32
    }
}
