"""Names for the types of arrays, and of places in them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bounds = tuple[int, int, int, int]  # left, top, right, bottom
Box = tuple[float, float, float, float]  # the same, in fractions of a pixel
Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Pixels = NDArray[np.uint8]
Raster = NDArray[Any]  # a grey or colour image from OpenCV, whose annotations leave the element type open
