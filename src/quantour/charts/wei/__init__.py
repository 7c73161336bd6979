"""Wei's (2008) contours by enclosed mass, and her two-stage model for conditioning on age and covariates."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
