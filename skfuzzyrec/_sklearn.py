"""The estimators' scikit-learn plumbing, and all use of its private or experimental parts."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, NamedTuple, cast

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from ._records.tables import Table

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks

    _ = CallbackSupportMixin._init_callback_context
except Exception:  # it is experimental, so a later scikit-learn may change it
    CallbackSupportMixin, with_callbacks = type("NoCallbacks", (), {}), lambda method: method

AUTO = StrOptions({"auto"})
REGRESSOR = HasMethods(["fit", "predict"])
POSITIVE = Interval(Real, 0, None, closed="neither")
NON_NEGATIVE = Interval(Real, 0, None, closed="left")
FRACTION = Interval(Real, 0, 1, closed="neither")
OUTPUT_CONFIG = "_sklearn_output_config"  # where `set_output` keeps its choice
input_names = _check_feature_names_in


def one_of(*options: str) -> Any:
    """Return the constraint that a parameter is one of these strings."""
    return StrOptions(set(options))


def count_from(lowest: int) -> Any:
    """Return the constraint that a parameter is an integer of at least this size."""
    return Interval(Integral, lowest, None, closed="left")


def given(value: Any) -> Any:
    """Return a parameter's value, or None if it is "auto"."""
    return None if isinstance(value, str) else value


def learnt(estimator: Any) -> dict[str, Any]:
    """Return the attributes that a fit has set."""
    return {k: v for k, v in vars(estimator).items() if k.endswith("_") and not k.endswith("__")}


def read_columns(estimator: Any, X: Any, reset: bool = False) -> Table:
    """Return X as a table, and note its columns or check them against those of the fit."""
    if not reset and not hasattr(estimator, "n_features_in_"):
        check_is_fitted(estimator)
    table, names = Table(X), getattr(estimator, "feature_names_in_", None)
    usual = (
        table.library is None if names is None else table.library and table.labels == names.tolist()
    )
    if reset or not usual or table.n_columns != estimator.n_features_in_:
        validate_data(
            estimator, X if table.library else table.data, reset=reset, skip_check_array=True
        )
    return table


def fitting[Method: Callable[..., Any]](fit: Method) -> Method:
    """Make a fit validate its parameters, start afresh, and either finish or change nothing."""

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not get_config()["skip_parameter_validation"]:
            self._validate_params()
        before = learnt(self)
        for name in before:
            delattr(self, name)
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            for name in learnt(self):
                delattr(self, name)
            vars(self).update(before)
            raise

    return cast(Method, with_callbacks(guarded))


class Trainable(CallbackSupportMixin, BaseEstimator):
    """An estimator whose fit reports to any callbacks."""

    @contextmanager
    def _reporting(self, X: Any = None, y: Any = None, snapshot: Any = None) -> Iterator[Report]:
        """Yield the report of a fit, which must be complete when the block ends."""
        root = None
        if hasattr(self, "_skl_callbacks") or hasattr(self, "_parent_callback_ctx"):
            root = self._init_callback_context(max_subtasks=None)
            root.call_on_fit_task_begin(estimator=self, X=X, y=y)
        report = Report(self, root, {"X": X, "y": y}, snapshot)
        yield report
        if root is not None:
            root.call_on_fit_task_end(estimator=self, reconstruction_attributes={}, **report.data)


class Report(NamedTuple):
    """A fit's account to its callbacks."""

    estimator: Any
    root: Any  # None if nothing listens
    data: dict[str, Any]
    # Gives the fitted attributes that go with a loop's item, or None if it cannot predict yet.
    snapshot: Callable[[Any], dict[str, Any] | None] | None

    def progress[Item](self, items: Iterable[Item], name: str, most: int) -> Iterator[Item]:
        """Report each item of a loop, and end it if a callback asks for that."""
        if self.root is None:
            yield from items
            return
        own = {"estimator": self.estimator}
        stage = self.root.subcontext(name, max_subtasks=most).call_on_fit_task_begin(**own)
        try:
            for item in items:
                task = stage.subcontext().call_on_fit_task_begin(**own)
                try:
                    yield item
                finally:
                    fitted = self.snapshot and functools.partial(self.snapshot, item)
                    stop = task.call_on_fit_task_end(
                        reconstruction_attributes=fitted, **own, **self.data
                    )
                if stop:
                    break
        finally:
            stage.call_on_fit_task_end(**own)

    @contextmanager
    def passed_to(self, inner: Any) -> Iterator[None]:
        """Let callbacks such as a progress bar follow another library's estimator too."""
        if self.root is None or not hasattr(inner, "set_callbacks"):
            yield
            return
        task = self.root.subcontext("estimator")
        with task.propagate_callback_context(inner):
            task.call_on_fit_task_begin(estimator=self.estimator)
            yield
            task.call_on_fit_task_end(estimator=self.estimator)


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs, in whichever thread.

    The matrices are small, so more threads gain little; and with one, a fit's result
    does not depend on how a search spreads its work.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    @functools.cached_property
    def _controller(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    @contextmanager
    def held(self) -> Iterator[None]:
        """Limit BLAS for the process until the last fit ends, and for this thread meanwhile."""
        with self._lock:
            if not self._users:
                self._outermost = self._controller.limit(limits=1)
            self._users += 1
        try:
            with self._controller.limit(limits=1):
                yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    with self._outermost:  # leaving it restores the user's limits
                        pass


serial_blas = _SerialBlas().held
