"""Arithmetic on many particles at once, in vector registers."""
