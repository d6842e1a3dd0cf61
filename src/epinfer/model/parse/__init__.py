"""From a model's text to its checked keys, names and syntax trees."""
