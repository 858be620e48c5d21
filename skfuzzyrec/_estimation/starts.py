"""Step 3: untrained networks that equal the linear model, with their priors."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats, Ints
from .._model.networks.perceptron import Perceptron
from .._model.networks.rules import Rules
from .linear import Linear
from .objective import Prior
from .solver import check_size

# The sharpness of broad units with large weights: nearly polynomial, so they extrapolate.
GENTLE = 0.3
_GENTLE_WEIGHTS = 300  # such a neuron's bend is tiny, so its weight has to be large
_GENTLE_PENALTY = 30  # and this keeps it broad
_FIRST_WEIGHTS, _FIRST_OUTPUT = 0.7, 0.1  # of their spreads, so a new network is nearly linear
_WIDEST = 6  # times the root of the feature count: a broader rule fires alike everywhere
RULES_REMEDY = "Use fewer rules, features or outputs, or constant consequents."


class Shape(NamedTuple):
    """The choices that make one nonlinear network differ from another."""

    n_units: int
    whitening: float
    alpha: float
    sharpness: float  # how quickly the units bend, against the usual


class Start(NamedTuple):
    """An untrained network, and how to train it."""

    net: Any  # either kind of network
    prior: Prior
    n_free: int
    alpha: float
    note: Any = None  # whatever its family needs in order to describe it
    # Ways to group the weights, for a penalty that adapts to each group. Group 0 keeps its penalty.
    groups: tuple[Ints, ...] = ()


# A family's way of starting a network; it overrides whatever the user's settings fix.
Propose = Callable[[Shape, np.random.RandomState], Start]


def blank_prior(size: int) -> Prior:
    """Return the prior that shrinks every parameter towards zero."""
    return Prior(np.zeros(size), np.ones(size), np.ones(size), np.full(size, -np.inf))


def start_rules(
    linear: Linear,
    premises: Floats,
    centers: Floats,
    spacing: Floats,
    sloped: bool = True,
    whitening: float = 0.0,
) -> tuple[Rules, Prior]:
    """Return a rule base with a rule at each row of `centers`, which are in the user's units.

    `premises` maps centred features to standardised premise variables, and `spacing` is
    in those variables. Without `sloped` the consequents are constants.
    """
    n_linear = len(linear.power) if sloped else 0
    if not sloped:  # the rules then carry the whole output, not just the linear model's residual
        linear = linear.rescaled(linear.frame.y_center, linear.y_std)
    frame = linear.frame._replace(mixing=np.hstack([linear.frame.mixing[:, :n_linear], premises]))
    size = (len(frame.y_scale) * (n_linear + 1) + len(spacing)) * (len(centers) + 1)
    check_size(size - len(spacing) * len(centers), RULES_REMEDY)
    prior = blank_prior(size)
    net = Rules(frame, prior.mean, n_linear, len(centers))
    blocks, spread = net.blocks(), net.blocks(prior.spread)
    blocks.linear[:] = linear.theta[:, : n_linear + 1]
    blocks.sharpness[:] = 1 / spacing
    blocks.centers[:] = ((centers - frame.center) @ premises).T

    spread.weights[:, 1:] = linear.spreads(whitening)[:n_linear, None]
    spread.sharpness[:] = 0.5 * blocks.sharpness
    net.blocks(prior.shrunk).linear[:] = 0
    net.blocks(prior.lowest).sharpness[:] = np.minimum(
        blocks.sharpness, 1 / (_WIDEST * np.sqrt(len(spacing)))
    )
    return net._replace(theta=prior.mean.copy()), prior


def linear_start(linear: Linear, kind: type = Rules) -> Start:
    """Return the linear model as a network without units, to be trained without a penalty.

    Either kind does the same, but each takes seconds to compile.
    """
    (n_outputs, n_terms), theta = linear.theta.shape, linear.theta.ravel()
    net: Any = Rules(linear.frame, theta, n_terms - 1, 0)
    if kind is Perceptron:
        sizes = np.array([n_terms - 1, 0, n_outputs])
        net = Perceptron(linear.frame, theta, n_terms - 1, sizes, np.ones(n_outputs), 1.0, False)
    prior = blank_prior(len(theta))
    prior.mean[:], prior.shrunk[:] = net.theta, 0
    return Start(net, prior, len(net.theta), 0.0)


def start_perceptron(
    linear: Linear,
    hidden: Sequence[int],
    rng: np.random.RandomState,
    amplitude: float = 1.0,
    skip: bool = True,
    squashed: bool = False,
    whitening: float = 0.0,
) -> tuple[Perceptron, Prior]:
    """Return a perceptron with random hidden weights and unit slopes."""
    sizes = np.array([len(linear.power), *hidden, len(linear.y_std)])
    n_linear = int(sizes[0]) if skip else 0
    prior = blank_prior(count_weights(sizes, n_linear))
    slopes = np.ones(sizes[1:].sum())
    net = Perceptron(linear.frame, prior.mean, n_linear, sizes, slopes, amplitude, squashed)
    net.blocks().linear[:] = linear.theta[:, : n_linear + 1]
    net.blocks(prior.shrunk).linear[:] = 0
    for depth, layer in enumerate(net.blocks(prior.spread).hidden):
        layer[1:] = 1 / np.sqrt(len(layer) - 1) if depth else linear.spreads(whitening)[:, None]
        layer /= amplitude
    noise = rng.standard_normal(len(prior.mean)) * prior.shrunk * prior.spread
    net.blocks(noise).weights[:] *= _FIRST_OUTPUT / np.sqrt(sizes[-2])
    return net._replace(theta=prior.mean + _FIRST_WEIGHTS * noise), prior


def sharpen(net: Perceptron, prior: Prior, sharpness: float) -> None:
    """Make a new perceptron's neurons bend more or less quickly, in place."""
    net.blocks().hidden[0][1:] *= sharpness
    net.blocks(prior.spread).hidden[0][1:] *= sharpness
    if sharpness <= GENTLE:
        net.blocks(prior.spread).weights[:] *= _GENTLE_WEIGHTS
        net.blocks(prior.shrunk).weights[:] *= _GENTLE_PENALTY
        for layer in net.blocks(prior.shrunk).hidden:
            layer *= _GENTLE_PENALTY
    elif sharpness < 1:  # a neuron's first bend grows with the cube of that
        net.blocks(prior.spread).weights[:] /= sharpness**3


def weight_groups(net: Perceptron | Rules) -> tuple[Ints, Ints]:
    """Return the groups of a network's nonlinear weights: by their rows, and by their columns."""
    groups, n_groups = np.zeros((2, len(net.theta))), 1
    for axis, own in enumerate(groups):
        blocks: Any = net.blocks(own)
        matrices = [blocks.weights]
        matrices += [layer[1:] for layer in blocks.hidden] if isinstance(net, Perceptron) else []
        for matrix in matrices:
            matrix[:] = n_groups + np.indices(matrix.shape)[axis]
            n_groups += matrix.shape[axis]
    return groups[0].astype(np.int64), groups[1].astype(np.int64)


def count_weights(sizes: Sequence[int] | np.ndarray, n_linear: int) -> int:
    """Return the length of a perceptron's theta."""
    hidden = sum((int(a) + 1) * int(b) for a, b in zip(sizes[:-2], sizes[1:-1], strict=True))
    return hidden + int(sizes[-1]) * (n_linear + 1 + int(sizes[-2]))
