"""Random streams, and exact draws from them."""
