"""A count model's log posterior and its gradient, as one compiled function."""
