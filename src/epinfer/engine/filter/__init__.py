"""The bootstrap particle filter, and what is read from its particles."""
