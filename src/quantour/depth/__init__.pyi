from .halfspace import halfspace_depth as halfspace_depth
