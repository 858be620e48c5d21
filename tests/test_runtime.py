"""Callbacks, parallel searches, optional imports and the compiler's cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plants import narx, tank
from sklearn import clone, config_context
from sklearn.callback import FitCallback, ProgressBar, ScoringMonitor
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits

import skfuzzyrec
from skfuzzyrec import AdaptiveSlopeMLPRegressor, NARXEmbedding

X = tank(200)


class Log(FitCallback):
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


@pytest.mark.filterwarnings("error")
def test_the_progress_bar_shows_under_a_search_and_in_a_pipeline(regressor, capsys):
    search = GridSearchCV(narx(regressor), {"delay": [1, 2]}, cv=2)
    for model in search, make_pipeline(NARXEmbedding(), regressor), narx(Ridge()):
        model.set_callbacks(ProgressBar()).fit(X, X.level)
        assert "100%" in capsys.readouterr().out


def logged(monitor):
    return [row["r2"] for row in monitor.get_logs().train_scores if "r2" in row]


def test_a_scoring_monitor_logs_the_steps_and_the_result(regressor):
    features = NARXEmbedding().fit_transform(X, X.level)[2:]
    monitor, inner, outer = (ScoringMonitor(scoring_train="r2") for _ in range(3))
    regressor.set_callbacks(monitor).fit(features, X.level[2:])
    assert len(logged(monitor)) > 2 and min(logged(monitor)) > 0.9
    assert regressor.score(features, X.level[2:]) in logged(monitor)

    plant = narx(regressor.set_callbacks(inner)).set_callbacks(outer).fit(X, X.level)
    assert logged(outer) == [r2_score(X.level, plant.predict(X))] and logged(inner)[0] > 0.99


def test_it_imports_and_fits_if_the_callback_api_changes():
    script = (
        "import sys, types, sklearn.pipeline, sklearn.multioutput, sklearn.svm, sklearn.tree;"
        "import sklearn.preprocessing, sklearn.metrics;"
        "sys.modules['sklearn.callback'] = types.ModuleType('changed'); import skfuzzyrec;"
        "print(skfuzzyrec.LagEmbedding(1).fit_transform([[1], [2]])[1])"
    )
    assert printed(script, Path(skfuzzyrec.__file__).parent) == "[1.]"


@config_context(enable_metadata_routing=True)
def test_metadata_reaches_an_inner_pipeline_for_the_rows_that_it_learns_from():
    weight = np.r_[np.zeros(50), np.linspace(0.1, 3, 150)]
    steps = (own.set_fit_request(sample_weight=True) for own in (StandardScaler(), Ridge(10)))
    plant = narx(make_pipeline(*steps))
    rows = NARXEmbedding().fit_transform(X, X.level)[52:]
    expected = clone(plant.estimator).fit(rows, X.level[52:], sample_weight=weight[52:])
    assert_allclose(
        plant.fit(X, X.level, sample_weight=weight).estimator_[-1].coef_, expected[-1].coef_
    )
    plant.set_score_request(sample_weight=False)
    assert (
        cross_val_score(plant, X, X.level, cv=2, params={"sample_weight": weight + 1}).min() > 0.5
    )
    assert narx().fit(X, X.level, sample_weight=weight).n_incomplete_ == 52


def test_metadata_is_refused_without_routing():
    with pytest.raises(TypeError, match="only metadata routing"):
        narx(Ridge()).fit(X, X.level, groups=np.ones(200))


@pytest.mark.parametrize("n_candidates", [2, 8])
def test_the_loss_curve_of_a_free_run_fit_ends_at_its_error(n_candidates):
    plant = narx(AdaptiveSlopeMLPRegressor(random_state=0), horizon=None, n_candidates=n_candidates)
    mlp = plant.fit(X, X.level).estimator_
    assert mlp.n_iter_ == len(mlp.loss_curve_) > 5
    assert 0.5 < mlp.loss_curve_[-1] / (0.5 * np.mean((plant.simulate(X) - X.level) ** 2)) < 2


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


@pytest.fixture
def package(tmp_path):
    """A copy of the package, without compiled code."""
    source, caches = Path(skfuzzyrec.__file__).parent, shutil.ignore_patterns("__pycache__")
    return shutil.copytree(source, tmp_path / "skfuzzyrec", ignore=caches)


def printed(script, package, **environment):
    command, env = [sys.executable, "-c", script], os.environ | environment
    return subprocess.check_output(command, cwd=package.parent, env=env, text=True).strip()


def test_an_edit_to_a_callee_in_another_file_is_not_lost_to_the_cache(package):
    script = "from skfuzzyrec.kernels import bspline_kernel; print(bspline_kernel([[0]], [[1]]))"
    cache = {"NUMBA_CACHE_DIR": str(package.parent / "cache")}
    assert printed(script, package, **cache) == "[[0.25]]"
    with open(package / "_lanes.py", "a") as file:
        file.write("from ._jit import inlined\nat_least = inlined(lambda x, lowest: x + 1.0)\n")
    assert printed(script, package, **cache) != "[[0.25]]"


def test_it_works_with_nowhere_to_cache_and_imports_no_extras(package, tmp_path):
    for folder in {path.parent for path in tmp_path.rglob("*.py")}:
        (folder / "__pycache__").touch()  # a file in the folder's place stops any user
    nowhere = str(tmp_path / "skfuzzyrec" / "__pycache__")
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], nowhere)
    script = (
        "import sys, skfuzzyrec.plotting; from skfuzzyrec.kernels import bspline_kernel;"
        "print(bspline_kernel([[0]], [[1]]), {'cvxopt', 'matplotlib'} & set(sys.modules))"
    )
    assert printed(script, package, **places) == "[[0.25]] set()"
