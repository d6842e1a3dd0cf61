"""Data against a model's predictions and simulations."""
