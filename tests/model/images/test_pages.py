import io

import numpy as np
import pytest
from PIL import TiffImagePlugin

from capsnet.model import CapsnetError
from capsnet.model.images.decode import decode, open_image
from capsnet.model.images.pages import pages_of
from tests.forms import number
from tests.pictures import encoded, sheet

ONE, TWO = number("3268").convert("L"), number("40").convert("L")


def picture(page, max_pixels=10**6, kept_side=4000):
    return decode(page.open(max_pixels, kept_side))


def tiff(*pages):
    """Each page is an image and its tags."""
    with TiffImagePlugin.AppendingTiffWriter(file := io.BytesIO()) as writer:
        for image, tags in pages:
            image.save(writer, "TIFF", tiffinfo=tags)
            writer.newFrame()
    return file.getvalue()


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize("options", [{}, {"compression": "tiff_lzw"}, {"big_tiff": True}])
def test_a_tiffs_pages_open_in_any_order_and_one_too_large_spoils_no_other(tmp_path, on_disk, options):
    content = encoded(ONE, "TIFF", save_all=True, append_images=[sheet((300, 300)), TWO], **options)
    (file := tmp_path / "pages.tif").write_bytes(content)
    first, large, last = pages_of(file if on_disk else content)
    assert np.array_equal(picture(last).pixels, TWO) and np.array_equal(picture(first).pixels, ONE)
    with pytest.raises(CapsnetError, match="300x300, over the limit"):
        picture(large, 50_000)
    assert last.number == 3 and file.read_bytes() == content


def test_thumbnails_and_masks_are_no_pages_and_nor_are_an_animations_frames():
    content = tiff((ONE.reduce(4), {254: 1}), (ONE, {254: 2}), (ONE, {254: 4}), (TWO, {}))
    assert [picture(page).width for page in pages_of(content)] == [ONE.width, TWO.width]
    assert open_image(tiff((ONE.reduce(4), {254: 1}), (ONE, {}))).size == ONE.size
    assert len(pages_of(tiff((ONE, {254: 1}), (TWO, {254: 1})))) == 2
    assert len(pages_of(encoded(ONE, "GIF", save_all=True, append_images=[TWO]))) == 1


def test_a_tiff_that_is_cut_short_ends_with_an_error():
    first, second = pages_of(tiff((ONE, {}), (TWO, {}))[: len(tiff((ONE, {})))])
    assert picture(first).width == ONE.width
    with pytest.raises(CapsnetError, match="truncated"):
        picture(second)


@pytest.mark.parametrize("options", [{}, {"big_tiff": True}])
def test_a_tiff_of_several_pages_is_no_single_image(options):
    for second in (TWO, ONE, sheet((600, 800))):
        with pytest.raises(CapsnetError, match=r"several pages.*/v1/form") as refusal:
            open_image(encoded(sheet((1200, 1600)), "TIFF", save_all=True, append_images=[second.copy()], **options))
        assert refusal.value.code == "unsupported_format"


@pytest.mark.parametrize(("factor", "tags"), [(2, {254: 1}), (2, {255: 2}), (2, {321: (1, 1)}), (7, {})])
def test_a_pyramid_or_a_thumbnail_is_one_image(factor, tags):
    page = sheet((1200, 1600)).convert("L")
    content = tiff((page, {}), (page.reduce(factor), tags), (page.reduce(2 * factor), tags))
    # Pillow writes no tiles, so the tag before theirs is renamed.
    assert open_image(content.replace(b"\x41\x01\x03\0", b"\x42\x01\x03\0")).size == page.size


def test_a_big_endian_bigtiff_is_not_called_damaged():
    for opener in (open_image, pages_of):
        with pytest.raises(CapsnetError, match="big-endian BigTIFF"):
            opener(b"MM\0+\0\x08\0\0" + (16).to_bytes(8) + bytes(16))
