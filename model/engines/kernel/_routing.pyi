from capsnet.model.arrays import Floats

def supports(lanes: int, /) -> bool:
    """Whether this processor has vectors of that many floats."""

def route(
    lanes: int, sizes: tuple[int, int, int, int], over_inputs: bool, u: Floats, W: Floats, v: Floats, c: Floats, /
) -> None:
    """Write the poses `v`, and the couplings `c` unless that is empty. Other threads run meanwhile.

    `sizes` are B, T, I and J, and layer.h has the shapes.
    """
