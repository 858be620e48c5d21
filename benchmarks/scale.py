"""Large records, start-up, parallel searches and Ctrl-C, each in a fresh process. Linux only.

Usage: python benchmarks/scale.py [TABLE ...]
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from records import publish
from scipy.signal import lfilter
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from skfuzzyrec import (
    AdaptiveSlopeMLPRegressor,
    NARXEmbedding,
    NARXRegressor,
    SVRNeuroFuzzyRegressor,
)

OURS = {"neuro-fuzzy": SVRNeuroFuzzyRegressor, "MLP": AdaptiveSlopeMLPRegressor}
LAGS = {"output_lags": 5, "input_lags": 5, "delay": 1}


def record(n: int) -> np.ndarray:
    """Return the output and input of a saturating plant."""
    u, e = np.random.default_rng(0).normal(size=(2, n))
    return np.c_[lfilter([0, 0.3, 0.2], [1, -1.2, 0.5], np.tanh(u)) + 0.02 * e, u]


def job(model: str, task: str, n: int) -> tuple[object, np.ndarray, np.ndarray]:
    """Return an estimator and its data; with settings, there are ten features."""
    X, regressor = record(n), OURS[model](random_state=0)
    if task == "one step":
        return regressor, NARXEmbedding(output=0, **LAGS).fit_transform(X), X[:, 0].copy()
    settings = {"horizon": None, **LAGS} if task == "free run" else {}
    return NARXRegressor(regressor, **settings), X, X[:, 0].copy()


def measure_fit(model: str, task: str, n: int) -> None:
    """Print a fit's seconds and the megabytes that it needs above its input."""

    def megabytes(field: str) -> float:
        return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3

    estimator, X, y = job(model, task, n)
    estimator.fit(X[:200], y[:200])  # loads the compiled code
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = megabytes("VmRSS"), time.perf_counter()
    estimator.fit(X, y)
    print(time.perf_counter() - start, megabytes("VmHWM") - before)


def python(code: str, interpreter: str = sys.executable, **environment: str) -> tuple[float, str]:
    """Return the seconds and the output of a fresh process."""
    start, command = time.perf_counter(), [interpreter, "-c", code]
    output = subprocess.check_output(
        command, cwd=Path(__file__).parent, env=os.environ | environment, text=True
    )
    return time.perf_counter() - start, output


def scale() -> list[dict[str, object]]:
    """Time and memory against the number of rows."""
    rows = []
    for task in "one step", "free run", "no settings":
        for model in OURS:
            rows.append({"Fit": f"{model}, {task}"})
            for n in 10**4, 10**5, 10**6:
                seconds, memory = map(
                    float, python(f"import scale; scale.measure_fit{model, task, n}")[1].split()
                )
                rows[-1][f"{n:,} rows"] = f"{seconds:.3g} s, {memory:.0f} MB"
    return rows


def start_up() -> list[dict[str, object]]:
    """Import and a first small fit, above the import of SVR."""
    base, rows = min(python("from sklearn.svm import SVR")[0] for _ in range(3)), []
    data = "from skfuzzyrec import *; from skfuzzyrec.datasets import *\n"
    data += "X = make_chan(200, random_state=0).record\n"
    data += "plant = make_narendra(200, random_state=0); R, y = plant.record, plant.y\n"
    for name, fit in {
        "neuro-fuzzy": "SVRNeuroFuzzyRegressor().fit(NARXEmbedding().fit_transform(X), X[:, 0])",
        "MLP": "AdaptiveSlopeMLPRegressor().fit(NARXEmbedding().fit_transform(X), X[:, 0])",
        "NARXRegressor": "NARXRegressor(output_lags=2, horizon=1).fit(X)",
        "No settings, and a free run": "NARXRegressor().fit(R, y).simulate(R)",
        "The same with the MLP": "NARXRegressor(AdaptiveSlopeMLPRegressor()).fit(R, y).simulate(R)",
    }.items():
        with tempfile.TemporaryDirectory() as cache:
            first, *later = (python(data + fit, NUMBA_CACHE_DIR=cache)[0] - base for _ in range(4))
        rows.append({"Model": name, "First time ever, s": first, "Later, s": min(later)})
    return rows


def responsiveness() -> list[dict[str, object]]:
    """Time a search on two processes, and the wait after Ctrl-C in a large fit."""
    rows = []
    for model, kind in OURS.items():
        X, times, waits = record(1000), [], []
        for n_jobs in 1, 2:
            plant = NARXRegressor(kind(random_state=0), input_lags=2, delay=1, horizon=None)
            search = GridSearchCV(
                plant,
                {"output_lags": [1, 2, 3, 4]},
                cv=TimeSeriesSplit(3),
                n_jobs=n_jobs,
                refit=False,
            )
            start = time.perf_counter()
            search.fit(X, X[:, 0])
            times.append(time.perf_counter() - start)
        for task, moments in ("one step", (0.1, 0.4, 0.9)), ("free run", (0.2, 0.6, 3, 8)):
            estimator, X, y = job(model, task, 10**6)
            for moment in moments:
                start = time.perf_counter()
                threading.Timer(moment, os.kill, (os.getpid(), signal.SIGINT)).start()
                try:
                    estimator.fit(X, y)
                    time.sleep(moment)
                except KeyboardInterrupt:
                    waits.append(time.perf_counter() - start - moment)
        rows.append(
            {
                "Model": model,
                "Speed-up of a search with n_jobs=2": times[0] / times[1],
                "Longest wait after Ctrl-C, s": max(waits),
            }
        )
    return rows


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for table in scale, start_up, responsiveness:
        if table.__name__ in (sys.argv[1:] or [table.__name__]):
            publish(table.__name__, table())
