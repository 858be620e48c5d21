"""Preparing a dirty training record: sensor spikes and short gaps in the inputs."""

import numpy as np
from scipy.ndimage import median_filter

from .._jit import Bools, Floats
from .fill import drop_incomplete, moments
from .record import Record
from .schema import Schema

_SPIKE = 6.0  # standard deviations of the output


def find_spikes(schema: Schema, record: Record) -> Bools:
    """Mark output samples that leap far from their neighbours for no cause in the record."""
    spikes = np.zeros((len(record.signals), len(schema.outputs)), dtype=bool)
    for o, signal in enumerate(schema.outputs):
        rows = np.flatnonzero(~np.isnan(record.signals[:, signal]))
        y = record.signals[rows, signal]
        if len(y) < 20:
            continue
        # Mirroring keeps a steep end of the record from looking like a leap.
        smooth = median_filter(y, 5, mode="mirror")
        leap = np.abs(y - smooth)
        spread = np.clip(y, *np.quantile(y, [0.02, 0.98])).std()
        suspects = leap > _SPIKE * spread
        suspects &= leap > 3 * np.quantile(leap, 0.97)
        if spread > 0 and suspects.any():
            calm = record.signals.copy()
            calm[rows[suspects], signal] = smooth[suspects]
            features = schema.lags.table(calm, record.starts)[rows]
            unexplained = np.abs(_linear_residuals(features, y))
            spikes[rows, o] = suspects & (unexplained > 0.5 * leap)
    return spikes


def _linear_residuals(features: Floats, y: Floats) -> Floats:
    table = np.column_stack([features, y])
    complete = drop_incomplete(table)
    table[:, -1] = np.nan
    return y - moments(complete).fill(table)[:, -1] if len(complete) else np.zeros(len(y))


def bridge_inputs(schema: Schema, record: Record) -> Floats:
    """Return the signals with gaps of one or two samples in smooth inputs interpolated.

    Training for a long horizon needs long unbroken stretches. An input counts as smooth if
    the same interpolation reproduces its present samples well.
    """
    signals = record.signals.copy()
    for s in schema.inputs:
        lost = np.isnan(signals[:, s])
        bend = np.diff(signals[:, s], 2) / 2
        if not lost.any() or np.isnan(bend).all():
            continue
        if np.nanmean(bend**2) > 0.1 * np.nanvar(signals[:, s]):
            continue
        present, gaps = np.flatnonzero(~lost), np.flatnonzero(lost)
        after = np.clip(np.searchsorted(present, gaps), 1, len(present) - 1)
        left, right = present[after - 1], present[after]
        same_run = np.searchsorted(record.starts, left, "right") == np.searchsorted(
            record.starts, right, "right"
        )
        gaps = gaps[same_run & (left < gaps) & (gaps < right) & (right - left <= 3)]
        signals[gaps, s] = np.interp(gaps, present, signals[present, s])
    return signals
