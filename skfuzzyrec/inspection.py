"""Reading a fitted model: as rules, and as operating regimes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._jit import Floats
from ._model.networks.rules import FLOOR, Rules
from ._model.networks.warped import Warped
from ._model.noise import Noise
from ._model.predictor import Predictor, Wiring
from ._plant_rules import PlantRules, Rule, plant_rules
from ._process_model import ProcessModel
from ._records.fill import blocks
from ._records.schema import Schema
from ._regimes import Regimes, operating_regimes
from ._view import Part, View, view_of

__all__ = [
    "PlantRules",
    "ProcessModel",
    "Regimes",
    "Rule",
    "RuleBase",
    "extract_rules",
    "operating_regimes",
    "rule_coverage",
]

_MOST_CONDITIONS = 3  # of a printed rule: those that most tell the rules apart
_SLIGHT_SWAY = 0.1  # in log strength: a premise that shifts the rules less is no condition
_RARE, _FEWEST_SHOWN = 0.02, 10  # after so many rules, those with less share are left to the table


@dataclass(frozen=True)
class RuleBase:
    """A neuro-fuzzy network's own rules, in the user's names and units. ``print`` gives them.

    Rule i fires with the strength ``bspline_kernel(X @ weights, centers, spacings)[:, i]``.
    The prediction blends the rules' conclusions by strength. Where the strengths sum to
    less than `floor`, the default rule, which is the last, makes up the difference.

    Attributes
    ----------
    features, premises, outputs : list of str
        The names. A premise variable is a feature, or the difference of two output lags.
    weights : ndarray of shape (n_features, n_premises)
        How the premise variables are made from the features.
    centers : ndarray of shape (n_rules, n_premises)
        Where each rule fires most.
    spacings : ndarray of shape (n_premises,)
        The knot spacings: a membership is 1/4 at one spacing from its centre, and 0 at two.
    intercepts : ndarray of shape (n_rules + 1, n_outputs)
        The conclusions' constant terms.
    coefs : ndarray of shape (n_rules + 1, n_outputs, n_features)
        The conclusions' slopes.
    shares : ndarray of shape (n_rules + 1,)
        Each rule's average part in the predictions.
    means, spreads : ndarray of shape (n_premises,)
        The premise variables' means and standard deviations in training.
    floor : float
        The total strength below which the default rule comes in.
    member, n_members : int
        Which rule base this is, of those whose median is the model.
    notes : tuple of str
        What acts on the rules' result, in words: the noise model and any bounds.

    Examples
    --------
    >>> from skfuzzyrec import SVRNeuroFuzzyRegressor
    >>> from skfuzzyrec.inspection import extract_rules
    >>> X = [[k / 10] for k in range(-20, 21)]
    >>> model = SVRNeuroFuzzyRegressor(max_rules=2).fit(X, [abs(x) for x, in X])
    >>> extract_rules(model).to_frame().index.tolist()
    [1, 2, 'else']
    """

    features: list[str]
    premises: list[str]
    outputs: list[str]
    weights: Floats
    centers: Floats
    spacings: Floats
    intercepts: Floats
    coefs: Floats
    shares: Floats
    means: Floats
    spreads: Floats
    floor: float = FLOOR
    member: int = 0
    n_members: int = 1
    notes: tuple[str, ...] = ()

    def to_frame(self) -> Any:
        """Return a pandas table with a row for each rule.

        Its two column levels are the part ("share", "if", "spacing", or "then" with an
        output's name) and the variable.
        """
        import pandas as pd

        columns: dict[tuple[str, str], Any] = {("share", ""): self.shares}
        for part, values in ("if", self.centers), ("spacing", 0 * self.centers + self.spacings):
            columns |= {
                (part, name): [*own, np.nan]
                for name, own in zip(self.premises, values.T, strict=True)
            }
        for o, output in enumerate(self.outputs):
            columns[f"then {output}", "1"] = self.intercepts[:, o]
            columns |= {
                (f"then {output}", name): self.coefs[:, o, j]
                for j, name in enumerate(self.features)
            }
        return pd.DataFrame(
            columns, index=pd.Index([*range(1, len(self.centers) + 1), "else"], name="rule")
        )

    @property
    def telling(self) -> list[int]:
        """The positions of the few premises that most tell the rules apart."""
        sway = self.spreads  # how far a premise can shift the rules' log strengths
        if len(self.centers):
            sway = 12 * self.spreads * self.centers.std(axis=0) / self.spacings**2
        most = np.argsort(-sway, kind="stable")[:_MOST_CONDITIONS]
        return sorted(most[sway[most] >= min(_SLIGHT_SWAY, sway.max(initial=0))].tolist())

    def __str__(self) -> str:
        told, rare = self.telling, self.shares[:-1] < _RARE
        rare[:_FEWEST_SHOWN] = False
        lines = []
        if self.n_members > 1:
            lines.append(
                f"Rule base {self.member + 1} of {self.n_members}; the model is their median."
            )
        for i, center in enumerate(self.centers[~rare]):
            lines.append(f"Rule {i + 1} ({self.shares[i]:.0%} of the data)")
            lines += [
                f"  {'AND' if n else 'IF':>4} {self._premise(j, center[j])}"
                for n, j in enumerate(told)
            ]
            lines += self._conclusions(i)
        if rare.any():
            share = self.shares[:-1][rare].sum()
            lines.append(f"{rare.sum()} more rule(s) ({share:.0%} of the data) are in to_frame().")
        lines += [
            f"Where no rule fires ({self.shares[-1]:.0%} of the data)",
            *self._conclusions(-1),
        ]
        if untold := [name for j, name in enumerate(self.premises) if j not in told]:
            lines.append(f"The rules differ less in: {', '.join(untold)}")
        return "\n".join([*lines, *self.notes])

    def _premise(self, j: int, center: float) -> str:
        height = (center - self.means[j]) / self.spreads[j]
        word = ("very low", "low", "medium", "high", "very high")[
            np.searchsorted([-1.5, -0.5, 0.5, 1.5], height)
        ]
        digits = 1 - int(np.floor(np.log10(self.spreads[j])))
        return f"{self.premises[j]} is about {round(center, digits) + 0.0:.12g} ({word})"

    def _conclusions(self, i: int) -> list[str]:
        lines = []
        for output, intercept, coefs in zip(
            self.outputs, self.intercepts[i], self.coefs[i], strict=True
        ):
            lines.append(f"  THEN {output} = {intercept:.4g}{_terms(coefs, self.features)}")
        return lines


def extract_rules(model: Any, X: ArrayLike | None = None, member: int | None = None) -> Any:
    """Return a fitted model as rules.

    Any dynamic model with inputs gives at most seven rules for each output. Their premises are
    measured inputs, and their conclusions low-order models with gains, time constants and dead
    times. A bare regressor or a time series gives its neuro-fuzzy network's own rules.

    Parameters
    ----------
    model : estimator
        A fitted `NARXRegressor`, Pipeline or `SVRNeuroFuzzyRegressor`.
    X : array-like or DataFrame, default=None
        The data that shows where the model operates; the training data if None.
    member : int, default=None
        Asks for a neuro-fuzzy network's own rules, which are in its lags and hidden states: those
        of this network, counted from zero.

    Returns
    -------
    PlantRules or RuleBase
        The second for a network's own rules, the most used first. A model from a file that holds
        no training rows also gives those, unless `X` is passed.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from scipy.signal import lfilter
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.inspection import extract_rules
    >>> X = pd.DataFrame({"fuel": np.random.default_rng(0).integers(0, 3, 100)})
    >>> X["heat"] = lfilter([0, 0, 0, 1], [1, -0.5], X.fuel)
    >>> print(extract_rules(NARXRegressor().fit(X, X.heat)))  # doctest: +NORMALIZE_WHITESPACE
    Rule 1 for heat (100% of the data)
      THEN heat settles near 2
           fuel from 1: gain 2 heat per fuel, time constant 1.44 samples, dead time 2 samples
    Running free, the rules miss the model's heat by 0% of its standard deviation.
    """
    view = view_of(model)
    if member is not None or view.model is None or not _runs_on_inputs(view.model.schema):
        return _own_rules(view, X, member or 0)
    if record := view.excerpt if X is None else view.read(X)[1]:
        return plant_rules(view.model, record)
    if isinstance(view.parts[0].net, Rules):
        return _own_rules(view, X, 0)
    raise ValueError("This model's file holds no training rows. Pass a record of the plant as X.")


def _runs_on_inputs(schema: Schema) -> bool:
    return len(schema.used_inputs) > 0 and schema.units is not None and not schema.copies


def _own_rules(view: View, X: ArrayLike | None, member: int) -> RuleBase:
    part = _rules_of(view, member)
    net = part.net
    intercepts, coefs = net.conclusions()
    if X is not None:
        shares = net.mean_shares(_rows(view, X, member))
    else:
        shares = view.dynamic().members[member].shares if member else view.regressor._shares_
    order = np.append(np.argsort(-shares, kind="stable"), net.n_rules)

    weights, centers, spacings = net.premises()
    varied = np.isfinite(spacings)
    weights, (mean, covariance) = weights[:, varied], part.moments or (0, 0)
    names = [
        " - ".join(part.features[j] for j in np.argsort(-own)[[0, -1]][: np.count_nonzero(own)])
        for own in weights.T
    ]
    return RuleBase(
        part.features,
        names,
        part.outputs,
        weights,
        centers[order[:-1]][:, varied],
        spacings[varied],
        intercepts[order],
        coefs[order],
        np.append(shares, max(1 - shares.sum(), 0))[order],
        mean @ weights,
        np.sqrt(np.diag(weights.T @ covariance @ weights)),
        member=member,
        n_members=len(view.parts),
        notes=_notes(view, member),
    )


def rule_coverage(model: Any, X: ArrayLike) -> Floats:
    """Return how well the rules cover each row, to flag extrapolation.

    Parameters
    ----------
    model : estimator
        A fitted `SVRNeuroFuzzyRegressor`: bare, in a Pipeline or in a `NARXRegressor`.
    X : array-like or DataFrame
        What the model's `predict` takes.

    Returns
    -------
    ndarray of shape (n_samples,)
        The strongest rule's firing strength: 1 at a rule's centre, and 0 where no rule fires
        and the global linear model answers. Compare it with its values in training.

    Examples
    --------
    >>> import numpy as np
    >>> from skfuzzyrec import SVRNeuroFuzzyRegressor
    >>> from skfuzzyrec.inspection import rule_coverage
    >>> X = np.linspace(0, 1, 50)[:, None]
    >>> model = SVRNeuroFuzzyRegressor().fit(X, np.sin(6 * X[:, 0]))
    >>> rule_coverage(model, [[0.5], [5.0]]).round()
    array([1., 0.])
    """
    view = view_of(model)
    coverage = []
    for member in range(len(view.parts)):
        net, rows = _rules_of(view, member).net, _rows(view, X, member)
        strongest = [
            net.strengths(rows[part]).max(axis=1, initial=0) for part in blocks(*rows.shape)
        ]
        coverage.append(np.concatenate(strongest))
    return np.median(coverage, axis=0)


def _rules_of(view: View, member: int) -> Part:
    """Return a rule base with the names and moments of its features, which may be warped."""
    if not 0 <= member < len(view.parts):
        raise ValueError(f"The model has {len(view.parts)} member(s); got member={member}.")
    part = view.parts[member]
    if isinstance(warped := part.net, Warped):
        part = Part(warped.net, warped.warp.names(part.features), part.outputs, warped.moments)
    if not isinstance(part.net, Rules):
        raise TypeError(
            "A network's own rules come from an SVRNeuroFuzzyRegressor with nothing but embeddings "
            f"and scalers before it; this model ends in {type(view.regressor).__name__}."
        )
    return part


def _rows(view: View, X: ArrayLike, member: int) -> Floats:
    net, rows = view.parts[member].net, view.rows(X, member)
    return net.features(rows) if isinstance(net, Warped) else rows


def _terms(coefs: Any, names: list[str]) -> str:
    pairs = zip(coefs, names, strict=True)
    return "".join(f" {'-' if c < 0 else '+'} {abs(c):.4g} {name}" for c, name in pairs if c)


def _notes(view: View, member: int) -> tuple[str, ...]:
    """Return the noise model and the bounds in words."""
    if view.model is None:
        predictor = Predictor.of(None, Wiring.of(0), len(view.outputs), view.regressor._noise_)
    else:
        predictor = view.model.members[member].predictor
    noise, disturbance, lines = predictor.noise, predictor.disturbance, []
    for o, output in enumerate(view.outputs):
        gains = np.append(_noise_gains(noise, o), 0)
        gains[0] += disturbance.moving_average[o]
        terms = _terms(disturbance.autoregressive[o], [f"v[k-{lag}]" for lag in disturbance.lags])
        if terms := terms + _terms(gains, [f"e[k-{j + 1}]" for j in range(len(gains))]):
            small = ", for small errors" * bool(noise.order)
            lines.append(f"The noise model adds to {output}{small}:{terms.removeprefix(' +')}")
    if lines:
        residual = "v is a measurement less the rules' result, and " * bool(len(disturbance.lags))
        lines.append(f"  where {residual}e is a measurement less its whole prediction.")
    for output, (low, high) in zip(view.outputs, predictor.limits, strict=False):
        lines += [f"{output} is held between {low:g} and {high:g}."] * bool(
            np.isfinite([low, high]).any()
        )
    return tuple(lines)


def _noise_gains(noise: Noise, output: int) -> list[float]:
    """Return g's slope in each past error, at zero."""
    zero = np.zeros((1, noise.order))
    return [noise.design(output, zero, j)[0] @ noise.theta[output] for j in range(noise.order)]
