"""Show a date predictor, which a design holds as days, as dates again."""

from typing import Any

import numpy as np

from quantour.formulas.design import Design


def as_given(design: Design, name: str, values: Any) -> Any:
    """Values of a variable from the design's frame, as dates if they came as dates."""
    if name not in design.coding.date_orders:
        return values
    return np.round(np.multiply(values, 86_400)).astype("datetime64[s]")
