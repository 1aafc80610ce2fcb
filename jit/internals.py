"""What other folders need from the parts of Numba that may move in any release.

Outside `jit/`, only `numba` itself and `numba.extending` are imported, and a test holds that.
"""

from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.cpython.unsafe.tuple import tuple_setitem

__all__ = ["COMPILE_ERRORS", "tuple_setitem"]

COMPILE_ERRORS = (NumbaError, UnsupportedBytecodeError)
