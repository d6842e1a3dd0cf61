"""Incubation, transmission timing, R(t) and superspreading from a table of cases."""

import lazy_loader

# Names load on first use, so that reading a list does not import JAX. See __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
