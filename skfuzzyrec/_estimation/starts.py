"""Step 3: untrained networks that equal the linear model, with their priors."""

from collections.abc import Sequence

import numpy as np

from .._jit import Floats
from .._model.networks.perceptron import Perceptron
from .._model.networks.rules import Rules
from .linear import Linear
from .objective import Prior
from .solver import check_size


def _blank_prior(size: int) -> Prior:
    return Prior(np.zeros(size), np.ones(size), np.ones(size), np.full(size, -np.inf))


def start_rules(
    linear: Linear,
    premises: Floats,
    centers: Floats,
    spacing: Floats,
    sloped: bool = True,
    whitening: float | Floats = 0.0,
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
    check_size(
        size - len(spacing) * len(centers), "Use fewer rules or features, or constant consequents."
    )
    prior = _blank_prior(size)
    net = Rules(frame, prior.mean, n_linear, len(centers))
    blocks, spread = net.blocks(), net.blocks(prior.spread)
    blocks.linear[:] = linear.theta[:, : n_linear + 1]
    blocks.sharpness[:] = 1 / spacing
    blocks.centers[:] = ((centers - frame.center) @ premises).T

    spread.weights[:, 1:] = linear.spreads(whitening)[:n_linear, None]
    spread.sharpness[:] = 0.5 * blocks.sharpness
    net.blocks(prior.shrunk).linear[:] = 0
    net.blocks(prior.lowest).sharpness[:] = np.minimum(
        blocks.sharpness, 1 / (6 * np.sqrt(len(spacing)))
    )
    return net._replace(theta=prior.mean.copy()), prior


def linear_network(linear: Linear) -> Rules:
    """Return the linear model as a network: a rule base without rules."""
    return Rules(linear.frame, linear.theta.ravel(), len(linear.power), 0)


def start_perceptron(
    linear: Linear,
    hidden: Sequence[int],
    rng: np.random.RandomState,
    amplitude: float = 1.0,
    skip: bool = True,
    squashed: bool = False,
    whitening: float | Floats = 0.0,
) -> tuple[Perceptron, Prior]:
    """Return a perceptron with random hidden weights and unit slopes."""
    sizes = np.array([len(linear.power), *hidden, len(linear.y_std)])
    n_linear = int(sizes[0]) if skip else 0
    prior = _blank_prior(count_weights(sizes, n_linear))
    slopes = np.ones(sizes[1:].sum())
    net = Perceptron(linear.frame, prior.mean, n_linear, sizes, slopes, amplitude, squashed)
    net.blocks().linear[:] = linear.theta[:, : n_linear + 1]
    net.blocks(prior.shrunk).linear[:] = 0
    for depth, layer in enumerate(net.blocks(prior.spread).hidden):
        layer[1:] = 1 / np.sqrt(len(layer) - 1) if depth else linear.spreads(whitening)[:, None]
        layer /= amplitude
    noise = rng.standard_normal(len(prior.mean)) * prior.shrunk * prior.spread
    net.blocks(noise).weights[:] *= 0.1 / np.sqrt(sizes[-2])
    return net._replace(theta=prior.mean + 0.7 * noise), prior


def soften(net: Perceptron, prior: Prior) -> None:
    """Move a new perceptron, in place, to where its neurons bend only a little."""
    net.blocks().hidden[0][1:] *= 0.3
    net.blocks(prior.spread).hidden[0][1:] *= 0.3
    net.blocks(prior.spread).weights[:] *= 300
    prior.shrunk[:] *= 30


def count_weights(sizes: Sequence[int] | np.ndarray, n_linear: int) -> int:
    """Return the length of a perceptron's theta."""
    hidden = sum((int(a) + 1) * int(b) for a, b in zip(sizes[:-2], sizes[1:-1], strict=True))
    return hidden + int(sizes[-1]) * (n_linear + 1 + int(sizes[-2]))
