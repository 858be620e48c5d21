"""Which columns of a record are its measured outputs."""

from typing import Any

import numpy as np

from .._jit import Floats
from .tables import Table


def affine_map(a: Floats, b: Floats) -> tuple[float, float] | None:
    """Return the gain and offset for which ``b = gain * a + offset``, if there are any."""
    if len(a) > 2000 and varies(b[:1000]) and affine_map(a[:1000], b[:1000]) is None:
        return None  # most columns fail at once
    if np.array_equal(a, b):
        return 1.0, 0.0
    both = np.isfinite(a + b)
    a, b = a[both], b[both]
    if np.array_equal(a, b):
        return (1.0, 0.0) if len(a) else None
    if len(a) < 3 or not varies(a) or not varies(b):
        return None
    da, db = a - a.mean(), b - b.mean()
    gain = da @ db / (da @ da)
    rounding = 3e-7 * (np.abs(b).max() + np.abs(gain * a).max())  # single precision
    if np.abs(db - gain * da).max() > min(rounding, 1e-2 * db.std()):
        return None
    return float(gain), float(b.mean() - gain * a.mean())


def varies(values: Floats) -> bool:
    """Tell whether the measured values differ."""
    return len(values) > 1 and bool(np.fmax.reduce(values) > np.fmin.reduce(values))


def find_outputs(
    signals: Floats, labels: list[Any], Y: Floats, y_labels: list[Any] | None
) -> list[int | None]:
    """Return the signal that each column of Y is, up to scale and offset.

    Among several, the one with its name wins, then one with its very values.
    """
    found: list[int | None] = []
    check_measured(Y, y_labels)
    for o in range(Y.shape[1]):
        free = [j for j in range(signals.shape[1]) if j not in found]
        maps = {j: m for j in free if (m := affine_map(signals[:, j], Y[:, o]))}
        ranks = {j: (not y_labels or labels[j] != y_labels[o], maps[j] != (1, 0)) for j in maps}
        found.append(min(ranks, key=ranks.__getitem__, default=None))
    return found


def output_units(outputs: Floats, Y: Floats | None) -> Floats | None:
    """Return the gains and offsets that turn the output columns into Y, if there are any."""
    Y = outputs if Y is None else Y
    maps = [affine_map(a, b) for a, b in zip(outputs.T, Y.T, strict=False)]
    return None if not maps or None in maps or outputs.shape != Y.shape else np.array(maps).T


def check_measured(outputs: Floats, labels: list[Any] | None) -> None:
    """Refuse an output that has no sample."""
    for o in np.flatnonzero(np.isnan(outputs).all(axis=0)):
        name = f"The output {labels[o]!r}" if labels else "y"
        raise ValueError(
            f"{name} holds only NaN, so there is nothing to learn from. Fit on rows where it was "
            "measured, and check that reading or aligning the data has not blanked it."
        )


def no_output_error(table: Table, has_y: bool) -> ValueError:
    """Return the error for a record that lacks its output."""
    if not has_y:
        return ValueError("X has several columns: pass y too, or name the output with output=.")
    for j, label in enumerate(table.labels):
        if table.is_blank(j):
            return ValueError(
                f"No column of X equals y, and column {label!r} holds only NaN. If that is the "
                "output, fill it with the measurements; otherwise drop it, and add y as a column."
            )
    how = "X.assign(output=y)" if table.library == "pandas" else "np.column_stack([X, y])"
    return ValueError(
        "X must hold the measured output too, because its past values are features, but no "
        f"column of X equals y. Call fit({how}, y), or name the column with output=."
    )
