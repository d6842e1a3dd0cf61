"""NUTS on a compiled gradient, with a search for modes and the log evidence."""
