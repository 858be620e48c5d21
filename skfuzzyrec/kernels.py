"""The fourth-order B-spline product kernel of Chan, Chan, Cheung and Harris."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from ._jit import Floats
from ._model.networks.spline import kernel_matrix

__all__ = ["BSplineKernel", "bspline_kernel"]


def bspline_kernel(
    X: ArrayLike, Y: ArrayLike | None = None, knot_spacing: ArrayLike = 1.0
) -> Floats:
    """Compute the B-spline product kernel, equations (7) and (8).

    Parameters
    ----------
    X : array-like of shape (n_samples_X, n_features)
        First set of points.
    Y : array-like of shape (n_samples_Y, n_features), default=None
        Second set of points; `X` if None.
    knot_spacing : float or array-like of shape (n_features,), default=1.0
        Distance between knots, in the features' units. The kernel is zero once two
        points are two spacings apart in any feature.

    Returns
    -------
    ndarray of shape (n_samples_X, n_samples_Y)
        Kernel values, from 0 to 1.

    Examples
    --------
    >>> from skfuzzyrec.kernels import bspline_kernel
    >>> bspline_kernel([[0.0]], [[0.0], [1.0], [2.0]])
    array([[1.  , 0.25, 0.  ]])
    """
    left = check_array(X, dtype=np.float64, input_name="X")
    right = left if Y is None else check_array(Y, dtype=np.float64, input_name="Y")
    if left.shape[1] != right.shape[1]:
        raise ValueError(f"X has {left.shape[1]} features but Y has {right.shape[1]}.")
    spacing = check_spacing(knot_spacing, left.shape[1])
    return kernel_matrix(left / spacing, right / spacing)


def check_spacing(knot_spacing: ArrayLike, n_features: int) -> Floats:
    """Return one positive spacing per feature."""
    spacing = np.asarray(knot_spacing, dtype=np.float64)
    if spacing.shape not in ((), (n_features,)) or not np.all((spacing > 0) & (spacing < np.inf)):
        raise ValueError(
            f"knot_spacing must be a positive number, or one for each of the {n_features} "
            f"features; got {knot_spacing!r}."
        )
    return np.full(n_features, spacing)


@dataclass(frozen=True, eq=False)
class BSplineKernel:
    """`bspline_kernel` with its knot spacing fixed, for ``SVR(kernel=...)``.

    Parameters
    ----------
    knot_spacing : float or array-like of shape (n_features,), default=1.0
        Distance between knots, in the features' units.

    Examples
    --------
    >>> from sklearn.svm import SVR
    >>> from skfuzzyrec.kernels import BSplineKernel
    >>> svr = SVR(kernel=BSplineKernel(1.25), C=10).fit([[0], [1], [2]], [0, 1, 0])
    >>> svr.predict([[1]]).round(1)
    array([0.9])
    """

    knot_spacing: ArrayLike = 1.0

    def __call__(self, X: ArrayLike, Y: ArrayLike | None = None) -> Floats:
        """Compute the kernel between the rows of `X` and `Y`."""
        return bspline_kernel(X, Y, self.knot_spacing)
