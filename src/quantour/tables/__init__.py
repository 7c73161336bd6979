"""Tables in and out: one reader and one writer for files, and one way to take columns from frames."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
