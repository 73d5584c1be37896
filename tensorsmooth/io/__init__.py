"""Files in and out: tensors, tables of samples, linear programs and saved results."""

import lazy_loader

# The public names are listed in __init__.pyi; each reader is imported when first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
