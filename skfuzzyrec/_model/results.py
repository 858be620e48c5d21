"""Handing predictions back: in y's shape, with the user's labels and a word on divergence."""

import warnings
from typing import Any

from .._jit import Floats
from .._records.fill import incomplete_rows
from .._records.schema import Schema
from .._records.tables import labelled


class DivergenceWarning(RuntimeWarning):
    """A simulation grew without bound; its values are NaN from the named step on.

    Examples
    --------
    >>> import warnings
    >>> from skfuzzyrec import DivergenceWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", DivergenceWarning)  # raise it instead
    """


def reported(
    schema: Schema, predicted: Floats, library: str | None = None, index: Any = None
) -> Any:
    """Warn of a divergence, and return the result as an array or in a library's container."""
    lost = incomplete_rows(predicted)
    if len(lost):
        message = f"The model diverged at step {lost[0]}; {len(lost)} results are NaN."
        warnings.warn(message, DivergenceWarning, stacklevel=3)
    labels = [schema.labels[s] for s in schema.outputs]
    return labelled(predicted[:, 0] if schema.flat else predicted, labels, library, index)
