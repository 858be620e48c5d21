"""Python values as JSON, and sections of named values that check what is read from them."""

import base64
from collections.abc import Callable
from typing import Any

import numpy as np

from .._jit import Floats, Ints

_DTYPES = {"f": "<f8", "i": "<i8", "u": "<i8", "b": "|b1"}
_RANDOM_POOL = 624  # words in the Mersenne Twister's state; numpy trusts a position in it


def encode(value: Any, other: Callable[[Any], Any]) -> Any:
    """Return a plain scalar, or a list that starts with the value's type.

    `other` encodes the types that are not known here.
    """
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if np.isfinite(value) else ["float", repr(value)]
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, Section):
        return {name: encode(own, other) for name, own in value.items()}
    if isinstance(value, np.random.RandomState):
        return ["RandomState", encode(value.get_state(), other)]
    if hasattr(value, "__array__"):
        value = np.asarray(value)
        if dtype := _DTYPES.get(value.dtype.kind):
            text = base64.b64encode(value.astype(dtype).tobytes()).decode()
            return ["array", dtype, value.shape, text]
    for kind, types in _CONTAINERS.items():
        if isinstance(value, types):
            items = value.items() if isinstance(value, dict) else value
            return [kind, *(encode(item, other) for item in items)]
    return other(value)


_CONTAINERS: dict[str, Any] = {
    "dict": dict,
    "tuple": tuple,
    "list": (list, range),
    "objects": np.ndarray,
}


def decode(data: Any, other: Callable[[str, list[Any]], Any]) -> Any:
    """Undo `encode`. `other` gets the type and the items of a list that is not known here."""
    if isinstance(data, dict):
        return Section({name: decode(value, other) for name, value in data.items()})
    if not isinstance(data, list):
        return data
    kind, *rest = data
    if kind == "array" and rest[0] in _DTYPES.values():
        dtype, shape, text = rest
        values = np.frombuffer(base64.b64decode(text, validate=True), dtype)
        return values.reshape(shape).astype(dtype[1:])
    items = [decode(item, other) for item in rest]
    if kind in ("dict", "tuple", "list"):
        return {"dict": dict, "tuple": tuple, "list": list}[kind](items)
    if kind == "objects":
        return np.array(items, dtype=object)
    if kind == "float":
        return float(items[0])
    if kind == "RandomState":
        rng = np.random.RandomState()
        rng.set_state(items[0])
        need(0 <= items[0][2] <= _RANDOM_POOL, "random state")
        return rng
    return other(kind, items)


def need(condition: Any, what: str) -> None:
    """Refuse a file whose parts disagree. Compiled code trusts their sizes."""
    if not condition:
        raise ValueError(f"its {what} and its other parts do not fit together")


class Section(dict[str, Any]):
    """Named values. In a shape, None stands for any length."""

    def floats(self, name: str, *shape: int | None) -> Floats:
        """Return an array of this shape."""
        return self._array(name, np.float64, shape)

    def indices(self, name: str, stop: float, *shape: int | None) -> Ints:
        """Return an array of this shape, of integers from zero to below `stop`."""
        values = self._array(name, np.int64, shape)
        need(np.all((values >= 0) & (values < stop)), name)
        return values

    def count(self, name: str, lowest: int = 0, stop: float = 2**31) -> int:
        """Return an integer in a range."""
        need(type(self[name]) is int and lowest <= self[name] < stop, name)
        return int(self[name])

    def _array(self, name: str, dtype: Any, shape: tuple[int | None, ...]) -> Any:
        values = self[name]
        need(isinstance(values, np.ndarray) and values.dtype == dtype, name)
        need(values.ndim == len(shape), name)
        need(all(n in (None, own) for n, own in zip(shape, values.shape, strict=True)), name)
        return values
