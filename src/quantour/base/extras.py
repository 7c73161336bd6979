"""Import an optional dependency, or say how to get it."""

import importlib
from types import ModuleType


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import `module`, which the package's `extra` installs and `purpose` needs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'{purpose} needs {module}. In the quantour source folder, run: pip install ".[{extra}]"'
        ) from error
