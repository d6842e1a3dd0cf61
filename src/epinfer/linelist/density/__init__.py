"""The line-list model's log posterior density, in JAX."""
