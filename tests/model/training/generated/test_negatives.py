import numpy as np

from capsnet.model.training.generated.negatives import draw_negatives


def test_no_photo_is_both_trained_on_and_held_out():
    photos = [np.full((20, 30), shade, np.uint8) for shade in range(12)]
    held, pictures = draw_negatives(240, photos, seed=0, strokes=False)
    shades = [picture[0, 0] if picture.shape == (20, 30) else None for picture in pictures]
    held_out, trained_on = set(shades[:held]) - {None}, set(shades[held:]) - {None}
    assert (held, len(shades)) == (40, 280)
    assert (len(held_out), len(trained_on)) == (2, 10) and not held_out & trained_on
