"""The bare regressors beside scikit-learn's, on plain tables.

Usage: python benchmarks/tables.py FOLDER
"""

import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from papers import standardized
from records import cell, publish, rmse
from sklearn import datasets
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR
from statsmodels.datasets import fair

from skfuzzyrec import AdaptiveSlopeMLPRegressor, SVRNeuroFuzzyRegressor

SVR_ROWS = 12_000


MODELS = {
    "neuro-fuzzy": SVRNeuroFuzzyRegressor(),
    "MLP": AdaptiveSlopeMLPRegressor(random_state=0),
    "SVR": standardized(SVR()),
    "MLPRegressor": standardized(MLPRegressor(random_state=0)),
    "Boosting": HistGradientBoostingRegressor(random_state=0),
}


def tables(folder: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """Yield each table's name, features and target, and a mask of test rows for each split."""
    for path in sorted(folder.glob("*.csv")):
        table = pd.read_csv(path)
        X, tests = (table.filter(regex=f"^{start}").to_numpy() for start in ("x", "test"))
        yield path.stem, X.astype(float), table.y.to_numpy(), tests.T.astype(bool)
    rng, affairs = np.random.default_rng(0), fair.load_pandas()
    for name, (X, y) in {
        "diabetes": datasets.load_diabetes(return_X_y=True),
        "digits": datasets.load_digits(return_X_y=True),
        "affairs": (affairs.exog.to_numpy(), affairs.endog.to_numpy()),
    }.items():
        yield name, X, 1.0 * y, rng.permutation(len(y)) % 5 == np.arange(5)[:, None]
    halves = np.arange(2000) % 2 == np.arange(2)[:, None]
    yield (
        "Friedman 1, 120 features",
        *datasets.make_friedman1(2000, 120, noise=1, random_state=0),
        halves,
    )
    X = np.exp(2 * rng.normal(size=(2000, 2)))
    yield (
        "log-normal features",
        X,
        np.log(X[:, 0]) + np.sin(np.log(X[:, 1])) + rng.normal(0, 0.2, 2000),
        halves,
    )


def measure(name: str, X: np.ndarray, y: np.ndarray, tests: np.ndarray) -> tuple[float, float]:
    """Return a model's mean test RMSE, and its mean seconds for a fit."""
    results = []
    for test in tests:
        train = np.flatnonzero(~test)[: SVR_ROWS if name == "SVR" else None]
        start = time.perf_counter()
        model = clone(MODELS[name]).fit(X[train], y[train])
        results.append((time.perf_counter() - start, rmse(model.predict(X[test]), y[test])))
    seconds, error = np.mean(results, axis=0)
    return error, seconds


def main() -> None:
    """Write the table."""
    warnings.simplefilter("ignore")
    rows = []
    for name, X, y, tests in tables(Path(sys.argv[1])):
        for own in list(MODELS)[: 0 if rows else 2]:  # loads the compiled code
            measure(own, X, y, tests[:1])
        errors, seconds = zip(*(measure(own, X, y, tests) for own in MODELS), strict=True)
        rows.append(
            {"Table": name, "Target's deviation": y.std()} | dict(zip(MODELS, errors, strict=True))
        )
        rows[-1]["Our fit times over MLPRegressor's"] = " / ".join(
            cell(own / seconds[3]) for own in seconds[:2]
        )
    publish("tables", rows)


if __name__ == "__main__":
    main()
