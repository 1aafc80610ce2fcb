"""All that touches Numba's or LLVM's internals."""
