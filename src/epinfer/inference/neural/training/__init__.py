"""From simulations to a trained network."""
