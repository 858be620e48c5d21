"""Fitting a bare regressor: a small network on the features that matter, or a large one."""

from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

from ..._jit import Floats
from ..._model.envelope import Envelope
from ..._model.networks.warped import Warp
from ..._records.links import shows_order
from ..family import Fit, TableFamily
from ..linear import fit_linear
from ..one_step.samples import Progress, Samples
from ..search.candidates import log_error
from .growth import grown, is_exact
from .screening import WIDE, Screening, screen

_FEWEST_TO_WARP, _FEWEST_TO_SCREEN = 30, 50  # rows
# In log error: a straight line this near a warped fit earns the plain features a trial, and that
# must win by the second, since a few far rows are easily fitted. The line itself need only tie.
_RIVAL, _CLEAR = 1.0, 0.1
_MOSTLY = 0.8  # where this share of the features matter, all are kept


def fit_table(family: TableFamily, samples: Samples, progress: Progress) -> Fit:
    """Fit by the paper's procedure, which on a plain table is only the default's start."""
    if family.is_shaped or shows_order(samples.X, samples.Y):
        fit = family.fit_one_step(samples, progress, chained=False)
    else:
        fit, samples = _fit_plain(family, samples, progress)
    if not is_exact(fit, samples):
        fit.attributes["_envelope_"] = Envelope.of(samples.X, samples.Y)
    return fit


def _fit_plain(family: TableFamily, samples: Samples, progress: Progress) -> tuple[Fit, Samples]:
    """Return the fit, and the samples with any warp that its network stands behind."""
    warp = Warp.of(samples.X) if len(samples.X) >= _FEWEST_TO_WARP else None
    best = _Trial.of(
        family,
        samples._replace(X=warp.apply(samples.X)) if warp else samples,
        _behind(warp, progress),
    )
    if warp:  # it may have bent a relation that was straight
        straight = log_error(fit_linear(samples.X, samples.Y, samples.weight).frame.y_scale ** 2)
        if straight < best.error + _RIVAL:
            plain = _Trial.of(family, samples, progress)
            if straight < best.error + _CLEAR or plain.error < best.error - _CLEAR:
                best, warp = plain, None
    fit = best.widened(
        grown(family, best.relevant, best.fit, best.errors, _behind(warp, progress)) or best.fit
    )
    if warp:
        fit.attributes["_warp_"] = warp
        if "centers_" in fit.attributes:
            fit.attributes["centers_"] = warp.undone(fit.attributes["centers_"])
    return fit, best.samples


def _behind(warp: Warp | None, progress: Progress) -> Progress:
    """Return the progress that tells its followers of a warp."""

    def told(items: Iterable[Any], name: str, most: int) -> Iterator[Any]:
        steps = (SimpleNamespace(net=item.net, warp=warp, item=item) for item in items)
        return (step.item for step in progress(steps, name, most))

    return told if warp else progress


class _Trial(NamedTuple):
    """A small network on the features that matter."""

    samples: Samples
    screening: Screening | None  # None if all do
    relevant: Samples  # those features, and what the others' straight lines leave of the targets
    fit: Fit
    errors: Floats

    @classmethod
    def of(cls, family: TableFamily, samples: Samples, progress: Progress) -> _Trial:
        screening, relevant, (X, Y, weight, _, _) = None, samples, samples
        if X.shape[1] > WIDE and len(X) >= _FEWEST_TO_SCREEN and not fit_linear(X, Y, weight).exact:
            screening = screen(X, Y, weight)
            screening = screening if 0 < len(screening.chosen) < _MOSTLY * X.shape[1] else None
        if screening:
            rest = (X - X.mean(axis=0)) @ screening.slopes
            relevant = samples._replace(X=X.take(screening.chosen, axis=1), Y=Y - rest)
        fit = family.fit_one_step(relevant, progress, chained=False)
        return cls(samples, screening, relevant, fit, relevant.Y - fit.net.values(relevant.X))

    @property
    def error(self) -> float:
        return log_error(self.samples.weight @ self.errors**2 / len(self.errors))

    def widened(self, fit: Fit) -> Fit:
        """Return a fit of the relevant features as one of all."""
        if self.screening is None:
            return fit
        X, (chosen, slopes) = self.samples.X, self.screening
        net: Any = fit.net.among(chosen, X.shape[1])
        center = X.mean(axis=0)
        center[chosen] = fit.net.frame.center
        net = net._replace(frame=net.frame._replace(center=center, carry=slopes))
        return fit.restated(net, self.samples)
