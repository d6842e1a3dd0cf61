"""Conditional density estimators, and what goes into them."""
