"""From a model's programs to a compiled, cached kernel."""
