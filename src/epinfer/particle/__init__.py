"""Exact inference for count models, built on the particle filter."""
