"""Generators of records from the papers' systems and some classic ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ._jit import Floats
from ._records.lags import Lags

__all__ = ["Experiment", "make_chan", "make_mackey_glass", "make_narendra", "make_sinusoid"]


@dataclass(frozen=True)
class Experiment:
    """A generated record, with the truth behind it.

    Attributes
    ----------
    record : ndarray of shape (n_samples, n_columns)
        The output, then the input if there is one.
    innovations : ndarray of shape (n_samples,)
        The white noise that entered the output: the error of a perfect predictor.
    plant : callable
        The true f, of the features that ``NARXEmbedding(**lags)`` makes.
    lags : dict
        The true `output_lags` and `input_lags`.

    Examples
    --------
    >>> from skfuzzyrec.datasets import make_chan
    >>> make_chan().plant([[0.0, 1.0]])
    array([-1.2])
    """

    record: Floats
    innovations: Floats
    plant: Callable[[Any], Floats]
    lags: dict[str, Any]

    @property
    def y(self) -> Floats:
        """The output."""
        return self.record[:, 0]


def _generate(
    plant: Callable[[Any], Floats],
    output_lags: list[int],
    innovations: Floats,
    first: Any = 0.0,
    u: Floats | None = None,
    input_lags: tuple[int, ...] = (),
    p: float = 0.0,
) -> Experiment:
    """Run y(k) = f(X(k)) + e(k) - p e(k-1) from `first`, the outputs before the record."""
    lags = Lags.of({0: output_lags, 1: input_lags})
    signals = np.zeros((lags.longest + len(innovations), 2))
    signals[: lags.longest, 0], signals[lags.longest :, 1] = first, 0 if u is None else u
    noise = innovations - p * np.append(0, innovations[:-1])
    for k, disturbance in enumerate(noise, lags.longest):
        signals[k, 0] = plant(signals[k - lags.lag, lags.signal]) + disturbance
    record = signals[lags.longest :, : 1 if u is None else 2].copy()
    return Experiment(
        record, innovations, plant, {"output_lags": output_lags, "input_lags": list(input_lags)}
    )


def _chan(X: Any) -> Floats:
    y1, y2 = np.asarray(X).T
    bump = np.exp(-(y1**2))
    return (0.8 - 0.5 * bump) * y1 - (0.3 + 0.9 * bump) * y2 + 0.1 * np.sin(np.pi * y1)


def make_chan(
    n_samples: int = 1000, *, p: float = 0.5, noise: float = 0.1, random_state: Any = None
) -> Experiment:
    """Generate system (35) of Chan et al.: a limit cycle with moving-average noise.

    Parameters
    ----------
    n_samples : int, default=1000
        The record's length.
    p : float, default=0.5
        The noise is ``e(k) - p e(k-1)``.
    noise : float, default=0.1
        The standard deviation of e.
    random_state : int, RandomState or None, default=None
        Seeds the noise.

    Returns
    -------
    Experiment

    Examples
    --------
    >>> from skfuzzyrec.datasets import make_chan
    >>> make_chan(200, p=0.8, random_state=0).record.shape
    (200, 1)
    """
    return _generate(
        _chan, [1, 2], check_random_state(random_state).normal(0, noise, n_samples), p=p
    )


def _sinusoid(X: Any) -> Floats:
    y1, y2 = np.asarray(X).T
    return 2 * np.cos(2 * np.pi / 250) * y1 - y2


def make_sinusoid(n_samples: int = 500) -> Experiment:
    """Generate Hanna and Mandic's signal, sin(2 pi k / 250) for k from 1.

    Parameters
    ----------
    n_samples : int, default=500
        The record's length.

    Returns
    -------
    Experiment

    Examples
    --------
    >>> from skfuzzyrec.datasets import make_sinusoid
    >>> make_sinusoid(2).y.round(4)
    array([0.0251, 0.0502])
    """
    return _generate(_sinusoid, [1, 2], np.zeros(n_samples), first=[-np.sin(2 * np.pi / 250), 0])


def _narendra(X: Any) -> Floats:
    y1, y2, y3, u1, u2 = np.asarray(X).T
    return (y1 * y2 * y3 * u2 * (y3 - 1) + u1) / (1 + y2**2 + y3**2)


def make_narendra(
    n_samples: int = 1000, *, noise: float = 0.01, random_state: Any = None
) -> Experiment:
    """Generate Narendra and Parthasarathy's third-order plant, driven by uniform noise.

    Parameters
    ----------
    n_samples : int, default=1000
        The record's length.
    noise : float, default=0.01
        The standard deviation of the white noise in each step.
    random_state : int, RandomState or None, default=None
        Seeds the input and the noise.

    Returns
    -------
    Experiment

    Examples
    --------
    >>> from skfuzzyrec.datasets import make_narendra
    >>> make_narendra(200, random_state=0).lags
    {'output_lags': [1, 2, 3], 'input_lags': [1, 2]}
    """
    rng = check_random_state(random_state)
    u = rng.uniform(-1, 1, n_samples)
    return _generate(_narendra, [1, 2, 3], rng.normal(0, noise, n_samples), u=u, input_lags=(1, 2))


def _mackey_glass(X: Any) -> Floats:
    recent, delayed = np.asarray(X).T
    return 0.9 * recent + 0.2 * delayed / (1 + delayed**10)


def make_mackey_glass(
    n_samples: int = 1000, *, tau: int = 17, noise: float = 0.0, random_state: Any = None
) -> Experiment:
    """Generate the Mackey-Glass delay equation, in Euler steps of one time unit.

    Parameters
    ----------
    n_samples : int, default=1000
        The record's length.
    tau : int, default=17
        The delay.
    noise : float, default=0.0
        The standard deviation of the white noise in each step.
    random_state : int, RandomState or None, default=None
        Seeds the initial values and the noise.

    Returns
    -------
    Experiment

    Examples
    --------
    >>> from skfuzzyrec.datasets import make_mackey_glass
    >>> make_mackey_glass(200, random_state=0).lags["output_lags"]
    [1, 18]
    """
    rng = check_random_state(random_state)
    first = rng.uniform(1.1, 1.3, tau + 1)
    return _generate(_mackey_glass, [1, tau + 1], rng.normal(0, noise, n_samples), first)
