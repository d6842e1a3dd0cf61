"""The engine on an NVIDIA GPU: one thread for each particle, in place of one SIMD lane."""
