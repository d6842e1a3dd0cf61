"""Proposal distributions, fitted to weighted points."""
