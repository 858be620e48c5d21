"""Score the default fit on generated plants, and group its failures by axis.

Usage: python benchmarks/population.py FIRST STOP [--models NAME ...] [--jobs N] [--cache PATH]
                                                  [--against PATH] [--publish]

The draws have the seeds from FIRST to before STOP. A fit misses if its free-run error is over
0.15 of the output's deviation, or over 1.1 times that of the best ARX model in hindsight. A draw
fails if the default fit misses, but not one that is told the true inputs, dead times and faults.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from generated.draws import WARM_UP, Draw, draw
from generated.scoring import WORST, Errors, best_arx, errors_of
from joblib import Parallel, delayed
from records import geometric_mean, markdown, publish

from skfuzzyrec import AdaptiveSlopeMLPRegressor, NARXRegressor, SVRNeuroFuzzyRegressor

OURS = {"neuro-fuzzy": SVRNeuroFuzzyRegressor, "MLP": AdaptiveSlopeMLPRegressor}
AXES = "dynamics", "nonlinearity", "extra", "excitation", "loop", "noise", "fault", "outputs"
FLOOR = 1e-3  # smaller errors count as this, so that plants without noise decide no mean
FAR_OFF = 0.25  # of a step response


def fitted(own: Draw, model: str, told: bool) -> tuple[Errors, dict[str, object]]:
    """Return the errors of one fit, and what it chose."""
    X = own.told if told else own.train
    settings = {"delay": own.dead_times, "clean": False} if told else {}
    plant = NARXRegressor(OURS[model](), group="run", random_state=0, **settings)
    start = time.process_time()
    try:
        with warnings.catch_warnings(action="ignore"):
            plant.fit(X, X[own.outputs])
            facts = {
                "seconds": time.process_time() - start,
                "delays": plant.delay_,
                "networks": plant.n_networks_,
                "states": plant.n_states_,
            }
            return errors_of(lambda r: plant.simulate(r[X.columns], warm_up=WARM_UP), own), facts
    except Exception as error:
        return Errors(WORST, WORST), {"refusal": f"{type(error).__name__}: {error}"}


def measure(seed: int, model: str, asks_told: bool = True) -> dict[str, object]:
    """Return one draw's axes and scores. The told fit is made only where the default misses."""
    own = draw(seed)
    arx, (errors, facts) = best_arx(own), fitted(own, model, told=False)
    misses = own.is_identifiable and errors.misses(arx)
    told = fitted(own, model, told=True)[0] if misses and asks_told else None
    return {
        "seed": seed,
        "model": model,
        **own.axes,
        "identifiable": own.is_identifiable,
        "error": errors.free_run,
        "step": errors.step,
        "arx": arx.free_run,
        "arx step": arx.step,
        "misses": misses,
        "told": told.free_run if told else np.nan,
        "fails": bool(told and not told.misses(arx)),
        **facts,
    }


def read(cache: Path | None) -> list[dict]:
    """Return the results that a file holds."""
    if not cache or not cache.exists():
        return []
    return [json.loads(line) for line in cache.read_text("utf-8").splitlines()]


def run(seeds: range, models: list[str], jobs: int, cache: Path | None) -> pd.DataFrame:
    """Return every result, making those that the cache lacks and adding them to it."""
    results = [row for row in read(cache) if row["seed"] in seeds and row["model"] in models]
    known = {(row["seed"], row["model"]) for row in results}
    missing = [(seed, model) for seed in seeds for model in models if (seed, model) not in known]
    parallel = Parallel(jobs, batch_size=1, return_as="generator_unordered")
    for row in parallel(delayed(measure)(*pair) for pair in missing):
        results.append(row)
        if cache:
            with cache.open("a", encoding="utf-8") as file:
                print(json.dumps(row), file=file)
    return pd.DataFrame(results)


def summary(results: pd.DataFrame) -> dict[str, object]:
    """Return the figures of some identifiable draws."""
    error, arx = results.error.clip(FLOOR), results.arx.clip(FLOOR)
    hard = results[(results.loop != "open") | results.noise.isin(["coloured", "drifting"])]
    row = {
        "Draws": len(results),
        "Fail": f"{results.fails.mean():.1%}",
        "Miss": f"{results.misses.mean():.0%}",
        "Error": geometric_mean(error),
        "Over ARX": geometric_mean(error / arx),
    }
    if "before" in results:
        row["Over before"] = geometric_mean((error / results.before.clip(FLOOR)).dropna())
    return row | {
        "Step error over ARX": float(hard.step.median() / hard["arx step"].median()),
        "Steps far off": f"{(hard.step > FAR_OFF).sum()} of {len(hard)}",
        "Diverged or refused": int((results.error >= WORST).sum()),
        "Fit, CPU s": float(results.seconds.mean()),
    }


def main() -> None:
    """Score the seeds, and print the totals and then each axis."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int)
    parser.add_argument("--models", nargs="+", choices=OURS, default=list(OURS))
    parser.add_argument("--jobs", type=int, default=1, help="fits at a time")
    parser.add_argument("--cache", type=Path, help="resume from this file; stale if models change")
    parser.add_argument("--against", type=Path, help="another version's cache, to compare with")
    parser.add_argument("--publish", action="store_true", help="write the manual's table")
    args = parser.parse_args()
    results = run(range(args.first, args.stop), args.models, args.jobs, args.cache)
    results = results[results.identifiable]
    if args.against:
        before = pd.DataFrame(read(args.against)).rename(columns={"error": "before"})
        results = results.merge(before[["seed", "model", "before"]], how="left")

    totals = [{"Model": model} | summary(own) for model, own in results.groupby("model")]
    if args.publish:
        publish("population", totals)
    else:
        print(markdown(totals))
    for axis in AXES:
        print(markdown([{axis: kind} | summary(own) for kind, own in results.groupby(axis)]))
    print("Failed:", *(f"{row.seed} ({row.model})" for row in results[results.fails].itertuples()))


if __name__ == "__main__":
    main()
