"""The local page behind ``quantour app``."""
