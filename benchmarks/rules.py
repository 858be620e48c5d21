"""How near the default model's rules come to that model, and to the plant.

Usage: python benchmarks/rules.py FIRST STOP [--jobs N] [--publish]

The draws have the seeds from FIRST to before STOP. The distance is between the free runs of the
rules and of the model on a fresh record, over the output's deviation in training. A gain is the
first output's last change after a step of one deviation in the first input.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from generated.draws import draw
from joblib import Parallel, delayed
from records import markdown, publish

from skfuzzyrec import AdaptiveSlopeMLPRegressor, NARXRegressor
from skfuzzyrec.inspection import extract_rules

NEAR, RIGHT = 0.1, 0.15  # a distance, and a gain's relative error
SLIGHT = 0.3  # of the output's deviation: a smaller change counts as this large


def measure(seed: int) -> dict[str, float] | None:
    """Return one draw's figures; nothing if it cannot be identified, or its model has no input."""
    own = draw(seed)
    if not own.is_identifiable:
        return None
    with warnings.catch_warnings(action="ignore"):
        plant = NARXRegressor(AdaptiveSlopeMLPRegressor(), group="run", random_state=0)
        if not plant.fit(own.train, own.train[own.outputs]).delay_:
            return None
        rules = extract_rules(plant)
        blind = [X.drop(columns=own.outputs) for X in (own.test, own.stepped, own.rest)]
        ours, models = ([model.simulate(X) for X in blind] for model in (rules, plant))
    deviation = own.told[own.outputs].std()
    gain, models_gain, true_gain = (
        (stepped.y1 - rest.y1).iloc[-1]
        for _, stepped, rest in (ours, models, (own.test, own.stepped, own.rest))
    )
    return {
        "distance": (np.sqrt(((ours[0] - models[0]) ** 2).mean(skipna=False)) / deviation).max(),
        "from the model": abs(gain - models_gain) / max(abs(models_gain), SLIGHT * deviation.y1),
        "from the plant": abs(gain - true_gain) / max(abs(true_gain), SLIGHT * deviation.y1),
    }


def totals(results: list[dict[str, float] | None]) -> list[dict[str, object]]:
    """Return a line for each figure."""
    table = pd.DataFrame(filter(None, results)).fillna(np.inf)
    figures = [
        ("Free-run distance from the model", table.distance, NEAR),
        ("Gain's error from the model's", table["from the model"], RIGHT),
        ("Gain's error from the plant's", table["from the plant"], RIGHT),
    ]
    return [
        {
            "Figure": name,
            "Median": f"{own.median():.1%}",
            "Limit": f"{limit:.0%}",
            "Draws within it": f"{(own < limit).sum()} of {len(own)}",
        }
        for name, own, limit in figures
    ]


def main() -> None:
    """Score the seeds, and print the totals."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int)
    parser.add_argument("--jobs", type=int, default=1, help="fits at a time")
    parser.add_argument("--publish", action="store_true", help="write the manual's table")
    args = parser.parse_args()
    rows = totals(Parallel(args.jobs)(map(delayed(measure), range(args.first, args.stop))))
    publish("rules", rows) if args.publish else print(markdown(rows))


if __name__ == "__main__":
    main()
