"""The margin loss."""

from torch import Tensor


def margin_loss(lengths: Tensor, present: Tensor) -> Tensor:
    """Summed over classes and averaged over images.

    `lengths` [B, J] are the class capsules' lengths. `present` [B, J] is 1 for each class in the image
    (none, one or several) and 0 for the others.
    """
    if present.shape != lengths.shape:
        raise ValueError(f"present must be 0 or 1 per class, {list(lengths.shape)}, not {list(present.shape)}")
    T = present.to(lengths.dtype)
    return margin_terms(lengths, T, 1 - T).sum(dim=-1).mean()


def margin_terms(lengths: Tensor, present: Tensor, absent: Tensor) -> Tensor:
    """Each capsule's loss. One that is neither `present` nor `absent` may be of any length."""
    return present * (0.9 - lengths).relu() ** 2 + 0.5 * absent * (lengths - 0.1).relu() ** 2
