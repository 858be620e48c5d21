"""Displays of step and frequency responses."""

from typing import Any, Self

import numpy as np

from .._jit import Floats
from .._view import view_of
from ..control import FrequencyResponse, StepResponse, frequency_response, step_response
from .base import Display


class _ResponseDisplay(Display):
    """A curve for each input that has an effect, in panels for each output."""

    def __init__(self, response: Any, inputs: list[str], outputs: list[str]) -> None:
        self.response, self.inputs, self.outputs = response, inputs, outputs

    @classmethod
    def _of(cls, model: Any, response: Any, ax: Any) -> Self:
        schema = view_of(model).dynamic().schema
        sources = schema.inputs if len(schema.inputs) else schema.outputs  # as `linearize` has it
        names = ([str(schema.labels[s]) for s in own] for own in (sources, schema.outputs))
        return cls(response, *names).plot(ax)

    def _draw_curves(self, axes: Any, x: Floats, curves: Floats) -> None:
        shown = np.flatnonzero(self.response[1].any(axis=(0, 1)))
        for o, ax in enumerate(axes):
            ax.legend(ax.plot(x, curves[:, o, shown]), [self.inputs[i] for i in shown])
            ax.grid(alpha=0.3)


class StepResponseDisplay(_ResponseDisplay):
    """Each output's response to a step in each input.

    Parameters
    ----------
    response : StepResponse
        From `control.step_response`.
    inputs, outputs : list of str
        The signals' names.

    Examples
    --------
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.datasets import make_narendra
    >>> from skfuzzyrec.plotting import StepResponseDisplay
    >>> data = make_narendra(random_state=0)
    >>> plant = NARXRegressor(horizon=1).fit(data.record, data.y)
    >>> StepResponseDisplay.from_estimator(plant, 0.0, size=0.5).ax_.get_ylabel()
    'change in x0'
    """

    response: StepResponse

    @classmethod
    def from_estimator(
        cls, model: Any, inputs: Any, size: Any, n_steps: int = 100, *, ax: Any = None
    ) -> Self:
        """Plot what `control.step_response` gives for these arguments."""
        return cls._of(model, step_response(model, inputs, size, n_steps), ax)

    def _panels(self) -> tuple[int, int, tuple[float, float]]:
        return len(self.outputs), 2, (5, 3)

    def _draw(self, axes: Any) -> None:
        self._draw_curves(axes, *self.response)
        for ax, name in zip(axes, self.outputs, strict=True):
            ax.set(xlabel="time since the step", ylabel=f"change in {name}")


class BodeDisplay(_ResponseDisplay):
    """Gain and phase against frequency, at an operating point.

    Parameters
    ----------
    response : FrequencyResponse
        From `control.frequency_response`.
    inputs, outputs : list of str
        The signals' names.

    Examples
    --------
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.datasets import make_narendra
    >>> from skfuzzyrec.plotting import BodeDisplay
    >>> data = make_narendra(random_state=0)
    >>> plant = NARXRegressor(horizon=1).fit(data.record, data.y)
    >>> BodeDisplay.from_estimator(plant, 0.0).ax_[1].get_ylabel()
    'phase, degrees'
    """

    response: FrequencyResponse

    @classmethod
    def from_estimator(
        cls, model: Any, inputs: Any = (), outputs: Any = None, omega: Any = None, *, ax: Any = None
    ) -> Self:
        """Plot what `control.frequency_response` gives for these arguments."""
        return cls._of(model, frequency_response(model, inputs, outputs, omega), ax)

    def _panels(self) -> tuple[int, int, tuple[float, float]]:
        return 2 * len(self.outputs), 2, (4.5, 3)

    def _draw(self, axes: Any) -> None:
        omega, response = self.response
        self._draw_curves(axes[::2], omega, np.abs(response))
        self._draw_curves(axes[1::2], omega, np.degrees(np.unwrap(np.angle(response), axis=0)))
        for gain, phase, name in zip(axes[::2], axes[1::2], self.outputs, strict=True):
            gain.set(
                xscale="log", yscale="log", xlabel="angular frequency", ylabel=f"gain of {name}"
            )
            phase.set(xscale="log", xlabel="angular frequency", ylabel="phase, degrees")
