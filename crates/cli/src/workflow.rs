//! `canfield predict`, `loo`, `evidence`, `sensitivity` and `calibrate`.

use std::path::PathBuf;

use canfield_api::options::{Options, unwrapped};
use canfield_api::{Draws, Error, Fit, Model, Overview, Program, Provenance, Table};
use canfield_workflow::{
    Answer, Calibrate, CrossValidate, Evidence, Posterior, Predict, Sensitivity,
};

use crate::console::{note, say};
use crate::draws::Layout;
use crate::flags::Flags;
use crate::methods::{preamble, save};
use crate::progress::bar;
use crate::source::{DataArguments, Source};

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(about = summary::<Predict>(), long_about = unwrapped(Predict::ABOUT))]
    Predict(PredictArguments),
    #[command(about = summary::<CrossValidate>(), long_about = unwrapped(CrossValidate::ABOUT))]
    Loo {
        #[command(flatten)]
        fits: Fits,
        /// Print a row for each observation of one fit, with its Pareto k
        #[arg(long)]
        pointwise: bool,
        #[command(flatten)]
        flags: Flags<CrossValidate>,
    },
    #[command(about = summary::<Evidence>(), long_about = unwrapped(Evidence::ABOUT))]
    Evidence {
        #[command(flatten)]
        fits: Fits,
        #[command(flatten)]
        flags: Flags<Evidence>,
    },
    #[command(about = summary::<Sensitivity>(), long_about = unwrapped(Sensitivity::ABOUT))]
    Sensitivity {
        #[command(flatten)]
        fits: Fits,
        #[command(flatten)]
        flags: Flags<Sensitivity>,
    },
    #[command(about = summary::<Calibrate>(), long_about = unwrapped(Calibrate::ABOUT))]
    Calibrate(CalibrateArguments),
}

fn summary<O: Options>() -> String {
    unwrapped(O::ABOUT).lines().next().unwrap_or_default().to_owned()
}

#[derive(clap::Args)]
pub struct Fits {
    /// A folder of draws for each fit; any files given are the chains of one more
    #[arg(required = true)]
    fits: Vec<PathBuf>,

    #[command(flatten)]
    origin: Origin,

    #[command(flatten)]
    data: DataArguments,

    /// How to write the table
    #[arg(short, long, value_enum, default_value_t = Layout::Text)]
    format: Layout,
}

#[derive(clap::Args)]
struct Origin {
    /// The Stan program, for draws that do not name it or whose program has moved
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,

    /// A folder in which `#include` looks; may be repeated
    #[arg(short = 'I', long = "include-path", value_name = "DIR", requires = "model")]
    include_paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
#[command(mut_arg("files", |flag| flag.help("New data, in any of the formats of `sample`; may be repeated [default: the fit's]")))]
pub struct PredictArguments {
    /// A folder of draws, or files of them
    #[arg(required = true)]
    fit: Vec<PathBuf>,

    #[command(flatten)]
    data: DataArguments,

    #[command(flatten)]
    origin: Origin,

    /// With --model, the data that the draws were fitted to; may be repeated
    #[arg(long, value_name = "FILE", requires = "model")]
    fitted_data: Vec<PathBuf>,

    /// Save the simulations in a Stan CSV file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    overwrite: bool,

    /// How to write their summary
    #[arg(short, long, value_enum, default_value_t = Layout::Text)]
    format: Layout,

    #[command(flatten)]
    flags: Flags<Predict>,
}

#[derive(clap::Args)]
pub struct CalibrateArguments {
    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    data: DataArguments,

    /// Another program for the same data, which makes the true values and the outcomes
    #[arg(long, value_name = "FILE")]
    simulator: Option<PathBuf>,

    /// Draw the histograms of the ranks in this file, which replaces any of that name
    #[arg(long, value_name = "FILE", value_parser = picture)]
    plot: Option<PathBuf>,

    /// Exit with status 1 unless the model is calibrated
    #[arg(long)]
    strict: bool,

    /// How to write the table
    #[arg(short, long, value_enum, default_value_t = Layout::Text)]
    format: Layout,

    #[command(flatten)]
    flags: Flags<Calibrate>,
}

fn picture(text: &str) -> Result<PathBuf, &'static str> {
    text.to_ascii_lowercase()
        .ends_with(".svg")
        .then(|| text.into())
        .ok_or("the name must end in .svg")
}

impl Command {
    pub fn run(self) -> Result<(), Error> {
        let (answer, format, table) = match self {
            Self::Predict(arguments) => return arguments.run(),
            Self::Calibrate(arguments) => return arguments.run(),
            Self::Loo { fits, pointwise, flags } => {
                let (options, all) = (CrossValidate::read("loo", flags.given)?, fits.open()?);
                if pointwise && all.len() > 1 {
                    return Err(Error::Options("--pointwise takes one fit".to_owned()));
                }
                (options.run(all, &mut bar())?, fits.format, usize::from(pointwise))
            }
            Self::Evidence { fits, flags } => (
                Evidence::read("evidence", flags.given)?.run(fits.open()?, &mut bar())?,
                fits.format,
                0,
            ),
            Self::Sensitivity { fits, flags } => (
                canfield_workflow::check("sensitivity", flags.given, fits.open()?, &mut bar())?,
                fits.format,
                0,
            ),
        };
        format.print(&answer.tables[table].1);
        conclude(&answer, format);
        Ok(())
    }
}

fn conclude(answer: &Answer, format: Layout) {
    format.remark(&format!("\n{}", answer.remarks.join("\n")));
    answer.warnings.iter().for_each(note);
}

impl Fits {
    fn open(&self) -> Result<Vec<Posterior>, Error> {
        if self.origin.model.is_none()
            && !(self.data.files.is_empty() && self.data.settings.is_empty())
        {
            return Err(Error::Options(
                "the data needs its program\nhint: name it with --model".to_owned(),
            ));
        }
        let (folders, files): (Vec<_>, Vec<_>) =
            self.fits.iter().cloned().partition(|path| path.is_dir());
        let groups = folders.chunks(1).chain((!files.is_empty()).then_some(&files[..]));
        groups.map(|paths| self.origin.open(paths, &self.data)).collect()
    }
}

impl Origin {
    fn open(&self, paths: &[PathBuf], data: &DataArguments) -> Result<Posterior, Error> {
        let bind = |path| {
            let program = Program::from_file(path, &self.include_paths)?;
            let labels = Provenance::of(paths)?.map(|fitted| fitted.labels);
            let seed =
                canfield_api::open_fit(paths)?.draws.setting("seed").and_then(|it| it.parse().ok());
            Model::new(
                &program,
                &data.read_like(&program, labels.as_deref())?.data,
                seed.unwrap_or(0),
            )
        };
        let fit = Posterior::open(paths, self.model.as_ref().map(bind).transpose()?)?;
        fit.notes.iter().for_each(|text| note(format!("note: {text}")));
        Ok(fit)
    }
}

impl PredictArguments {
    fn run(self) -> Result<(), Error> {
        let Self { fit, data, origin, fitted_data, output, overwrite, format, flags } = self;
        if let Some(path) = output.as_ref().filter(|path| path.is_file() && !overwrite) {
            let hint = "hint: choose another --output, or replace it with --overwrite";
            return Err(Error::Options(format!("{} exists already\n{hint}", path.display())));
        }
        let options = Predict::read("predict", flags.given)?;
        let fit = origin.open(&fit, &DataArguments { files: fitted_data, settings: Vec::new() })?;
        let program = fit.model()?.program().clone();
        let is_new = !(data.files.is_empty() && data.settings.is_empty());
        let new = is_new.then(|| data.sources(&program)).transpose()?;
        let inference = options.run(fit, new, &mut bar())?;
        let draws = &inference.fit.draws;
        if let Some(path) = output {
            save(&path, &preamble(&inference), draws, 0..draws.chains(), None)?;
        }
        let is_simulated = |row: &&[f64]| !row.iter().all(|value| value.is_nan());
        let pooled = (!draws.rows().all(|row| is_simulated(&row))).then(|| {
            let rows = draws.rows().filter(is_simulated).flatten().copied().collect();
            Fit::new(Draws::new(draws.names().to_vec(), vec![rows]))
        });
        let shown = pooled.as_ref().unwrap_or(&inference.fit);
        let hidden = ["ess_bulk", "ess_tail", "r_hat"];
        match format {
            Layout::Text => say(shown.abridged(&hidden)?.trim_end()),
            _ => format.print(&shown.overview(&[], &Overview::QUANTILES)?.table.without(&hidden)),
        }
        inference.warnings.iter().for_each(note);
        Ok(())
    }
}

impl CalibrateArguments {
    fn run(self) -> Result<(), Error> {
        let Self { source, data, simulator, plot, strict, format, flags } = self;
        let (options, program) = (Calibrate::read("calibrate", flags.given)?, source.program()?);
        let model = Model::new(&program, &data.read(&program)?.data, options.seed)?;
        let simulator =
            simulator.map(|path| Program::from_file(path, &source.include_paths)).transpose()?;
        let ranks = options.run(&model, simulator.as_ref(), &mut bar())?;
        let answer = ranks.answer()?;
        match (format, &answer.tables[0].1) {
            (Layout::Text, table) => say(table.abridged(Table::LONG).trim_end()),
            (_, table) => format.print(table),
        }
        format.remark(&format!("\n{}", ranks.sketch()));
        conclude(&answer, format);
        plot.map_or(Ok(()), |path| canfield_api::write_file(&path, ranks.to_svg()))?;
        match strict && !ranks.passes() {
            true => Err(Error::Options("the model is not calibrated".to_owned())),
            false => Ok(()),
        }
    }
}
