"""Each public operation beside the fastest peer, in one run, with the accuracy of both.

Usage: python benchmarks/speed.py [--only JOB ...]
"""

import argparse
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from papers import paper_settings
from records import markdown, publish, rmse
from sklearn.datasets import make_friedman1
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR
from timing import Rows, row, timed

from skfuzzyrec import AdaptiveSlopeMLPRegressor as MLP
from skfuzzyrec import LagEmbedding, NARXEmbedding, NARXRegressor
from skfuzzyrec import SVRNeuroFuzzyRegressor as Rules
from skfuzzyrec.datasets import make_chan, make_narendra
from skfuzzyrec.streaming import Stream

PLAIN = {"output_lags": 2, "input_lags": 2, "delay": 1, "horizon": 1}
FORMS = {"array": np.asarray, "DataFrame": lambda X: pd.DataFrame(X).add_prefix("x")}


def lagged(n: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return features and targets of the paper's system."""
    y = make_chan(n + 2, p=0.8, random_state=seed).y
    return np.c_[y[1:-1], y[:-2]], y[2:]


def rules_fit() -> Rows:
    """Fit the paper's system."""
    fresh, y_fresh = lagged(5000, 1)
    for n in 200, 1000, 10_000, 40_000:
        (X, y), svr = lagged(n, 0), SVR()
        theirs, error = timed(svr.fit, X, y), rmse(svr.predict(fresh), y_fresh)
        models = {"default": Rules()} | (
            {"paper's settings": paper_settings(0.8)} if n == 1000 else {}
        )
        for name, model in models.items():
            ours = timed(model.fit, X, y)
            yield row(
                f"Neuro-fuzzy fit, {name}, {n:,} rows",
                "SVR",
                (ours, theirs),
                (rmse(model.predict(fresh), y_fresh), error),
            )
        if n == 1000:
            record = pd.DataFrame({"y": y})
            pipelines = [
                make_pipeline(NARXEmbedding(fill=fill), own)
                for fill, own in ((None, Rules()), ("estimate", SVR()))
            ]
            yield row(
                "The default in a Pipeline, DataFrame",
                "SVR in the same",
                tuple(timed(own.fit, record, record.y) for own in pipelines),
            )


def rules_predict() -> Rows:
    """Predict it, after training on 10,000 rows."""
    X, y = lagged(10_000, 0)
    for form, n in ("array", 200), ("array", 10_000), ("array", 100_000), ("DataFrame", 10_000):
        models = [own.fit(FORMS[form](X), y) for own in (Rules(), SVR())]
        fresh, y_fresh = lagged(n, 1)
        times = tuple(timed(own.predict, FORMS[form](fresh)) / n for own in models)
        errors = tuple(
            rmse(own.predict(FORMS[form](fresh[:5000])), y_fresh[:5000]) for own in models
        )
        yield row(f"Neuro-fuzzy predict, a row of {n:,}, {form}", "SVR", times, errors)
    record, fresh = pd.DataFrame({"y": y}), pd.DataFrame({"y": y_fresh})
    pipelines = [
        make_pipeline(NARXEmbedding(fill=fill), own).fit(record, record.y)
        for fill, own in ((None, Rules()), ("estimate", SVR()))
    ]
    yield row(
        "The same in a Pipeline",
        "SVR in the same",
        tuple(timed(own.predict, fresh) / len(fresh) for own in pipelines),
    )


def friedman(n: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return Friedman's first problem with six features, scaled as MLPRegressor needs."""
    X, y = make_friedman1(n, n_features=6, noise=1, random_state=seed)
    return (X - 0.5) * 12**0.5, (y - 14.4) / 5


def mlp_online() -> Rows:
    """Learn sample by sample, in a 6-16-1 network."""
    fresh, y_fresh = friedman(5000, 1)
    for n in 200, 10_000, 100_000:
        X, y = friedman(n, 0)

        def pair() -> list[Any]:
            sgd = {
                "solver": "sgd",
                "batch_size": 1,
                "momentum": 0,
                "learning_rate_init": 0.01,
                "shuffle": False,
            }
            return [
                MLP((16,), random_state=0),
                MLPRegressor(hidden_layer_sizes=(16,), activation="tanh", random_state=0, **sgd),
            ]

        errors = tuple(rmse(own.partial_fit(X, y).predict(fresh), y_fresh) for own in pair())
        times = tuple(timed(own.partial_fit, X, y) / n for own in pair())
        yield row(
            f"MLP per-sample training, a sample of {n:,}",
            "MLPRegressor(batch_size=1)",
            times,
            errors,
        )


def mlp_fit() -> Rows:
    """Fit with defaults, beside the solver of the peer that ends at the lower error."""
    fresh, y_fresh = friedman(5000, 1)
    for n in 200, 2000, 20_000:
        X, y = friedman(n, 0)
        models = {"ours": MLP(random_state=0)} | {
            s: MLPRegressor(solver=s, random_state=0) for s in ("adam", "lbfgs")
        }
        results = {
            name: (timed(own.fit, X, y), rmse(own.predict(fresh), y_fresh))
            for name, own in models.items()
        }
        best = min(("adam", "lbfgs"), key=lambda solver: results[solver][1])
        yield row(
            f"MLP fit, {n:,} rows",
            f"MLPRegressor, {best}",
            *zip(results["ours"], results[best], strict=True),
        )


def mlp_predict() -> Rows:
    """Predict with a 6-16-1 network."""
    X, y = friedman(2000, 0)
    for form, n in (
        ("array", 200),
        ("array", 10_000),
        ("array", 100_000),
        ("array", 10**6),
        ("DataFrame", 100_000),
    ):
        fresh, y_fresh = friedman(n, 1)
        fresh, train = FORMS[form](fresh), FORMS[form](X)
        peers = {
            a: MLPRegressor(hidden_layer_sizes=(16,), activation=a, solver="lbfgs", random_state=0)
            for a in ("tanh", "relu")
        }
        results = {
            name: (timed(own.fit(train, y).predict, fresh) / n, rmse(own.predict(fresh), y_fresh))
            for name, own in ({"ours": MLP((16,), random_state=0)} | peers).items()
        }
        for name in peers if n == 100_000 and form == "array" else ["tanh"]:
            yield row(
                f"MLP predict, a row of {n:,}, {form}",
                f"MLPRegressor, {name}",
                *zip(results["ours"], results[name], strict=True),
            )


def streaming() -> Rows:
    """Take one sample and predict the next."""
    record, (X, y) = make_chan(p=0.8, random_state=0).record, lagged(1000, 0)
    theirs = timed(MLPRegressor(hidden_layer_sizes=(16,)).fit(X, y).predict, X[:1])
    for name, own in ("neuro-fuzzy", Rules()), ("MLP", MLP(random_state=0)):
        step = Stream(NARXRegressor(own, output_lags=2, horizon=1).fit(record), history=record).step
        for form, samples in (
            ("array", list(record)),
            ("dict", [{"x0": v} for v in record[:, 0].tolist()]),
        ):
            ours = timed(
                lambda step, samples: [step(sample) for sample in samples], step, samples
            ) / len(samples)
            yield row(f"Streaming step, {name}, {form}", "MLPRegressor.predict", (ours, theirs))


def forecasting() -> Rows:
    """Forecast 20 steps from arrays."""
    (X, y), train = lagged(1000, 0), make_narendra(random_state=0)
    theirs = timed(MLPRegressor(hidden_layer_sizes=(16,)).fit(X, y).predict, X[:1])
    record = make_narendra(random_state=1).record
    history, future = record[:100], record[100:120]
    for name, own in ("neuro-fuzzy", Rules), ("MLP", MLP):
        for kind, settings in ("2 lags", PLAIN), ("no settings", {}):
            plant = NARXRegressor(own(random_state=0), **settings).fit(train.record, train.y)
            for after, past in ("", None), (", after 100 rows", history):
                yield row(
                    f"Forecast of 20 steps, {name}, {kind}{after}",
                    "One MLPRegressor.predict",
                    (timed(partial(plant.forecast, history=past), future), theirs),
                )


def embedding() -> Rows:
    """Make five lags of two columns."""

    def shifted(X: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([X.shift(lag) for lag in range(1, 6)], axis=1)

    for n in 200, 100_000, 10**6:
        X = pd.DataFrame(np.random.default_rng(0).normal(size=(n, 2)), columns=["u", "y"])
        fitted = LagEmbedding(5).fit(X)
        yield row(
            f"Embedding {n:,} rows, to an array",
            "pandas shift, concat",
            (timed(fitted.transform, X), timed(lambda X: shifted(X).to_numpy(), X)),
        )
    yield row(
        "The same to a DataFrame",
        "pandas shift, concat",
        (timed(fitted.set_output(transform="pandas").transform, X), timed(shifted, X)),
    )


JOBS = {
    job.__name__: job
    for job in (
        rules_fit,
        rules_predict,
        mlp_online,
        mlp_fit,
        mlp_predict,
        streaming,
        forecasting,
        embedding,
    )
}


def main() -> None:
    """Run the jobs, and write the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=JOBS, help="print these jobs alone")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = [line for name in args.only or JOBS for line in JOBS[name]()]
    if args.only:
        print(markdown(rows))
    else:
        publish("speed", rows)


if __name__ == "__main__":
    main()
