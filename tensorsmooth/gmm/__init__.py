"""Gaussian mixtures from their moments."""

import lazy_loader

# The public names are listed in __init__.pyi; scikit-learn is imported only with the estimator.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
