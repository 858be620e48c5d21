"""The headline on records that steer nothing.

Usage: python benchmarks/held_back.py FOLDER [--jobs N]

The folder's scores.csv names the records, with the rows to skip and the best peer's error. Only
totals are shown, so that no single record can come to steer the defaults.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import OURS, RATIO_LIMITS, SEEDS, Fit, measure
from joblib import Parallel, delayed
from records import geometric_mean, publish


def main() -> None:
    """Fit both regressors to every record, and write the totals."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the records, as CSV files")
    parser.add_argument("--jobs", type=int, default=1, help="fits at a time")
    args = parser.parse_args()
    peers = pd.read_csv(args.folder / "scores.csv", index_col="record").peer_rmse
    fits = [
        Fit(name, own, "default", seed) for own in OURS for name in peers.index for seed in SEEDS
    ]
    results = Parallel(args.jobs, batch_size=1)(delayed(measure)(fit, args.folder) for fit in fits)
    errors = np.reshape([result.errors[0] for _, result in results], (len(OURS), len(peers), -1))
    ratios = np.median(errors, axis=2) / peers.to_numpy()
    totals = [
        {
            "Model": model,
            "Headline": geometric_mean(own.clip(*RATIO_LIMITS)),
            "Records lost": f"{np.count_nonzero(own > 1)} of {len(own)}",
            "Fits refused or diverged": np.count_nonzero(np.isinf(seeds)),
        }
        for model, own, seeds in zip(OURS, ratios, errors, strict=True)
    ]
    publish("held_back", totals)


if __name__ == "__main__":
    main()
