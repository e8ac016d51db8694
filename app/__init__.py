"""The listener, and the ways to use it.

The names in `__init__.pyi` load on first use, so that `cocktail --help` does not import numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
