"""``python -m skfuzzyrec``: learn two nonlinear systems, beside SVR and MLPRegressor."""

import time
from typing import Any

import numpy as np
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

from . import AdaptiveSlopeMLPRegressor, NARXRegressor, SVRNeuroFuzzyRegressor
from .datasets import make_chan, make_narendra

_WARM_UP = 50  # rows that are not scored


def _regressors() -> list[Any]:
    return [
        SVRNeuroFuzzyRegressor(random_state=0),
        AdaptiveSlopeMLPRegressor(random_state=0),
        SVR(C=10, epsilon=0.02),
        MLPRegressor(solver="lbfgs", max_iter=5000, random_state=0),
    ]


def _error(predicted: Any, y: Any) -> float:
    return float(np.sqrt(np.mean((predicted - y)[_WARM_UP:] ** 2)))


def main() -> None:
    """Print each model's errors on fresh data: one step ahead, and running free."""
    cycle, fresh_cycle = (make_chan(n, p=0.8, random_state=i) for i, n in enumerate((1000, 5000)))
    driven, fresh_driven = (make_narendra(n, random_state=i) for i, n in enumerate((1000, 5000)))
    print("RMSE on 5,000 fresh samples, after NARXRegressor(model).fit on 1,000.")
    print("One step: a limit cycle with coloured noise. Free run: a driven plant.")
    print("The first run takes up to a minute longer, to compile.\n")
    print(f"{'model':<27}{'one step':>10}{'fit, s':>8}{'free run':>12}{'fit, s':>8}")
    for regressor in _regressors():
        line = f"{type(regressor).__name__:<27}"
        for train, test, run, width in (
            (cycle, fresh_cycle, NARXRegressor.predict, 10),
            (driven, fresh_driven, NARXRegressor.simulate, 12),
        ):
            start = time.perf_counter()
            plant = NARXRegressor(regressor).fit(train.record, train.y)
            seconds = time.perf_counter() - start
            line += f"{_error(run(plant, test.record), test.y):{width}.4f}{seconds:8.2f}"
        print(line, flush=True)
    floors = (own.innovations.std() for own in (fresh_cycle, fresh_driven))
    print("{:<27}{:10.4f}{:20.4f}".format("the noise", *floors))


if __name__ == "__main__":
    main()
