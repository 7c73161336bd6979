"""Quantile regression with formulas, its inference, and protection from leverage points."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
