"""A neuron's nonlinearity, ``1 - a + a * tanh(a * x)``, and its derivative."""

from ..._jit import inlined
from ..._lanes import Lanes, at_least, at_most


@inlined
def _tanh(x: Lanes) -> Lanes:
    """Return tanh to rounding error: a Pade approximant at x / 4, doubled twice."""
    x = at_most(at_least(x, -20.0), 20.0) * 0.25
    s = x * x
    p = x * (34459425.0 + s * (4729725.0 + s * (135135.0 + s * (990.0 + s))))
    q = 34459425.0 + s * (16216200.0 + s * (945945.0 + s * (13860.0 + s * 45.0)))
    p, q = 2.0 * p * q, p * p + q * q
    return 2.0 * p * q / (p * p + q * q)


@inlined
def activate(a: float, x: Lanes) -> Lanes:
    """Return the output of a neuron of amplitude a."""
    return (1.0 - a) + a * _tanh(a * x)


@inlined
def steepness(a: float, activity: Lanes) -> Lanes:
    """Return the derivative of `activate`, given its value."""
    return (1.0 - activity) * (activity + (2.0 * a - 1.0))
