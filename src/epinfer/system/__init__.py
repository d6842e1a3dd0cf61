"""The machine around a computation: cores, processes, clusters, caches and progress lines."""
