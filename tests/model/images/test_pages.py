import io

import numpy as np
import pytest
from PIL import Image, TiffImagePlugin

from capsnet.model import CapsnetError
from capsnet.model.images import pdf as drawing
from capsnet.model.images.decode import decode, open_image
from capsnet.model.images.pages import pages_of
from tests import pdfs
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
    assert open_image(content).size == ONE.size
    assert len(pages_of(tiff((ONE, {254: 1}), (TWO, {254: 1})))) == 2
    assert len(pages_of(encoded(ONE, "GIF", save_all=True, append_images=[TWO]))) == 1


def test_a_tiff_that_is_cut_short_ends_with_an_error():
    first, second = pages_of(tiff((ONE, {}), (TWO, {}))[: len(tiff((ONE, {})))])
    assert picture(first).width == ONE.width
    with pytest.raises(CapsnetError, match="truncated"):
        picture(second)


@pytest.mark.parametrize(("mode", "dpi", "error"), [("RGB", 300, 2), ("L", 72, 2), ("1", 203.2, 0)])
def test_a_scan_in_a_pdf_keeps_its_own_pixels(mode, dpi, error):
    scan = number("3268").convert(mode)
    [page] = pages_of(encoded(scan, "PDF", resolution=dpi))
    drawn = picture(page)
    assert (drawn.width, drawn.height) == scan.size
    assert np.abs(np.atleast_3d(drawn.pixels) - np.asarray(scan.convert("RGB"), int)).mean() <= error


def test_a_fax_in_a_pdf_gets_square_pixels():
    [page] = pages_of(encoded(sheet((200, 50)).convert("1"), "PDF", dpi=(200, 100)))
    assert picture(page).pixels.shape == (100, 200)


def test_a_programs_pdf_is_drawn_at_200_dpi_and_turned_as_it_says(tmp_path):
    (file := tmp_path / "a.pdf").write_bytes(pdfs.pdf("", "1 0 0 rg 0 0 36 36 re f", size=(72, 144), page="/Rotate 90"))
    pixels = picture(pages_of(file)[1]).pixels
    assert pixels.shape == (200, 400, 3) and pixels[50, 50].tolist() == [255, 0, 0] and pixels[150, 50].min() == 255


def test_a_huge_page_is_drawn_smaller_and_keeps_its_size():
    drawn = picture(pages_of(pdfs.pdf("", size=(14400, 14400)))[0])
    assert (drawn.width, drawn.pixels.shape) == (40_000, (1000, 1000))


def spoiled_scan():
    content = encoded(ONE, "PDF")
    start, end = content.index(b"\xff\xd8"), content.index(b"\xff\xd9")
    return content[:start] + bytes(end - start) + content[end:]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (pdfs.encrypted, "is encrypted"),
        (lambda: pdfs.pdf("", "")[:-7], "truncated or damaged"),
        (lambda: b"%PDF-1.7\n%%EOF", "truncated or damaged"),
        (spoiled_scan, "truncated or damaged"),
        (pdfs.costly, "too much memory|seconds to draw"),
    ],
)
def test_a_bad_pdf_is_refused_with_its_cause(content, words):
    with pytest.raises(CapsnetError, match=words):
        picture(pages_of(content())[0])


def test_a_pdf_is_stopped_when_its_time_is_up(monkeypatch):
    monkeypatch.setattr(drawing, "SECONDS", 0.001)
    with pytest.raises(CapsnetError, match="seconds to draw"):
        pages_of(encoded(Image.new("L", (9, 9)), "PDF"))
