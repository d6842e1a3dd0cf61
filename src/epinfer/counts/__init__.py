"""What can be done with a count model: simulate, filter, smooth and forecast."""
