"""A power function that vectorises. The C library's takes one number at a time, and is five times slower."""

import math

import numpy as np

from quantour.base.arrays import Floats
from quantour.base.compiled import kernel

_LOG2_SERIES = tuple(2 / math.log(2) / odd for odd in range(19, 0, -2))
_EXP2_SERIES = tuple(math.log(2) ** term / math.factorial(term) for term in range(12, -1, -1))
_BITS_OF_ROOT_HALF = 0x3FE6A09E667F3BCD


@kernel(fastmath={"contract"})
def raise_to(values: Floats, exponent: float, size: int) -> None:
    """Raise the first `size` values, which must be positive, in place. Nothing may overflow."""
    if exponent == 2:
        for i in range(size):
            values[i] *= values[i]
    elif exponent == 0.5:
        for i in range(size):
            values[i] = np.sqrt(values[i])
    else:
        for i in range(size):
            bits = np.float64(values[i]).view(np.int64)
            octave = (bits - _BITS_OF_ROOT_HALF) >> 52
            mantissa = np.int64(bits - (octave << 52)).view(np.float64)
            ratio, series = (mantissa - 1) / (mantissa + 1), 0.0
            for term in range(len(_LOG2_SERIES)):
                series = series * (ratio * ratio) + _LOG2_SERIES[term]
            values[i] = exponent * (np.float64(np.int32(octave)) + ratio * series)
        for i in range(size):
            logarithm = values[i] if values[i] > -1000 else -1000.0
            whole, series = np.floor(logarithm + 0.5), 0.0
            for term in range(len(_EXP2_SERIES)):
                series = series * (logarithm - whole) + _EXP2_SERIES[term]
            # Adding 2**52 leaves a whole number in the lowest bits, from where it moves to the exponent's.
            biased = np.float64(whole + (2.0**52 + 1023)).view(np.int64)
            values[i] = series * np.int64(biased << 52).view(np.float64)
