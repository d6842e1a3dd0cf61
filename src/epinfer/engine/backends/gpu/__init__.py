"""The engine on an NVIDIA GPU: one thread for each particle, in place of one SIMD lane.

Kernels use `shape[0]` and never `len`, which numba-cuda-mlir 0.6 compiles to an array's whole size.
"""
