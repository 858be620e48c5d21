"""Many arrays as one argument of compiled code, which would otherwise unpack each on every call."""

from typing import Any

from numba import types
from numba.experimental import structref

from ._jit import compiled_with_references


@structref.register
class _BundleType(types.StructRef):
    pass


class _Bundle(structref.StructRefProxy):
    pass


structref.define_proxy(_Bundle, _BundleType, ["items"])


@compiled_with_references
def bundle(items: tuple) -> Any:
    """Return the object whose `items` compiled code can read. It shares their memory."""
    return _Bundle(items)
