#!/usr/bin/env python3
"""Time the checks of the workflow from the shell, beside the same work by CmdStan.

    bench/checks.py CMDSTAN_FOLDER

Times are seconds of processor time, without CmdStan's C++ build. CmdStan only samples and
simulates: what its user would then work out from the files is not counted.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from race import print_row, processor_seconds
from samplers import CHAINS, execute

ROOT = Path(__file__).resolve().parents[1]

# Rows, clinics, and how many of the fits of a calibration CmdStan makes. Its time is scaled up.
SIZES = [(120, 10, 100), (10_000, 200, 2)]
SIMULATIONS = 100

# `examples/visits.stan`, with what its user would add by hand.
BY_HAND = """
data {
  int N, K, replicates;
  array[N] int clinic, visits;
  vector[N] temperature;
  real prior_power, likelihood_power;
}
parameters {
  real mu;
  real<lower=0> tau;
  real slope;
  vector[K] level;
}
model {
  target += prior_power * (normal_lupdf(mu | 2, 1) + exponential_lupdf(tau | 1));
  target += prior_power * normal_lupdf(slope | 0, 1);
  level ~ normal(mu, tau);
  if (likelihood_power > 0) {
    target += likelihood_power * poisson_log_lupmf(visits | level[clinic] + slope * temperature);
  }
}
generated quantities {
  array[replicates] int simulated;
  if (replicates > 0) {
    simulated = poisson_log_rng(level[clinic] + slope * temperature);
  }
}
"""


def simulate(rng: np.random.Generator, rows: int, clinics: int) -> dict[str, Any]:
    """Data at moderate values of the parameters, which are the easier for CmdStan."""
    clinic, temperature = np.arange(rows) % clinics, rng.normal(size=rows)
    visits = rng.poisson(np.exp(rng.normal(2, 0.5, clinics)[clinic] - 0.2 * temperature))
    arrays = {"clinic": clinic + 1, "temperature": temperature, "visits": visits}
    return {"N": rows, "K": clinics} | {name: array.tolist() for name, array in arrays.items()}


def seconds(*words: object) -> float:
    before = processor_seconds()
    execute(*words)
    return processor_seconds() - before


def race(canfield: Path, peer: Path, size: tuple[int, int, int], folder: Path) -> None:
    (rows, clinics, fits), rng = size, np.random.default_rng(1)
    observed, data, fit = simulate(rng, rows, clinics), folder / "data.json", folder / "fit"
    data.write_text(json.dumps(observed))
    model = [ROOT / "examples/visits.stan", "--data", data, "--seed", 1]

    def cmdstan(values: dict[str, Any], output: str, *method: str) -> float:
        usual = {"prior_power": 1, "likelihood_power": 1, "replicates": 0}
        (own := folder / "own.json").write_text(json.dumps(usual | values))
        files = ["data", f"file={own}", "output", f"file={folder / output}.csv", "refresh=0"]
        return seconds(peer, *method, "random", "seed=1", *files)

    def refit(**powers: float) -> float:
        return cmdstan(observed | powers, "refit", "sample", f"num_chains={CHAINS}")

    def report(command: str, ours: float, theirs: float) -> None:
        figures = [f"{theirs:.2f}", f"{ours:.3f}", f"{theirs / ours:.1f}x"]
        print_row(f"`{command}`", f"{rows:,}", *figures)

    ours = seconds(canfield, "sample", *model, "--prior", "--output", folder / "prior")
    report("sample --prior", ours, refit(likelihood_power=0))

    execute(canfield, "sample", *model, "--output", fit)
    refit()
    fitted = (f"fitted_params={folder}/refit_{chain + 1}.csv" for chain in range(CHAINS))
    replicated = observed | {"replicates": rows}
    theirs = sum(cmdstan(replicated, "simulated", "generate_quantities", file) for file in fitted)
    ours = seconds(canfield, "predict", fit, "--draws", 1000, "--output", folder / "predicted.csv")
    report("predict", ours, theirs)

    scalings = [
        {part: power} for part in ("prior_power", "likelihood_power") for power in (0.8, 1.25)
    ]
    theirs = sum(refit(**scaling) for scaling in scalings)
    report("sensitivity", seconds(canfield, "sensitivity", fit), theirs)

    chain = ["sample", "num_samples=990", "thin=10"]
    theirs = sum(cmdstan(simulate(rng, rows, clinics), "refit", *chain) for _ in range(fits))
    ours = seconds(canfield, "calibrate", *model, "--simulations", SIMULATIONS)
    report("calibrate", ours, theirs * SIMULATIONS / fits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cmdstan", type=Path, help="a CmdStan folder")
    built = ROOT / "target/release/canfield"
    parser.add_argument("--canfield", type=Path, default=built, help="the binary to measure")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        peer = Path(folder, "by_hand")
        peer.with_suffix(".stan").write_text(BY_HAND)
        print(f"CmdStan's build takes {seconds('make', '-C', options.cmdstan, peer):.1f} s.")
        for size in SIZES:
            race(options.canfield, peer, size, Path(tempfile.mkdtemp(dir=folder)))


if __name__ == "__main__":
    main()
