"""Names for the NumPy array types in use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Pixels = NDArray[np.uint8]
Plane = NDArray[Any]  # [H, W] of uint8, which OpenCV's own annotations cannot promise
