"""Free-run accuracy of our regressors on the public records, beside the best known peer.

Usage: python benchmarks/accuracy.py FOLDER [--jobs N] [--only RECORD ...] [--seeds N]
                                            [--given-lags] [--cache PATH]

The peers' errors come from benchmarks/peers.py. A ratio is the median error of the first three
seeds on the first test segment, over the best known peer's. The headline is the ratios'
geometric mean, each clipped to 0.25..10. A refusal or a divergence is an infinite error.
"""

import argparse
import json
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from peers import best_peers, peer_cells
from records import (
    PLANTS,
    RECORDS,
    cell,
    geometric_mean,
    load,
    markdown,
    outputs,
    plant_of,
    publish,
    rmse,
)

from skfuzzyrec import AdaptiveSlopeMLPRegressor, NARXRegressor, SVRNeuroFuzzyRegressor

OURS = {"neuro-fuzzy": SVRNeuroFuzzyRegressor, "MLP": AdaptiveSlopeMLPRegressor}
SEEDS = range(3)  # those that a reported error is the median of
RATIO_LIMITS = 0.25, 10  # so that no single record decides the headline
AUTO_LAGS = {"output_lags": "auto", "input_lags": "auto", "delay": "auto"}


class Fit(NamedTuple):
    """One fit to make; `mode` is "default", "given lags" or "one step"."""

    record: str
    model: str
    mode: str
    seed: int


class Result(NamedTuple):
    """What a fit gave. Errors are in the record's own units, and `refusal` is any exception."""

    errors: list[float]  # of the free run on each test segment
    one_step: float  # of `predict` on the first test segment
    seconds: float
    structure: str
    refusal: str


class Score(NamedTuple):
    """One regressor's results on one record, over the seeds."""

    errors: np.ndarray
    ratio: float
    seed_ratio: float
    one_step_ratio: float
    seconds: list[float]
    refused: int
    diverged: int
    structure: str


def measure(fit: Fit, folder: Path) -> tuple[Fit, Result]:
    """Make one fit, and score it. An exception leaves the errors not yet measured infinite."""
    (train, tests), plant = load(fit.record, folder), plant_of(fit.record, folder)
    names = outputs(train)
    settings = {
        "default": {},
        "given lags": {"horizon": None} | plant.lags,
        "one step": {"horizon": 1} | AUTO_LAGS,
    }[fit.mode]
    model = NARXRegressor(OURS[fit.model](), group="segment", random_state=fit.seed, **settings)
    errors, one_step, seconds, structure, refusal = [np.inf] * len(tests), np.inf, None, "", ""
    start = time.process_time()
    try:
        with warnings.catch_warnings(action="ignore"):
            model.fit(train, train[names])
            seconds, structure = time.process_time() - start, _structure(model)
            for i, test in enumerate([] if fit.mode == "one step" else tests):
                blind = test.copy()
                blind.loc[plant.skip :, names] = np.nan
                simulated = model.simulate(blind, warm_up=plant.skip)
                errors[i] = rmse(simulated, test[names], plant.skip)
            if fit.mode != "given lags":
                one_step = rmse(model.predict(tests[0]), tests[0][names], plant.skip)
    except Exception as error:
        refusal = f"{type(error).__name__}: {error}"
    if seconds is None:
        seconds = time.process_time() - start
    return fit, Result(errors, one_step, seconds, structure, refusal)


def _structure(model: NARXRegressor) -> str:
    delays = ", ".join(str(delay) for delay in model.delay_.values())
    return f"{getattr(model, 'n_states_', 0)}; {delays}"


def run(fits: list[Fit], folder: Path, jobs: int, cache: Path | None) -> dict[Fit, Result]:
    """Return every fit's result, making those that the cache lacks and adding them to it."""
    results = {}
    if cache and cache.exists():
        lines = map(json.loads, cache.read_text("utf-8").splitlines())
        results = {Fit(**line["fit"]): Result(**line["result"]) for line in lines}
    # The longest fits go first, so that no worker is left alone with one at the end.
    sizes = {record: load(record, folder)[0].size for record in {fit.record for fit in fits}}
    missing = [fit for fit in fits if fit not in results]
    missing.sort(key=lambda fit: (fit.mode != "one step", sizes[fit.record]), reverse=True)
    parallel = Parallel(jobs, batch_size=1, return_as="generator_unordered")
    for fit, result in parallel(delayed(measure)(fit, folder) for fit in missing):
        results[fit] = result
        if cache:
            with cache.open("a", encoding="utf-8") as file:
                print(json.dumps({"fit": fit._asdict(), "result": result._asdict()}), file=file)
        error = result.one_step if fit.mode == "one step" else result.errors[0]
        print(
            *fit, result.refusal or f"{error:.4g}", f"{result.seconds:.1f} s", sep=", ", flush=True
        )
    return results


def score(seeds: list[Result], one_step: Result | None, best: pd.Series) -> Score:
    """Sum up the seeds' results, against a fit for one step and a row of `best_peers`."""
    errors = np.array([result.errors for result in seeds])
    typical = np.median(errors[: len(SEEDS)], axis=0)
    predicted = np.median([result.one_step for result in seeds[: len(SEEDS)]])
    return Score(
        errors=typical,
        ratio=typical[0] / best.known_rmse,
        seed_ratio=_ratio(errors[:, 0].max(), np.median(errors[:, 0])),
        one_step_ratio=_ratio(predicted, one_step.one_step) if one_step else np.nan,
        seconds=[result.seconds for result in seeds],
        refused=sum(bool(result.refusal) for result in seeds),
        diverged=sum(not result.refusal and np.inf in result.errors for result in seeds),
        structure=seeds[0].structure,
    )


def _ratio(error: float, base: float) -> float:
    """Return error / base: infinite if the error is, and unknown if only the base is."""
    if np.isinf(error):
        return np.inf
    return np.nan if np.isinf(base) else error / base


def summary_row(best: pd.Series, scores: dict[str, Score]) -> dict[str, object]:
    """Return a record's line of errors and ratios; `best` is its row of `best_peers`."""
    row = peer_cells(best)
    for model, own in scores.items():
        row[model] = " / ".join(cell(error) for error in RECORDS[best.name].factor * own.errors)
        row[f"{model} ratio"] = own.ratio
    return row


def detail_row(record: str, model: str, own: Score) -> dict[str, object]:
    """Return the line that tells how one regressor fared on one record."""
    return {
        "Record": record,
        "Model": model,
        "States; delays": own.structure,
        "Worst seed / median": own.seed_ratio,
        "One-step ratio": own.one_step_ratio,
        "Fit, CPU s": np.median(own.seconds),
        "Refused": own.refused,
        "Diverged": own.diverged,
    }


def totals_row(model: str, scores: list[Score]) -> dict[str, object]:
    """Return one regressor's line of totals. A record is lost if its ratio is above 1."""
    ratios = np.array([own.ratio for own in scores])
    one_step = [own.one_step_ratio for own in scores if not np.isnan(own.one_step_ratio)]
    return {
        "Model": model,
        "Headline": geometric_mean(ratios.clip(*RATIO_LIMITS)),
        "Worst ratio": ratios.max(),
        "Records lost": f"{np.count_nonzero(ratios > 1)} of {len(ratios)}",
        "Worst seed / median": max(own.seed_ratio for own in scores),
        "One-step ratio": geometric_mean(one_step) if one_step else np.nan,
        "Longest fit, CPU s": max(max(own.seconds) for own in scores),
        "Fits refused": sum(own.refused for own in scores),
        "Fits diverged": sum(own.diverged for own in scores),
    }


def arguments() -> argparse.Namespace:
    """Read the command line, and fill in the records and seeds that the mode implies."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the records, as CSV files")
    parser.add_argument("--jobs", type=int, default=1, help="fits at a time")
    parser.add_argument(
        "--only", nargs="+", choices=RECORDS, metavar="RECORD", help="print these; write no table"
    )
    parser.add_argument("--seeds", type=int, default=len(SEEDS))
    parser.add_argument("--given-lags", action="store_true", help="expert lags and horizon=None")
    parser.add_argument("--cache", type=Path, help="resume from this file; stale if models change")
    args = parser.parse_args()
    known = PLANTS if args.given_lags else RECORDS
    args.records = args.only or sorted(known)
    if not set(args.records) <= set(known):
        parser.error(f"expert lags exist only for {', '.join(PLANTS)}")
    if args.seeds < 1:
        parser.error("--seeds must be at least 1")
    return args


def main() -> None:
    """Fit both regressors to every record, and write the tables."""
    args = arguments()
    mode, seeds = "given lags" if args.given_lags else "default", range(args.seeds)
    best = best_peers(args.folder).loc[args.records]
    pairs = [(record, model) for record in args.records for model in OURS]
    fits = [Fit(*pair, mode, seed) for pair in pairs for seed in seeds]
    baselines = {} if args.given_lags else {pair: Fit(*pair, "one step", 0) for pair in pairs}
    results = run([*fits, *baselines.values()], args.folder, args.jobs, args.cache)

    scores: dict[str, dict[str, Score]] = {record: {} for record in args.records}
    for record, model in pairs:
        own = [results[Fit(record, model, mode, seed)] for seed in seeds]
        one_step = results[baselines[record, model]] if baselines else None
        scores[record][model] = score(own, one_step, best.loc[record])

    name = "accuracy_given_lags" if args.given_lags else "accuracy"
    tables = {
        name: [summary_row(best.loc[record], own) for record, own in scores.items()],
        f"{name}_detail": [detail_row(r, model, scores[r][model]) for r, model in pairs],
        f"{name}_totals": [totals_row(m, [own[m] for own in scores.values()]) for m in OURS],
    }
    for title, rows in tables.items():
        if args.only:
            print(markdown(rows))
        else:
            publish(title, rows)


if __name__ == "__main__":
    main()
