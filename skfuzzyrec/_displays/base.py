"""What all displays share."""

import datetime
from typing import Any, Self

import numpy as np

from .._records.times import array_of, local_times

_DURATIONS = {"days": 86_400, "h": 3600, "min": 60, "s": 1, "ms": 1e-3}  # in seconds
_FEW = 3  # a time axis takes the largest unit of which it spans more than this


class Display:
    """Holds a plot's numbers; `plot` draws them, and sets `figure_` and `ax_`."""

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, or one for each panel, default=None
            Where to draw; a new figure if None.

        Returns
        -------
        self
        """
        try:
            import matplotlib.pyplot as plt
        except ImportError as error:
            raise ImportError("Plots need matplotlib: pip install matplotlib") from error
        n_panels, n_columns, (width, height) = self._panels()
        if ax is None:
            n_rows = -(-n_panels // n_columns)
            n_columns = -(-n_panels // n_rows)
            figure = plt.figure(figsize=(width * n_columns, height * n_rows), layout="constrained")
            ax = [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(n_panels)]
        axes = np.ravel(ax)
        if len(axes) != n_panels:
            raise ValueError(f"This display has {n_panels} panels, but got {len(axes)} axes.")
        with plt.rc_context({"date.converter": "concise"}):
            self._draw(axes)
        for panel in axes:  # the user's names are text, never mathematics
            legend = panel.get_legend().get_texts() if panel.get_legend() else []
            for text in panel.title, panel.xaxis.label, panel.yaxis.label, *legend:
                text.set_parse_math(False)
        self.figure_, self.ax_ = axes[0].figure, axes[0] if n_panels == 1 else axes
        return self

    def _panels(self) -> tuple[int, int, tuple[float, float]]:
        """Return the number of panels, the most in a row, and one's size in inches."""
        raise NotImplementedError

    def _draw(self, axes: Any) -> None:
        raise NotImplementedError


def readable(times: Any) -> tuple[Any, str]:
    """Return times as matplotlib shows them well, with their axis's label."""
    name, values = str(getattr(times, "name", None) or "time"), array_of(times)
    values = values.to_timestamp() if hasattr(values, "to_timestamp") else values
    values = np.asarray(local_times(values))
    if values.dtype == object and isinstance(values[0], datetime.time):
        values = np.array([datetime.datetime.combine(datetime.date(2000, 1, 1), t) for t in values])
    elif values.dtype == object and isinstance(values[0], datetime.timedelta):
        values = values.astype("timedelta64[us]")
    if values.dtype.kind != "m":
        return values, name
    seconds = values / np.timedelta64(1, "s")
    unit = next((u for u, size in _DURATIONS.items() if np.ptp(seconds) > _FEW * size), "ms")
    return seconds / _DURATIONS[unit], f"{name}, {unit}"
