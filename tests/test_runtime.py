"""Callbacks, parallel searches, optional imports and the compiler's cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import pytest
from numpy.testing import assert_array_equal
from plants import narx, tank
from sklearn.callback import ProgressBar
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info, threadpool_limits

import skfuzzyrec
from skfuzzyrec import NARXEmbedding

X = tank(200)


class Log:
    def __init__(self, stop=False):
        self.events, self.stop, self.threads = [], stop, set()

    def setup(self, estimator, context):
        self.events.append("setup")

    def on_fit_task_begin(self, estimator, context):
        self.events.append("begin")

    def on_fit_task_end(self, estimator, context):
        self.events.append("end")
        if context.parent is not None and not self.threads:
            self.threads = {
                pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"
            }
        return self.stop

    def teardown(self, estimator, context):
        self.events.append("teardown")


@threadpool_limits.wrap(limits=2, user_api="blas")
def test_callbacks_follow_a_fit_and_can_cut_it_short(regressor):
    features, before = NARXEmbedding().fit_transform(X, X.level), threadpool_info()
    for model, rows in (
        (regressor, features),
        (narx(regressor, horizon=None, n_candidates=4), X),
    ):
        whole, cut = Log(), Log(stop=True)
        for log in whole, cut:
            assert model.set_callbacks(log).fit(rows, X.level).score(rows, X.level) > 0.9
            assert log.events.count("begin") == log.events.count("end") > 2
            assert (log.events[0], log.events[-1]) == ("setup", "teardown")
        assert len(cut.events) < len(whole.events) and whole.threads == {1}
        model.set_callbacks()
    assert threadpool_info() == before


def test_the_progress_bar_shows_under_a_search(regressor, capsys):
    search = GridSearchCV(narx(regressor), {"delay": [1, 2]}, cv=2)
    search.set_callbacks(ProgressBar()).fit(X, X.level)
    assert "100%" in capsys.readouterr().out


def scores(regressor, n_jobs):
    model = make_pipeline(NARXEmbedding(), regressor)
    search = GridSearchCV(
        model, {"narxembedding__output_lags": [1, 2, 3]}, cv=TimeSeriesSplit(2), n_jobs=n_jobs
    )
    return search.fit(X, X.level).cv_results_["mean_test_score"]


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_parallel_searches_give_the_serial_result(regressor, backend):
    with joblib.parallel_config(backend):
        assert_array_equal(scores(regressor, 2), scores(regressor, 1))


def test_a_search_on_a_dask_cluster(regressor):
    from dask.distributed import Client

    expected = scores(regressor, 1)
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with Client(n_workers=2, threads_per_worker=1, **local), joblib.parallel_config("dask"):
        assert_array_equal(scores(regressor, -1), expected)


def test_it_works_with_nowhere_to_cache_and_imports_no_extras(tmp_path):
    shutil.copytree(
        Path(skfuzzyrec.__file__).parent,
        tmp_path / "skfuzzyrec",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for folder in {path.parent for path in tmp_path.rglob("*.py")}:
        (folder / "__pycache__").touch()  # a file in the folder's place stops any user
    nowhere = str(tmp_path / "skfuzzyrec" / "__pycache__")
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], nowhere)
    script = (
        "import sys, skfuzzyrec.plotting; from skfuzzyrec.kernels import bspline_kernel;"
        "print(bspline_kernel([[0]], [[1]]), {'cvxopt', 'matplotlib'} & set(sys.modules))"
    )
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=os.environ | places,
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stdout.strip() == "[[0.25]] set()"
