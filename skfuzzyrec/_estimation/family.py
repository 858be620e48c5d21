"""What estimation needs to know of a kind of network and of the user's settings for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._jit import Floats
from .._model.networks.protocol import Network
from .._model.noise import Noise
from .._records.fill import Moments, moments
from .._records.lags import Feedback
from .adam import Schedule
from .likeness import Likeness
from .linear import Linear
from .one_step.noise_order import NoiseShape
from .one_step.samples import Progress, Samples
from .starts import Propose, Shape, Start


class Fit(NamedTuple):
    """A trained network, and what its estimator shows of it."""

    net: Network
    noise: Noise
    moments: Moments
    attributes: dict[str, Any]

    def restated(self, net: Any, samples: Samples) -> Fit:
        """Return the fit with its network in terms of these samples' features."""
        centers = {"centers_": net.centers()} if "centers_" in self.attributes else {}
        return Fit(net, self.noise, moments(samples.X, samples.weight), self.attributes | centers)


class Family(Protocol):
    """A kind of network, with the settings that the user has fixed."""

    @property
    def kind(self) -> type:
        """The networks' class."""

    @property
    def alpha(self) -> float | None:
        """The penalty; None if it is to be chosen."""

    @property
    def noise_shape(self) -> NoiseShape:
        """The noise network that is asked for."""

    @property
    def has_noise_network(self) -> bool:
        """Whether that is one of its own settings."""

    @property
    def is_sized(self) -> bool:
        """Whether the user has fixed the network's size, so that the model is to be one network."""

    @property
    def stateless(self) -> str | None:
        """The setting that rules out hidden states, if one does."""

    @property
    def searched(self) -> Family:
        """The family that a search with hidden states trains, before the winners are `adopted`."""

    def adopted(self, trained: Start, samples: Samples, likeness: Callable[[], Likeness]) -> Start:
        """Return a trained network in the form that the user gets."""

    def check_size(self, n_features: int, n_outputs: int) -> None:
        """Refuse a one-step fit that is sure to be too large."""

    def changed(self, **settings: Any) -> Family:
        """Return the family with another `alpha` or `noise_shape`."""

    def fit_one_step(self, samples: Samples, progress: Progress, chained: bool) -> Fit:
        """Train by the paper's procedure; `chained` vouches that the rows are in time order."""

    def proposer(self, samples: Samples, linear: Linear, feedback: Feedback) -> Propose:
        """Return a way to start networks for a longer horizon, or refuse with the reason."""

    def linear_as_own(self, net: Any, samples: Samples, rng: np.random.RandomState) -> Start:
        """Return a network of this kind that equals a linear one."""

    def describe(self, trained: Start, losses: list[float], samples: Samples) -> dict[str, Any]:
        """Return the fitted attributes of a network that came from `proposer`."""


# Gives a large network's fitted attributes once it is trained, from its losses.
Describe = Callable[[list[float]], dict[str, Any]]


class TableFamily(Family, Protocol):
    """What a bare regressor's fit needs besides."""

    @property
    def is_shaped(self) -> bool:
        """Whether any setting says what the network is, or how it is trained."""

    def shuffler(self) -> np.random.RandomState:
        """Return the random state for a large network."""

    def enlarged(
        self, samples: Samples, linear: Linear, rng: np.random.RandomState
    ) -> tuple[Schedule, Describe]:
        """Return a large untrained network."""


class Scaling(NamedTuple):
    """The map ``gain * features + offset``."""

    gain: Floats
    offset: Floats

    @property
    def inverse(self) -> Scaling:
        """The map back."""
        return Scaling(1 / self.gain, -self.offset / self.gain)

    def apply(self, X: Floats) -> Floats:
        """Return the scaled rows."""
        return X * self.gain + self.offset

    def fold_fit(self, fit: Fit) -> Fit:
        """Return the fit that does what this map and then `fit` do."""
        return fit._replace(net=fit.net.behind(*self), moments=fit.moments.behind(*self))


@dataclass(frozen=True)
class ScaledFamily:
    """A family behind scalers: it sees scaled features, and its networks take the raw ones."""

    family: Family
    learn_scaling: Callable[[Floats], Scaling]

    def __getattr__(self, name: str) -> Any:
        """Leave to the family whatever does not depend on scaling."""
        return getattr(self.family, name)

    @property
    def searched(self) -> ScaledFamily:
        """The family whose networks a search trains."""
        return replace(self, family=self.family.searched)

    def changed(self, **settings: Any) -> ScaledFamily:
        """Return the family with other settings."""
        return replace(self, family=self.family.changed(**settings))

    def fit_one_step(self, samples: Samples, progress: Progress, chained: bool) -> Fit:
        """Train by the paper's procedure."""
        scaling, samples = self._scaled(samples)
        return scaling.fold_fit(self.family.fit_one_step(samples, progress, chained))

    def proposer(self, samples: Samples, linear: Linear, feedback: Feedback) -> Propose:
        """Return a way to start networks for a longer horizon."""
        scaling, samples = self._scaled(samples)
        linear = linear.behind(*scaling.inverse)
        propose = self.family.proposer(samples, linear, feedback)

        def folded(shape: Shape, rng: np.random.RandomState) -> Start:
            start = propose(shape, rng)
            return start._replace(net=start.net.behind(*scaling))

        return folded

    def describe(self, trained: Start, losses: list[float], samples: Samples) -> dict[str, Any]:
        """Return the fitted attributes, in the scaled units."""
        scaling, samples = self._scaled(samples)
        scaled = trained._replace(net=trained.net.behind(*scaling.inverse))
        return self.family.describe(scaled, losses, samples)

    def _scaled(self, samples: Samples) -> tuple[Scaling, Samples]:
        scaling = self.learn_scaling(samples.X)
        return scaling, samples._replace(X=scaling.apply(samples.X))
