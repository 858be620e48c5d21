"""Random plants: block structures of dynamics and nonlinearities, and sampled physical equations.

Inputs are of the order of one. A plant is run a sample at a time, so that a controller can act.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import signal

Step = Callable[[np.ndarray], tuple[float, float]]  # the inputs -> an output and an inner variable

DYNAMICS = {
    "lag": 4, "two lags": 4, "stiff pair": 2, "resonance": 2, "many resonances": 1,
    "inverse response": 1.5, "integrator": 1, "unstable": 0.5, "equations": 3,
}  # fmt: skip
NONLINEARITIES = {
    "none": 5, "before": 3, "after": 3, "between": 2, "product": 1.5, "ratio": 1,
    "rate by input": 1, "rate by direction": 1, "backlash": 0.7, "friction": 0.7, "mode": 1,
    "reset": 0.7,
}  # fmt: skip
NEED_TWO_INPUTS = "product", "ratio", "rate by input", "mode", "reset"
SHAPES = {
    "even": lambda v: v**2,
    "rectifying": lambda v: max(v, 0.0),
    "saturating": lambda v: np.tanh(2 * v) / 1.5,
    "dead zone": lambda v: v - min(max(v, -0.2), 0.2),
    "curved": lambda v: np.expm1(0.8 * min(v, 3.0)),
}


class Response(NamedTuple):
    """How one output answers the inputs."""

    inputs: list[int]
    dead_times: list[int]
    time_constant: float  # the slowest, in samples
    start: Callable[[], Step]  # returns it at rest, with a state of its own


class Plant(NamedTuple):
    """A response for each output."""

    n_inputs: int
    responses: list[Response]

    def dead_time(self, index: int) -> int:
        """Return the shortest dead time of an input."""
        pairs = (zip(own.inputs, own.dead_times, strict=True) for own in self.responses)
        return min(dead_time for own in pairs for i, dead_time in own if i == index)

    def run(self, U: np.ndarray, control: Callable | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the outputs and the first one's inner variable, from rest.

        `control` takes the row and its first output, and gives the first input, which goes into U.
        """
        steps = [response.start() for response in self.responses]
        Y, inner = np.zeros((len(U), len(steps))), np.zeros(len(U))
        wiring = [(np.array(own.dead_times), np.array(own.inputs)) for own in self.responses]
        for k in range(len(U)):
            for o, (dead_times, inputs) in reversed(list(enumerate(wiring))):
                Y[k, o], inner[k] = steps[o](U[np.maximum(k - dead_times, 0), inputs])
            if control:
                U[k, 0] = control(k, Y[k, 0])
        return Y, inner


def pick(rng: Generator, odds: dict) -> object:
    """Return one of the keys, with chances in proportion to the values."""
    chances = np.array(list(odds.values()), dtype=float)
    return list(odds)[rng.choice(len(odds), p=chances / chances.sum())]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Return a number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_plant(rng: Generator, axes: dict, slowest: float, longest_dead_time: int) -> Plant:
    """Return a plant of the kinds in `axes`, whose time constants are at most `slowest`."""
    n_inputs, n_outputs, responses = axes["inputs"], axes["outputs"], []
    shortest = int(axes["loop"] != "open" or rng.uniform() < 0.9)
    delays = rng.integers(shortest, longest_dead_time + 1, n_inputs)
    for o in range(n_outputs):
        others = np.flatnonzero(rng.uniform(size=n_inputs) < 2 / n_inputs).tolist()
        inputs = sorted({*range(min(n_inputs, 2)), *range(o, n_inputs, n_outputs), *others})
        time_constant = log_uniform(rng, min(2.0, slowest), slowest)
        make = _equations if axes["dynamics"] == "equations" else _blocks
        start = make(rng, axes, len(inputs), time_constant)
        responses.append(Response(inputs, delays[inputs].tolist(), time_constant, start))
    return Plant(n_inputs, responses)


def _linear(rng: Generator, kind: str, tau: float) -> list[tuple[list[float], list[float]]]:
    """Return transfer functions in s, whose sum is the path's."""
    fast = tau * rng.uniform(0.2, 0.8)

    def mode(frequency: float, gain: float) -> tuple[list[float], list[float]]:
        damping = float(np.clip(1 / (frequency * tau), 0.02, 0.4))
        return [gain * frequency**2], [1, 2 * damping * frequency, frequency**2]

    frequencies = np.sort(rng.uniform(0.1, 2.0, rng.integers(2, 11)))
    return {
        "lag": [([1], [tau, 1])],
        "two lags": [([1], [tau * fast, tau + fast, 1])],
        "stiff pair": [([0.5], [tau, 1]), ([0.5], [max(tau / 30, 0.3), 1])],
        "resonance": [mode(log_uniform(rng, 0.15, 1.0), 1.0)],
        "many resonances": [mode(w, rng.uniform(0.3, 1) / (1 + 4 * w)) for w in frequencies],
        "inverse response": [([-tau * rng.uniform(0.3, 1), 1], [tau * fast, tau + fast, 1])],
        "integrator": [([0.3 / tau], [fast / 2, 1, 0])],
        "unstable": [([1], [tau + 10, -1])],
    }[kind]


def _sampled(parts: list[tuple[list[float], list[float]]]) -> Callable[[], Callable]:
    """Return a maker of the filter with a zero-order hold, whose input is already a sample old."""
    systems = [signal.cont2discrete(signal.tf2ss(*part), 1.0)[:3] for part in parts]
    sizes = np.cumsum([0, *(len(A) for A, _, _ in systems)])
    A = np.zeros((sizes[-1], sizes[-1]))
    for (own, _, _), first, last in zip(systems, sizes, sizes[1:], strict=False):
        A[first:last, first:last] = own
    B, C = (np.concatenate([own[i].ravel() for own in systems]) for i in (1, 2))

    def start() -> Callable:
        x = np.zeros(len(A))

        def step(u: float, rate: float = 1.0, kept: float = 1.0) -> float:
            x[:] = kept * (x + rate * (A @ x + B * u - x))
            return float(C @ x)

        return step

    return start


def _blocks(rng: Generator, axes: dict, n_inputs: int, tau: float) -> Callable[[], Step]:
    kind, shape = axes["nonlinearity"], SHAPES[axes["shape"]]
    kinds = [axes["dynamics"], *rng.choice(["lag", "two lags"], n_inputs - 1)]
    taus = tau * np.append(1, rng.uniform(0.3, 1, n_inputs - 1))
    paths = [_sampled(_linear(rng, own, t)) for own, t in zip(kinds, taus, strict=True)]
    last = _sampled(_linear(rng, "lag", tau / 3))
    gains = np.append(1, rng.choice([-1, 1], n_inputs - 1) * rng.uniform(0.3, 1, n_inputs - 1))
    gains /= np.linalg.norm(gains)
    if kind in NEED_TWO_INPUTS:  # the second input acts only through the first one's path
        gains[1] = 0

    def start() -> Step:
        filters, closing, memory = [path() for path in paths], last(), {"play": 0.0, "y": 0.0}

        def step(u: np.ndarray) -> tuple[float, float]:
            v, rate, kept = u[0], 1.0, 1.0
            if kind == "before":
                v = shape(v)
            elif kind == "product":
                v = 1.5 * v * u[1]
            elif kind == "ratio":
                v = (v + 2) / max(u[1] + 2, 0.4) - 1
            elif kind == "rate by input":
                rate = 0.6 + 0.4 * np.tanh(1.5 * u[1])
            elif kind == "rate by direction":
                rate = 1.0 if v > memory["y"] else 0.35
            elif kind == "backlash":
                v = memory["play"] = min(max(memory["play"], v - 0.15), v + 0.15)
            elif kind == "friction":
                v -= 0.2 * np.tanh(20 * memory["y"])
            elif kind == "reset":
                v, kept = v + 1, float(u[1] < 0.5)
            inner = memory["y"] = filters[0](v, rate, kept)
            y = gains[0] * inner
            y += sum(gains[i] * filters[i](u[i]) for i in range(1, len(u)))
            if kind == "mode":
                return (y + 3) * (u[1] < 0.5), inner
            if kind == "between":
                return closing(shape(y)), inner
            return (shape(y) if kind == "after" else y), inner

        return step

    return start


def _tanks(x: np.ndarray, u: float) -> np.ndarray:
    upper, lower = np.sqrt(np.maximum(x + 1, 0))
    return np.array([6 * (max(1 + 0.5 * u, 0) - upper), 3 * (upper - lower)])


def _reactor(x: np.ndarray, u: float) -> np.ndarray:
    """Van de Vusse's reactions, whose product peaks at a middling flow."""
    flow, (a, b) = max(1 + 0.6 * u, 0.05), x + (0.5, 0.2)
    return np.array([flow * (1 - a) - 0.8 * a - 0.4 * a**2, 0.8 * a - (flow + 1) * b])


def _spring(x: np.ndarray, u: float) -> np.ndarray:
    return 3 * np.array([u - 0.6 * x[0] - x[1] - x[1] ** 3, x[0]])


def _exchanger(x: np.ndarray, u: float) -> np.ndarray:
    flow, (wall, outlet) = max(1 + 0.7 * u, 0.05), x + (2 / 3, 1 / 3)
    return 2 * np.array([1 - 2 * wall + outlet, wall - outlet - flow * outlet])


def _equations(rng: Generator, axes: dict, n_inputs: int, tau: float) -> Callable[[], Step]:
    choices = [_tanks, _spring, _exchanger] + [_reactor] * (axes["loop"] == "open")
    rates = choices[rng.integers(len(choices))]
    gains = np.append(1, rng.uniform(0.3, 0.7, n_inputs - 1))
    gains /= np.linalg.norm(gains)
    n_steps = int(np.ceil(12 / tau))
    h = 1 / tau / n_steps

    def start() -> Step:
        x = np.zeros(2)

        def step(u: np.ndarray) -> tuple[float, float]:
            drive = float(gains @ u)
            for _ in range(n_steps):  # the midpoint rule
                x[:] += h * rates(x + h / 2 * rates(x, drive), drive)
            return float(x[1]), float(x[0])

        return step

    return start
