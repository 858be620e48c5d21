import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from plants import plain_kernel
from scipy.interpolate import BSpline
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR

from skfuzzyrec._estimation.one_step.support import dual_by_libsvm, dual_by_qp
from skfuzzyrec.datasets import make_chan
from skfuzzyrec.kernels import BSplineKernel, bspline_kernel


@pytest.mark.parametrize("spacing", [1.25, np.array([0.5, 1.0, 3.0])])
def test_kernel_is_equations_7_and_8(spacing):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(30, 3)), rng.normal(size=(19, 3))
    assert_allclose(bspline_kernel(X, Y, spacing), plain_kernel(X, Y, spacing), atol=1e-14)


def test_kernel_is_scipys_cubic_spline():
    x = np.linspace(-1.99, 1.99, 50)
    expected = 1.5 * BSpline.basis_element(np.arange(-2, 3))(x)
    assert_allclose(bspline_kernel(x[:, None], [[0]])[:, 0], expected, atol=1e-14)


@pytest.mark.parametrize("spacing", [0, -1, np.nan, [1, 2, 3]])
def test_bad_spacing(spacing):
    with pytest.raises(ValueError, match="knot_spacing"):
        bspline_kernel([[0, 1]], knot_spacing=spacing)


def test_kernel_in_svr_searches_and_pickles():
    X = np.linspace(0, 6, 60)[np.random.default_rng(0).permutation(60), None]
    grid = {"kernel": [BSplineKernel(0.01), BSplineKernel(1.0)]}
    search = GridSearchCV(SVR(), grid, cv=3).fit(X, np.sin(X[:, 0]))
    assert search.best_params_["kernel"].knot_spacing == 1.0
    assert_allclose(pickle.loads(pickle.dumps(search)).predict(X), np.sin(X[:, 0]), atol=0.15)


@pytest.mark.parametrize("C", [0.3, 2.0])
def test_dual_solvers_agree_and_meet_conditions_10_to_14(C):
    y = make_chan(62, random_state=0).y
    K, y, epsilon = bspline_kernel(np.c_[y[1:-1], y[:-2]], knot_spacing=1.25), y[2:], 0.122
    qp, libsvm = (solve(K, y, np.full(60, C), epsilon) for solve in (dual_by_qp, dual_by_libsvm))
    assert_allclose(K @ qp, K @ libsvm, atol=5e-3)
    assert np.count_nonzero((qp != 0) != (libsvm != 0)) <= 1
    for dual, tolerance in (qp, 1e-5), (libsvm, 2e-3):
        bound = np.abs(dual) > C - 1e-5
        free = (dual != 0) & ~bound
        misses = y - K @ dual
        misses -= np.mean(misses[free] - epsilon * np.sign(dual[free]))
        assert abs(dual.sum()) < 1e-6 and bound.any()
        assert np.all(np.abs(misses[dual == 0]) < epsilon + tolerance)
        assert_allclose(misses[free], epsilon * np.sign(dual[free]), atol=tolerance)
        assert np.all(misses[bound] * np.sign(dual[bound]) > epsilon - tolerance)
