"""Where the engine runs: on threads, a cluster or a GPU."""
