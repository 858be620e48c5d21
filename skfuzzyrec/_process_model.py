"""Low-order continuous-time models, and fitting the simplest one to a step response."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, optimize

from ._jit import Bools, Floats, Ints

_UNSETTLED = 0.3  # a response that ends this far from its gain is an integrator's
_RAMP = 100  # samples after its dead time, by which an integrator's other lags have passed
_EARLY, _LATE = 1 - np.exp(-1 / 3), 1 - np.exp(-1)  # Smith's two points on a step response
_CLOSE, _WORTHWHILE = 0.005, 0.7  # a misfit that will do; and a larger model's, over a smaller's
_DENSE, _SPARSE = 200, 40  # samples that are fitted: all the first, and some of the rest
_SHORTEST = 1e-3  # samples: a time constant that stands for none
_DAMPINGS = 0.003, 300.0  # from ringing for ever to a second lag that does not show
_SLIGHT = 0.02  # of the gain: an overshoot or a dip that is not worth a mention


class ProcessModel(NamedTuple):
    """How an output answers one input.

    With T the time constant, its transfer function is
    ``gain (1 + lead s) exp(-dead_time s) / (1 + 2 damping T s + T² s²)``. Without a damping, the
    denominator is ``1 + T s``. An integrator has a further factor ``1 / s``.

    Examples
    --------
    >>> from skfuzzyrec.inspection import ProcessModel
    >>> lag = ProcessModel(gain=2.0, time_constant=10.0, dead_time=3.0)
    >>> lag.step([3, 13, 1000]).round(2)
    array([0.  , 1.26, 2.  ])
    """

    gain: float
    """In the output's units for each of the input's; NaN where the plant is unstable."""
    time_constant: float = 0.0
    """In the record's unit of time, as the dead time and the lead are."""
    dead_time: float = 0.0
    """The time before the response starts."""
    damping: float | None = None
    """Below 1 the response oscillates. None is a first-order lag."""
    lead: float = 0.0
    """A negative one starts the response in the wrong direction."""
    integrates: bool = False
    """Whether the gain is that of the output's rate of change."""
    direct: float = 0.0
    """The part of the gain that acts in the very sample of the step; the rest is lagged."""

    @property
    def time_constants(self) -> tuple[float, ...]:
        """The time constants of its lags, the longest first; of an oscillation, T alone."""
        if self.damping is None or self.damping < 1:
            return (self.time_constant,)
        ratio = self.damping + float(np.sqrt(self.damping**2 - 1))
        return self.time_constant * ratio, self.time_constant / ratio

    @property
    def overshoot(self) -> float:
        """How far the step response goes beyond its final value, as a share of that."""
        if self.damping is None or not self.gain:
            return 0.0
        times = self.dead_time + self.time_constant * np.geomspace(0.01, 30, 500)
        return max(float((self.step(times) / self.gain).max()) - 1, 0.0)

    def step(self, times: ArrayLike) -> Floats:
        """Return the response to a unit step at time zero."""
        since, T = np.asarray(times, float) - self.dead_time, self.time_constant + 1e-300
        t = np.maximum(since, 0)
        if self.damping is None:
            risen = -np.expm1(-t / T) if self.time_constant else 1.0 * (since >= 0)
            risen = t - T * risen if self.integrates else risen
        else:
            root = np.sqrt(complex(self.damping**2 - 1)) or 1e-6  # parts two equal poles
            p, q = (root - self.damping) / T, (-root - self.damping) / T
            modes = q * (1 + self.lead * p) * np.exp(p * t), p * (1 + self.lead * q) * np.exp(q * t)
            risen = (1 + (modes[0] - modes[1]) / (p - q)).real
        return self.gain * (self.direct + (1 - self.direct) * risen)

    def in_time_units(self, period: float) -> ProcessModel:
        """Return a model whose times are in samples, with those of this sampling period."""
        return self._replace(
            gain=self.gain / period if self.integrates else self.gain,
            time_constant=self.time_constant * period,
            dead_time=self.dead_time * period,
            lead=self.lead * period,
        )


def described(model: ProcessModel, unit: str) -> str:
    """Return a model's dynamics in words, with its times in a unit."""
    words = [f"{model.direct:.0%} at once"] * (abs(model.direct) > _SLIGHT)
    lags = " and ".join(f"{own:.3g}" for own in model.time_constants)
    if model.time_constant:
        words.append(f"time constant{'s' * (len(model.time_constants) - 1)} {lags} {unit}")
    if model.damping is not None and model.damping < 1:
        words.append(f"damping {model.damping:.2g}")
    if model.lead:
        words.append(f"{'lead' if model.lead > 0 else 'inverse lead'} {abs(model.lead):.3g} {unit}")
    if model.overshoot > _SLIGHT:
        words.append(f"overshoot {model.overshoot:.0%}")
    return ", ".join([*words, f"dead time {round(model.dead_time, 3):.3g} {unit}"])


def is_unsettled(last: Floats, gains: Floats | float) -> Bools:
    """Tell which step responses end far from their steady-state gains."""
    return np.abs(last - gains) > _UNSETTLED * np.abs(gains)


def first_order(response: Floats, gain: float) -> ProcessModel:
    """Return a lag or an integrator with dead time, in samples, by Smith's two-point method."""
    if not response[-1]:
        return ProcessModel(0.0)
    if is_unsettled(response[-1], gain):
        middle = min(len(response) - 1, int(np.argmax(response != 0)) + _RAMP)
        rate = float(response[middle] - response[middle - 1])
        dead_time = max(middle - abs(float(response[middle]) / (rate or 1)), 0)
        return ProcessModel(rate, 0.0, dead_time, integrates=True)
    risen = np.maximum.accumulate(response / gain)
    early, late = (_crossing(risen, level) for level in (_EARLY, _LATE))
    lag = min(1.5 * (late - early), late)
    return ProcessModel(float(gain), lag, late - lag)


def _crossing(rising: Floats, level: float) -> float:
    k = int(np.searchsorted(rising, level))
    return float(k - (rising[k] - level) / (rising[k] - rising[k - 1])) if k else 0.0


def simplest(response: Floats, gain: float, size: float) -> ProcessModel:
    """Return the simplest model that matches a step response, with its times in samples.

    A misfit is measured against the response's own size, or against `size` if that is larger.
    """
    best = first_order(response, gain)
    if not best.gain or best.integrates:
        return best
    if direct := float(response[0] / gain):
        rest = first_order(response - response[0], gain - response[0])
        best = rest._replace(gain=best.gain, direct=direct, integrates=False)
    late = np.geomspace(min(_DENSE, len(response)), len(response), _SPARSE).astype(np.int64) - 1
    times = np.union1d(np.arange(late[0]), late).astype(np.int64)
    target, size = response[times], max(size, float(np.sqrt(np.mean(response[times] ** 2))))

    def misfit(model: ProcessModel) -> float:
        return float(np.sqrt(np.mean((model.step(times) - target) ** 2))) / size

    best = _tuned(best, 2, times, target)
    for n_free in 3, 4:  # second order, and then with a lead
        if misfit(best) > _CLOSE:
            starts = _second_order_starts(best, response)
            larger = min((_tuned(own, n_free, times, target) for own in starts), key=misfit)
            best = larger if misfit(larger) < _WORTHWHILE * misfit(best) else best
    return best


def _second_order_starts(model: ProcessModel, response: Floats) -> list[ProcessModel]:
    """Return guesses from a simpler model, and from where the frequency response peaks."""
    onset = max(float(np.argmax(response != response[0])) - 1, 0)
    lag = max(sum(model.time_constants) + model.dead_time - onset, 1)
    starts = [model._replace(time_constant=lag / 2.4, damping=1.2, dead_time=onset)]
    starts += [model] * (model.damping is not None)
    if (response / model.gain).min() < -_SLIGHT:  # an inverse response
        starts.append(starts[0]._replace(lead=-starts[0].time_constant))
    gains = np.abs(fft.rfft(np.diff(response), n := 8 * len(response)))
    if peak := int(gains.argmax()):
        period, damping = n / peak, np.clip(gains[0] / gains[peak] / 2, 0.05, 0.7)
        starts.append(starts[0]._replace(time_constant=period / (2 * np.pi), damping=damping))
    return starts


def _tuned(start: ProcessModel, n_free: int, times: Ints, target: Floats) -> ProcessModel:
    """Fit the first so many of the time constant, the dead time, the damping and the lead."""

    def model(x: Floats) -> ProcessModel:
        log_lag, dead_time, log_damping, lead = np.append(x, [0, 0])[:4].tolist()
        T = float(np.exp(log_lag))
        return start._replace(
            time_constant=T,
            dead_time=dead_time,
            damping=float(np.exp(log_damping)) if n_free > 2 else None,
            lead=lead * T,
        )

    T = max(start.time_constant, 0.3)
    guess = np.array([np.log(T), start.dead_time, np.log(start.damping or 1), start.lead / T])
    low = np.array([np.log(_SHORTEST), 0, np.log(_DAMPINGS[0]), -np.inf])
    high = np.array([np.log(10 * times[-1]), times[-1], np.log(_DAMPINGS[1]), np.inf])
    found = optimize.least_squares(
        lambda x: (model(x).step(times) - target) / np.abs(target).max(),
        np.clip(guess, low, high)[:n_free],
        bounds=(low[:n_free], high[:n_free]),
        method="dogbox",
        ftol=1e-3,
        max_nfev=30,
    )
    return model(found.x)
