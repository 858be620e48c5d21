"""Transformers from a record to its lagged features."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ._estimation.structure.selection import select_lags
from ._jit import Floats
from ._records.categories import coded_labels
from ._records.clock import Runs
from ._records.endings import find_endings
from ._records.fill import drop_incomplete, moments
from ._records.parsing import read_record
from ._records.record import History, Record
from ._records.schema import Schema
from ._records.structure import LagRequest, learn_schema
from ._records.tables import Table, read_target
from ._sklearn import Trainable, fitting, input_names, one_of, read_columns

STRUCTURE = ("output", "output_lags", "input_lags", "delay", "group", "time")
_GLIMPSE = 10_000  # rows: enough to show the features' sizes
_EXCERPT_ROWS, _EXCERPT_PIECES = 3000, 3  # enough to show where the plant operates


class Reading(NamedTuple):
    """A training record as it was given."""

    table: Table
    record: Record
    Y: Floats | None  # in the record's order
    request: LagRequest
    runs: Runs


class Lagged(Trainable):
    """An estimator that reads records by the data convention."""

    _schema_: Schema
    _excerpt_: Record | None = None  # shows where the plant operated; older files have none

    def _learn(self, X: Any, y: Any, **parameters: Any) -> Reading:
        """Learn the schema, but for the lags that are left on "auto"."""
        table = read_columns(self, X, reset=True)
        Y, y_labels, flat = (None, None, True) if y is None else read_target(y, table)
        self._schema_, record, request, runs = learn_schema(table, Y, y_labels, flat, **parameters)
        return Reading(table, record, None if Y is None else record.arranged(Y), request, runs)

    def _keep_excerpt(self, record: Record) -> None:
        excerpt = record.excerpt(_EXCERPT_ROWS, _EXCERPT_PIECES)
        self._excerpt_ = Record(excerpt.signals.copy(), excerpt.starts)

    @property
    def output_lags_(self) -> dict[Any, list[int]]:
        """The lags of each output, by column label."""
        return self._schema_.lags_by_label(self._schema_.outputs)

    @property
    def input_lags_(self) -> dict[Any, list[int]]:
        """The lags of each input, by column label."""
        return self._schema_.lags_by_label(self._schema_.inputs)

    @property
    def delay_(self) -> dict[Any, int]:
        """The shortest lag of each input, by column label."""
        return {label: lags[0] for label, lags in self.input_lags_.items() if lags}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class _Embedding(TransformerMixin, Lagged):
    fill: str | None
    _parameter_constraints = {"fill": [one_of("estimate"), None]}

    def _structure(self) -> dict[str, Any]:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the record's columns, sampling and lags.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_columns)
            The record, in time order, with the measured output among its columns.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            The target, used only to recognise the output's column.

        Returns
        -------
        self
        """
        self._fit(X, y)
        return self

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Floats:
        """Do `fit` and `transform`, reading the record once."""
        return self._features(self._fit(X, y))

    def transform(self, X: ArrayLike) -> Floats:
        """Return each row's lagged features.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_columns)
            A record with the training record's columns. If its time index directly
            continues the training record, that record's end is its history.

        Returns
        -------
        ndarray of shape (n_samples, n_features_out)
            NaN where a lag reaches a missing sample, or past the start of a run.
        """
        table = read_columns(self, X)
        return self._features(read_record(self._schema_, table, self._endings_, convert=False)[0])

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the features' names, such as ``level[k-2]``."""
        check_is_fitted(self)
        signals = coded_labels(input_names(self, input_features), self._schema_.categories)
        signals = [signals[j] for j in self._schema_.columns]
        return np.array(self._schema_.lags.names(signals), dtype=object)

    @fitting
    def _fit(self, X: Any, y: Any) -> Record:
        with self._reporting():
            return self._learn_lags(X, y)

    def _learn_lags(self, X: Any, y: Any) -> Record:
        _, record, _, request, runs = self._learn(X, y, **self._structure())
        lags = select_lags(self._schema_, record, request, seasons=True).lags
        self._schema_ = self._schema_._replace(lags=lags)
        self._keep_excerpt(record)
        firsts = np.maximum(record.starts, record.stops - max(lags.longest, 2))
        self._endings_ = find_endings(
            record,
            runs,
            lambda run: History(record.signals[firsts[run] : record.stops[run]].copy()),
        )
        # An estimate needs all the rows; the inspection tools need only the features' sizes.
        signals = record.signals if self.fill else record.signals[:_GLIMPSE]
        features = self._schema_.lags.table(signals, record.starts[record.starts < len(signals)])
        features = drop_incomplete(features)
        if self.fill and not len(features):
            raise ValueError("Every row lacks some lag, so there is nothing to estimate from.")
        self._moments_ = moments(features if len(features) else np.zeros((1, features.shape[1])))
        return record

    def _features(self, record: Record) -> Floats:
        features = record.restored(self._schema_.lags.table(record.signals, record.starts))
        return self._moments_.fill(features) if self.fill else features


class LagEmbedding(_Embedding):
    """Lagged copies of every column.

    Parameters
    ----------
    lags : int, sequence of int or dict, default=2
        ``n`` means lags 1 to n, and a sequence gives exact lags. A dict gives either per
        column, and leaves out the columns that it does not name.
    group : str or int, default=None
        The column that names separate experiments. It is not a feature.
    time : "auto", str, int or None, default="auto"
        Where time comes from: a DataFrame's index, this column, or row position alone.
        Lags never cross a hole in time.
    fill : {"estimate"} or None, default=None
        With "estimate", a feature without history gets its conditional mean given the
        rest of its row, for regressors that refuse NaN.

    Examples
    --------
    >>> from skfuzzyrec import LagEmbedding
    >>> LagEmbedding(lags=2).fit_transform([[1], [2], [3]])
    array([[nan, nan],
           [ 1., nan],
           [ 2.,  1.]])
    """

    def __init__(
        self, lags: Any = 2, *, group: Any = None, time: Any = "auto", fill: str | None = None
    ) -> None:
        self.lags = lags
        self.group = group
        self.time = time
        self.fill = fill

    def _structure(self) -> dict[str, Any]:
        return {"input_lags": self.lags, "group": self.group, "time": self.time}


class NARXEmbedding(_Embedding):
    """Past outputs and inputs of a plant, as features for predicting its output.

    Parameters
    ----------
    output : "auto", str, int or list of them, default="auto"
        The columns of X that hold the measured outputs. "auto" finds those equal to `y`
        up to scale and offset; a one-column X is its own output.
    output_lags : int, sequence of int, dict or "auto", default=2
        ``n`` means lags 1 to n, and a sequence gives exact lags. Lag 0 is refused.
    input_lags : int, sequence of int, dict or "auto", default=2
        ``n`` means lags `delay` to ``delay + n - 1`` of every other column, and a sequence
        gives exact lags. A dict gives either per column, and leaves out the columns that
        it does not name.
    delay : int, dict or "auto", default=1
        The inputs' dead time in samples; 0 is direct feed-through.
    group : str or int, default=None
        The column that names separate experiments. It is not a feature.
    time : "auto", str, int or None, default="auto"
        Where time comes from: a DataFrame's index, this column, or row position alone.
        Lags never cross a hole in time.
    fill : {"estimate"} or None, default=None
        With "estimate", a feature without history gets its conditional mean given the
        rest of its row, for regressors that refuse NaN.

    Attributes
    ----------
    output_lags_, input_lags_ : dict
        The lags in use, by column label.
    delay_ : dict
        Each input's shortest lag, by column label.

    Examples
    --------
    >>> import pandas as pd
    >>> from skfuzzyrec import NARXEmbedding
    >>> record = pd.DataFrame({"pump": [0, 1, 1, 0], "level": [2.0, 2.1, 2.6, 3.0]})
    >>> embedding = NARXEmbedding(input_lags=1).set_output(transform="pandas")
    >>> embedding.fit_transform(record, record["level"])
       level[k-1]  level[k-2]  pump[k-1]
    0         NaN         NaN        NaN
    1         2.0         NaN        0.0
    2         2.1         2.0        1.0
    3         2.6         2.1        1.0
    """

    def __init__(
        self,
        *,
        output: Any = "auto",
        output_lags: Any = 2,
        input_lags: Any = 2,
        delay: Any = 1,
        group: Any = None,
        time: Any = "auto",
        fill: str | None = None,
    ) -> None:
        self.output = output
        self.output_lags = output_lags
        self.input_lags = input_lags
        self.delay = delay
        self.group = group
        self.time = time
        self.fill = fill

    def _structure(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in STRUCTURE}
