"""One posterior against another."""
