"""Displays of fitted models. They need matplotlib: install the `plot` extra."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ._displays.base import Display, readable
from ._displays.responses import BodeDisplay, StepResponseDisplay
from ._jit import Floats
from ._model.prediction import ahead, judged
from ._view import view_of
from .diagnostics import CorrelationTest, validate
from .inspection import RuleBase, extract_rules
from .kernels import bspline_kernel

__all__ = [
    "BodeDisplay",
    "IterativeMapDisplay",
    "MembershipDisplay",
    "ResidualCorrelationDisplay",
    "SimulationDisplay",
    "StepResponseDisplay",
    "TrainingCurveDisplay",
]

_MOST_TESTS = 9  # panels, which then fit a screen
_MOST_LABELS = 8  # rules with a colour of their own


class SimulationDisplay(Display):
    """Measured against simulated outputs.

    Parameters
    ----------
    measured, simulated : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The two sets of curves.
    names : list of str, default=None
        The outputs' names.
    time : array-like of shape (n_samples,), default=None
        The horizontal axis; the row number if None.

    Examples
    --------
    >>> from skfuzzyrec.plotting import SimulationDisplay
    >>> SimulationDisplay.from_predictions([1, 2, 3], [1, 2, 4]).ax_.get_title()
    'RMSE 0.577'
    """

    def __init__(
        self,
        measured: ArrayLike,
        simulated: ArrayLike,
        names: list[str] | None = None,
        time: Any = None,
    ) -> None:
        self.measured = np.asarray(measured, dtype=float).reshape(np.shape(measured)[0], -1)
        self.simulated = np.asarray(simulated, dtype=float).reshape(self.measured.shape)
        self.names, self.time = names or ["output"] * self.measured.shape[1], time

    @classmethod
    def from_estimator(
        cls, model: Any, X: ArrayLike, *, horizon: int | None = None, ax: Any = None
    ) -> Self:
        """Plot a fitted model's free run on the record X, or its prediction at a horizon."""
        view = view_of(model)
        dynamic, (table, record) = view.dynamic(), view.read(X)
        simulated = np.where(
            judged(dynamic, record, horizon, measured=False)[:, None],
            ahead(dynamic, record, horizon),
            np.nan,
        )
        measured, time = record.signals[:, dynamic.schema.outputs], dynamic.schema.time
        times = table.column(time) if isinstance(time, int) else table.index
        if (
            not getattr(times, "is_monotonic_increasing", True)
            or getattr(times, "nlevels", 1) > 1
            or dynamic.schema.group is not None
        ):
            times = None  # several experiments share no time axis
        return cls(record.restored(measured), record.restored(simulated), view.outputs, times).plot(
            ax
        )

    @classmethod
    def from_predictions(cls, measured: ArrayLike, simulated: ArrayLike, *, ax: Any = None) -> Self:
        """Plot given curves."""
        return cls(measured, simulated).plot(ax)

    def _panels(self) -> tuple[int, int, tuple[float, float]]:
        return len(self.names), 1, (8, 3)

    def _draw(self, axes: Any) -> None:
        time, label = (
            (np.arange(len(self.measured)), "sample") if self.time is None else readable(self.time)
        )
        for ax, name, y, ours in zip(
            axes, self.names, self.measured.T, self.simulated.T, strict=True
        ):
            ax.plot(time, y, color="0.6", linewidth=2, label="measured")
            ax.plot(time, ours, linewidth=1, label="model")
            title = (
                "diverged"
                if np.isnan(ours[-1])
                else f"RMSE {np.sqrt(np.nanmean((y - ours) ** 2)):.3g}"
            )
            ax.set(ylabel=name, title=title)
        axes[-1].set_xlabel(label)
        axes[0].legend()


class ResidualCorrelationDisplay(Display):
    """The correlation tests of a validation report, with their 95% bands.

    Of more than nine tests, it draws the nine with the lowest p-values.

    Parameters
    ----------
    tests : list of CorrelationTest
        Some or all of a `ValidationReport`'s tests.

    Examples
    --------
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.datasets import make_chan
    >>> from skfuzzyrec.plotting import ResidualCorrelationDisplay
    >>> record = make_chan(random_state=0).record
    >>> len(ResidualCorrelationDisplay.from_estimator(NARXRegressor().fit(record), record).ax_)
    2
    """

    def __init__(self, tests: list[CorrelationTest]) -> None:
        if not tests:
            raise ValueError("There is nothing to plot: the residuals are zero.")
        self.tests = tests

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        n_lags: int = 20,
        ax: Any = None,
    ) -> Self:
        """Plot the tests that `validate` runs with these arguments."""
        return cls(validate(model, X, y, horizons=[1], n_lags=n_lags).tests).plot(ax)

    def _panels(self) -> tuple[int, int, tuple[float, float]]:
        return min(len(self.tests), _MOST_TESTS), 3, (3.6, 2.6)

    def _draw(self, axes: Any) -> None:
        worst = np.argsort([test.pvalue for test in self.tests], kind="stable")[:_MOST_TESTS]
        for ax, test in zip(axes, (self.tests[i] for i in np.sort(worst)), strict=True):
            ax.fill_between(test.lags, -test.band, test.band, color="0.88")
            ax.stem(test.lags, test.values, markerfmt=".", basefmt="k-")
            ax.set(
                title=f"{test.name} (p = {test.pvalue:.2g})",
                xlabel="lag",
                ylabel=f"correlation, {test.output}",
            )
            ax.locator_params(axis="x", integer=True)


class IterativeMapDisplay(Display):
    """An output against its previous value: the data, a free run and the support vectors.

    Parameters
    ----------
    measured, simulated : ndarray of shape (n_points, 2)
        Pairs of an earlier and a later value.
    centers : ndarray of shape (n_rules, 2)
        The rules' centres in the same plane.
    names : list of str
        The two axes' names.

    Examples
    --------
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.datasets import make_chan
    >>> from skfuzzyrec.plotting import IterativeMapDisplay
    >>> record = make_chan(random_state=0).record
    >>> IterativeMapDisplay.from_estimator(NARXRegressor().fit(record), record).names
    ['x0[k-2]', 'x0[k-1]']
    """

    def __init__(
        self, measured: Floats, simulated: Floats, centers: Floats, names: list[str]
    ) -> None:
        self.measured = measured
        self.simulated = simulated
        self.centers = centers
        self.names = names

    @classmethod
    def from_estimator(cls, model: Any, X: ArrayLike, *, ax: Any = None) -> Self:
        """Plot the first output's two latest lags, in the record X and in a free run on it."""
        view = view_of(model)
        dynamic, record = view.dynamic(), view.read(X)[1]
        pair = dynamic.schema.lags.feedback(dynamic.schema.outputs[:1]).feature[1::-1]
        if len(pair) < 2:
            raise ValueError("An iterative map needs a model with at least two output lags.")
        run = record.signals.copy()
        run[:, dynamic.schema.outputs] = np.where(
            judged(dynamic, record, None, measured=False)[:, None],
            ahead(dynamic, record, None),
            np.nan,
        )
        measured, simulated = (
            dynamic.schema.lags.table(own, record.starts)[:, pair] for own in (record.signals, run)
        )
        names, part, centers = [view.features[j] for j in pair], view.parts[0], np.zeros((0, 2))
        if hasattr(part.net, "centers") and set(names) <= set(part.features):
            centers = part.net.centers()[:, [part.features.index(name) for name in names]]
        return cls(measured, simulated, centers, names).plot(ax)

    def _panels(self) -> tuple[int, int, tuple[float, float]]:
        return 1, 1, (5, 4.6)

    def _draw(self, axes: Any) -> None:
        axes[0].plot(*self.measured.T, ".", color="0.75", markersize=3, label="measured")
        axes[0].plot(*self.simulated.T, ".", markersize=2, label="free run")
        if len(self.centers):
            axes[0].plot(*self.centers.T, "o", color="C3", fillstyle="none", label="rule centres")
        axes[0].set(xlabel=self.names[0], ylabel=self.names[1])
        axes[0].legend(
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=3,
            frameon=False,
            handletextpad=0,
            columnspacing=0.5,
        )


class MembershipDisplay(Display):
    """Each rule's membership function in the premises that tell the rules apart.

    The eight most used rules are labelled, and any others are grey.

    Parameters
    ----------
    rules : RuleBase
        A network's own rules, as ``extract_rules(model, member=0)`` gives them.

    Examples
    --------
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.datasets import make_chan
    >>> from skfuzzyrec.plotting import MembershipDisplay
    >>> plant = NARXRegressor(output_lags=2).fit(make_chan(random_state=0).record)
    >>> len(MembershipDisplay.from_estimator(plant).ax_)
    2
    """

    def __init__(self, rules: RuleBase) -> None:
        self.rules = rules

    @classmethod
    def from_estimator(cls, model: Any, *, ax: Any = None) -> Self:
        """Plot a fitted neuro-fuzzy model's membership functions."""
        return cls(extract_rules(model, member=0)).plot(ax)

    def _panels(self) -> tuple[int, int, tuple[float, float]]:
        return len(self.rules.telling), 3, (3.6, 2.6)

    def _draw(self, axes: Any) -> None:
        rules = self.rules
        for j, ax in zip(rules.telling, axes, strict=True):
            grid = rules.means[j] + rules.spreads[j] * np.linspace(-3, 3, 200)
            for i, center in enumerate(rules.centers[:, j]):
                curve = bspline_kernel(grid[:, None], [[center]], rules.spacings[j])
                if i < _MOST_LABELS:
                    ax.plot(grid, curve, label=f"rule {i + 1} ({rules.shares[i]:.0%})")
                else:
                    ax.plot(grid, curve, color="0.85", linewidth=0.8, zorder=0)
            ax.set(xlabel=rules.premises[j], ylabel="membership", ylim=(0, 1.05))
        if len(rules.centers):
            axes[-1].legend(fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))


class TrainingCurveDisplay(Display):
    """A perceptron's learning curve, beside the course of its slopes.

    Parameters
    ----------
    losses : array-like of shape (n_steps,)
        The loss after each pass and Newton step.
    slopes : array-like of shape (n_passes, n_slopes)
        The slopes after each pass.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skfuzzyrec import AdaptiveSlopeMLPRegressor
    >>> from skfuzzyrec.plotting import TrainingCurveDisplay
    >>> model = AdaptiveSlopeMLPRegressor(random_state=0).fit(*make_friedman1(random_state=0))
    >>> TrainingCurveDisplay.from_estimator(model).slopes.shape
    (10, 16)
    """

    def __init__(self, losses: ArrayLike, slopes: ArrayLike) -> None:
        self.losses, self.slopes = np.asarray(losses), np.asarray(slopes)

    @classmethod
    def from_estimator(cls, model: Any, *, ax: Any = None) -> Self:
        """Plot a fitted `AdaptiveSlopeMLPRegressor`: bare, in a Pipeline or wrapped."""
        regressor = view_of(model).regressor
        if not hasattr(regressor, "slope_curve_"):
            raise TypeError(f"A {type(regressor).__name__} has no learning curve with slopes.")
        return cls(regressor.loss_curve_, regressor.slope_curve_).plot(ax)

    def _panels(self) -> tuple[int, int, tuple[float, float]]:
        return 2, 2, (4.2, 3)

    def _draw(self, axes: Any) -> None:
        axes[0].plot(np.arange(1, len(self.losses) + 1), self.losses, ".-")
        axes[0].set(xlabel="pass or Newton step", ylabel="loss")
        axes[1].plot(
            np.arange(1, len(self.slopes) + 1), self.slopes, ".-", linewidth=1, markersize=3
        )
        axes[1].set(xlabel="pass", ylabel="slope")
        axes[0].set_yscale("log")
        for ax in axes:
            ax.locator_params(axis="x", integer=True)
