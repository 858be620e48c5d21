"""The one place that sets how functions are compiled and cached."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = Any  # a boolean array; numpy types reductions along an axis too loosely to say so

# numba's cache misses an edit to a callee in another file, so the cache's name
# carries a checksum of every file that holds compiled code.
_SOURCES = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_CHECKSUM = zlib.crc32(b"".join(s for s in _SOURCES if b"@inlined" in s or b"numba" in s))

# Compiled code never allocates, so it needs no reference counting (`_nrt`).
# Of the fast-math flags, only fused multiply-add is safe beside NaN tests.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
INLINED: Any = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls."""
    return numba.njit(function, **INLINED)


def compiled(function: Callable[..., Any], **changes: Any) -> Any:
    """Compile a function that Python calls, and cache it on disk where possible."""
    function.__qualname__ += f"_{_CHECKSUM:08x}"
    try:
        return numba.njit(function, cache=True, nogil=True, **_OPTIONS | changes)
    except RuntimeError:  # no cache folder is writable
        return numba.njit(function, nogil=True, **_OPTIONS | changes)


def compiled_with_references(function: Callable[..., Any]) -> Any:
    """Do `compiled` for a function that makes or opens a bundle, and so counts references."""
    return compiled(function, _nrt=True)


def specialized(function: Any, *arguments: Any) -> Any:
    """Return a compiled function for just these arguments' types, which skips looking them up."""
    return function.compile(tuple(map(numba.typeof, arguments)))
