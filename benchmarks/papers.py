"""The two papers' experiments, and the regressors on ordinary regression problems.

Usage: python benchmarks/papers.py [FOLDER]

The speech experiment needs FOLDER/speech_arctic_a0007.csv, with the samples in column `y`.
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from records import publish, rmse
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from statsmodels.stats.diagnostic import acorr_ljungbox

from skfuzzyrec import (
    AdaptiveSlopeMLPRegressor,
    LagEmbedding,
    NARXEmbedding,
    SVRNeuroFuzzyRegressor,
)
from skfuzzyrec.datasets import make_chan, make_sinusoid
from skfuzzyrec.diagnostics import validate
from skfuzzyrec.plotting import IterativeMapDisplay, ResidualCorrelationDisplay

IMAGES = Path(__file__).parents[1] / "docs" / "images"
COLOURS = 0.5, 0.8, 1.0


def paper_settings(p: float) -> SVRNeuroFuzzyRegressor:
    """Return the first paper's exact algorithm, with its example's settings."""
    return SVRNeuroFuzzyRegressor(
        knot_spacing=1.25,
        epsilon=0.149 if p == 1 else 0.122,
        C=100 / 50,
        max_rules=None,
        consequent="constant",
        alpha=0,
        noise_order=1,
        selection="first",
        selection_size=50,
    )


def paper_mlp(algorithm: str, seed: int) -> AdaptiveSlopeMLPRegressor:
    """Return the second paper's plain network. It states no size; this has five tanh neurons."""
    plain = {"nonlinear_output": True, "skip": False, "standardize": False, "newton": False}
    return AdaptiveSlopeMLPRegressor(
        5, algorithm=algorithm, learning_rate_init=0.3, slope_rate=0.5, random_state=seed, **plain
    )


def standardized(regressor: Any) -> Any:
    """Return a peer that scales its features and target."""
    return TransformedTargetRegressor(
        make_pipeline(StandardScaler(), regressor), transformer=StandardScaler()
    )


def chan_table() -> None:
    """System (35): 1,000 training and 5,000 fresh samples, 20 seeds."""
    rows = []
    for p in COLOURS:
        data = [
            (make_chan(p=p, random_state=seed), make_chan(5000, p=p, random_state=1000 + seed))
            for seed in range(20)
        ]
        for name, regressor in {
            "paper's settings": paper_settings(p),
            'the same, selection="cover"': paper_settings(p).set_params(selection="cover"),
            "default": SVRNeuroFuzzyRegressor(),
            "SVR": SVR(),
        }.items():
            model = make_pipeline(
                NARXEmbedding(fill="estimate" if name == "SVR" else None), regressor
            )
            results = []
            for train, test in data:
                residuals = (model.fit(train.record, train.y).predict(train.record) - train.y)[2:]
                X = model[0].transform(test.record)[2:]
                results.append(
                    [
                        len(regressor.support_),
                        rmse(model.predict(test.record), test.y, 2) ** 2
                        / np.mean(test.innovations[2:] ** 2),
                        rmse(
                            getattr(regressor, "predict_plant", regressor.predict)(X), test.plant(X)
                        ),
                        acorr_ljungbox(residuals, [20]).lb_pvalue.item() > 0.05,
                    ]
                )
            vectors, ratio, plant, white = np.transpose(results)
            rows.append(
                {
                    "p": p,
                    "Model": name,
                    "Rules": np.median(vectors),
                    "MSE / floor": f"{np.median(ratio):.3f}",
                    "Worst seed": f"{ratio.max():.3f}",
                    "RMSE against f": np.median(plant),
                    "White residuals": f"{white.mean():.0%}",
                }
            )
    publish("chan", rows)


def chan_figure() -> None:
    """Figures 2 to 7: iterative maps, support vectors and residual autocorrelations."""
    figure, axes = plt.subplots(2, 3, figsize=(13, 7), height_ratios=[2, 1], layout="constrained")
    for p, (top, bottom) in zip(COLOURS, axes.T, strict=True):
        data = make_chan(p=p, random_state=0)
        record = pd.DataFrame({"y": data.y})
        model = make_pipeline(NARXEmbedding(), paper_settings(p)).fit(record, record.y)
        IterativeMapDisplay.from_estimator(model, record, ax=top)
        true = [0.1, 0.1]
        while len(true) < 1000:
            true.append(data.plant(true[:-3:-1]))
        top.plot(true[:-1], true[1:], ",k")
        ResidualCorrelationDisplay(validate(model, record, horizons=[1]).tests[:1]).plot(bottom)
        bottom.set_title(f"Residuals for noise coefficient {p}")
    figure.savefig(IMAGES / "chan.png", dpi=75)


def a_priori_errors(model: AdaptiveSlopeMLPRegressor, signal: np.ndarray) -> np.ndarray:
    """Predict a signal from four taps, adapting at each sample."""
    return model.partial_fit(LagEmbedding(4).fit_transform(signal[:, None]), signal).errors_[4:]


def hanna(folder: Path | None) -> None:
    """Figures 2 and 3: the isomorphic networks on speech, and the four rules on the sinusoid."""
    signal, rows = make_sinusoid().y, []
    figure, axes = plt.subplots(
        1,
        3 if folder else 1,
        figsize=(13 if folder else 5, 3.4),
        layout="constrained",
        squeeze=False,
    )
    for algorithm in "bp", "bpas", "dbd", "fadbd":
        errors = np.array(
            [a_priori_errors(paper_mlp(algorithm, seed), signal) for seed in range(20)]
        )
        gains = 10 * np.log10(signal.var() / np.mean(errors**2, axis=1))
        rows.append({"Rule": algorithm.upper(), "Prediction gain, dB": np.median(gains)})
        axes[0, -1].plot(
            10 * np.log10(np.mean(errors**2, axis=0)), label=algorithm.upper(), linewidth=1
        )
    axes[0, -1].set(xlabel="sample", ylabel="squared error, dB", title="Sinusoid")
    axes[0, -1].legend(ncols=2)
    publish("sinusoid", rows)
    if folder:
        speech, rows = pd.read_csv(folder / "speech_arctic_a0007.csv").y.to_numpy() / 2**15, []
        referent = paper_mlp("bp", 0).partial_fit(np.zeros((1, 4)), [0.0])
        errors = {
            slope: a_priori_errors(referent.with_slopes(slope), speech)
            for slope in (1, 2, 0.7, 3.3)
        }
        for ax, slope in zip(axes[0], (1, 2), strict=False):
            ax.plot(errors[slope], linewidth=0.4)
            ax.set(
                xlabel="sample",
                ylabel="error",
                title=f"Speech: slope {slope}, rate {0.3 / slope**2}",
            )
        publish(
            "speech",
            [
                {
                    "Slope": slope,
                    "Largest difference from the referent's errors": np.abs(own - errors[1]).max(),
                }
                for slope, own in list(errors.items())[1:]
            ],
        )
    figure.savefig(IMAGES / "hanna.png", dpi=75)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    IMAGES.mkdir(exist_ok=True)
    chan_table()
    chan_figure()
    hanna(Path(sys.argv[1]) if sys.argv[1:] else None)
