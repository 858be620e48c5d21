"""Reading a fitted neuro-fuzzy model as rules, and seeing where they fire."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._jit import Floats
from ._model.networks.rules import FLOOR, Rules
from ._records.fill import blocks
from ._view import View, view_of

__all__ = ["RuleBase", "extract_rules", "rule_coverage"]


@dataclass(frozen=True)
class RuleBase:
    """A model's rules, in the user's names and units. ``print`` gives them as text.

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

    def __str__(self) -> str:
        # How far a premise can shift the rules' log strengths against each other.
        sway = (
            12 * self.spreads * self.centers.std(axis=0) / self.spacings**2
            if len(self.centers)
            else self.spreads
        )
        told = np.flatnonzero(sway >= min(0.1, sway.max(initial=0))).tolist()
        lines = []
        if self.n_members > 1:
            lines.append(
                f"Rule base {self.member + 1} of {self.n_members}; the model is their median."
            )
        for i, center in enumerate(self.centers):
            lines.append(f"Rule {i + 1} ({self.shares[i]:.0%} of the data)")
            lines += [
                f"  {'AND' if n else 'IF':>4} {self._premise(j, center[j])}"
                for n, j in enumerate(told)
            ]
            lines += self._conclusions(i)
        lines += [
            f"Where no rule fires ({self.shares[-1]:.0%} of the data)",
            *self._conclusions(-1),
        ]
        if untold := [name for j, name in enumerate(self.premises) if j not in told]:
            lines.append(f"The rules hardly differ in: {', '.join(untold)}")
        return "\n".join(lines)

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
            terms = [
                f" {'-' if c < 0 else '+'} {abs(c):.4g} {name}"
                for c, name in zip(coefs, self.features, strict=True)
                if c
            ]
            lines.append(f"  THEN {output} = {intercept:.4g}{''.join(terms)}")
        return lines


def extract_rules(model: Any, X: ArrayLike | None = None, member: int = 0) -> RuleBase:
    """Return a fitted neuro-fuzzy model's rules, the most used first.

    Parameters
    ----------
    model : estimator
        A fitted `SVRNeuroFuzzyRegressor`: bare, in a Pipeline or in a `NARXRegressor`.
    X : array-like or DataFrame, default=None
        The data to measure the rules' shares on; the training data if None.
    member : int, default=0
        Which rule base, of a model that is the median of several.

    Returns
    -------
    RuleBase

    Examples
    --------
    >>> import pandas as pd
    >>> from skfuzzyrec import NARXRegressor, SVRNeuroFuzzyRegressor
    >>> from skfuzzyrec.datasets import make_chan
    >>> from skfuzzyrec.inspection import extract_rules
    >>> record = pd.DataFrame({"level": make_chan(random_state=0).y})
    >>> plant = NARXRegressor(SVRNeuroFuzzyRegressor(max_rules=5)).fit(record)
    >>> print(extract_rules(plant))  # doctest: +ELLIPSIS
    Rule 1 (...% of the data)
        IF level[k-1] is about ...
      THEN level = ...
    """
    view = view_of(model)
    net, part = _rules_of(view, member), view.parts[member]
    path, offsets = net.blocks().linear, net.blocks().weights
    local = (
        np.concatenate([np.moveaxis(offsets, 2, 0) + path, path[None]]) * net.frame.y_scale[:, None]
    )
    coefs = local[:, :, 1:] @ net.frame.mixing[:, : net.n_linear].T
    intercepts = net.frame.y_center + local[:, :, 0] - coefs @ net.frame.center
    if X is not None:
        shares = net.mean_shares(view.rows(X, member))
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
        net, rows = _rules_of(view, member), view.rows(X, member)
        strongest = [
            net.strengths(rows[part]).max(axis=1, initial=0) for part in blocks(*rows.shape)
        ]
        coverage.append(np.concatenate(strongest))
    return np.median(coverage, axis=0)


def _rules_of(view: View, member: int) -> Rules:
    if not 0 <= member < len(view.parts):
        raise ValueError(f"The model has {len(view.parts)} member(s); got member={member}.")
    net = view.parts[member].net
    if not isinstance(net, Rules):
        raise TypeError(
            "Rules come from an SVRNeuroFuzzyRegressor with nothing but embeddings and scalers "
            f"before it; this model ends in {type(view.regressor).__name__}."
        )
    return net
