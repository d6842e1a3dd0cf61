"""From an agency's table to one value for each time and column."""
