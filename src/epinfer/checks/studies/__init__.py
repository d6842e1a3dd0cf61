"""Simulation-based calibration and parameter recovery."""
