"""Runs models: generated kernels, and the simulator and particle filter that drive them."""
