"""The line-list model: its delays, R(t) and branching process."""
