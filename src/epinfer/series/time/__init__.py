"""Where a table's rows fall among a model's time steps."""
