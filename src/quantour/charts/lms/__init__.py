"""The LMS method: fit L, M and S curves, or take them from a published table, and score against them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
