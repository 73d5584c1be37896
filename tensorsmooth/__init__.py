"""Overcomplete tensor decomposition, Gaussian mixtures from moments, and smoothed analysis."""

import lazy_loader

# The public names are listed in __init__.pyi; each part is imported when first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
