"""Adaptive importance sampling with the particle filter."""
