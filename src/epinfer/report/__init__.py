"""Reports and their figures. Each figure draws on the Matplotlib axes given, or on new ones."""

import lazy_loader

# Names load on first use, so that a page imports only what it draws. See __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
