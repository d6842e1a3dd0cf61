"""From a model's structure to the programs that a particle runs."""
