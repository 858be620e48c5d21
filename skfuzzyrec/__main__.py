"""``python -m skfuzzyrec``: learn a noisy nonlinear system, beside SVR and MLPRegressor."""

import time

import numpy as np
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

from . import AdaptiveSlopeMLPRegressor, NARXRegressor, SVRNeuroFuzzyRegressor
from .datasets import make_chan


def main() -> None:
    """Print each model's one-step error on fresh data."""
    train, test = make_chan(1000, p=0.8, random_state=0), make_chan(5000, p=0.8, random_state=1)
    print("A limit cycle with coloured noise: 1,000 training and 5,000 fresh samples.")
    print("The first run takes some seconds longer, to compile.\n")
    print(f"{'model':<27}{'one-step RMSE':>14}{'fit, ms':>10}")
    for regressor in (
        SVRNeuroFuzzyRegressor(),
        AdaptiveSlopeMLPRegressor(random_state=0),
        SVR(),
        MLPRegressor(max_iter=1000, random_state=0),
    ):
        plant = NARXRegressor(regressor, output_lags=2, horizon=1).fit(train.record)
        start = time.perf_counter()
        plant.fit(train.record)
        seconds = time.perf_counter() - start
        error = np.sqrt(np.mean((plant.predict(test.record) - test.y)[2:] ** 2))
        print(f"{type(regressor).__name__:<27}{error:14.4f}{1e3 * seconds:10.0f}")
    print(f"{'the best possible':<27}{test.innovations.std():14.4f}")


if __name__ == "__main__":
    main()
