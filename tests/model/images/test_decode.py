import io

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageFilter, ImageOps

from capsnet.model import CapsnetError
from capsnet.model.images import formats
from capsnet.model.images.decode import decode, open_image, to_file
from tests.pictures import SEVEN, digit, encoded, png_header, sheet, written

pillow_heif.register_heif_opener()  # to write HEIF

GREY = written(2, sheet((120, 150), (210,) * 3), 90, colour=(40,) * 3).convert("L")
OTHER = written(5, sheet((120, 150)), 90).convert("L")
DEEP = np.asarray(GREY).astype(np.uint16) * 257


def ten_bit_heif():
    file = io.BytesIO()
    pillow_heif.from_bytes("I;16", GREY.size, DEEP.tobytes()).save(file, quality=-1)
    return file.getvalue()


FILES = {
    **{f"png {mode}": lambda mode=mode: encoded(GREY.convert(mode)) for mode in ("L", "LA", "P", "RGB", "RGBA")},
    **{name: lambda name=name: encoded(GREY, name) for name in ("BMP", "GIF", "PPM", "TIFF")},
    **{name: lambda name=name: encoded(GREY, name, quality=95) for name in ("JPEG", "WEBP", "AVIF", "HEIF")},
    "png 16": lambda: encoded(Image.fromarray(DEEP)),
    "pgm 16": lambda: encoded(Image.fromarray(DEEP), "PPM"),
    "tiff 16": lambda: encoded(Image.fromarray(DEEP), "TIFF"),
    "tiff 16, big-endian": lambda: encoded(Image.frombytes("I;16B", GREY.size, DEEP.byteswap().tobytes()), "TIFF"),
    "tiff float": lambda: encoded(Image.fromarray(np.asarray(GREY, np.float32) / 255), "TIFF"),
    "heif 10": ten_bit_heif,
    "jpeg cmyk": lambda: encoded(GREY.convert("CMYK"), "JPEG", quality=95),
    "jpeg progressive": lambda: encoded(GREY.convert("RGB"), "JPEG", quality=95, progressive=True),
    **{
        f"{name}, two frames": lambda name=name: encoded(GREY, name, save_all=True, append_images=[OTHER])
        for name in ("GIF", "PNG", "WEBP", "MPO")
    },
}


def pixels(source):
    return decode(open_image(source)).pixels


def refusal(source, **options):
    with pytest.raises(CapsnetError) as caught:
        decode(open_image(source, **options))
    return caught.value.code, str(caught.value)


@pytest.mark.parametrize("form", FILES)
def test_one_picture_gives_one_answer_in_any_format(predictor, form):
    file = FILES[form]()
    assert np.abs(np.atleast_3d(pixels(file)).astype(int) - np.atleast_3d(GREY)).mean() < 1.5
    assert predictor.classify(file).probabilities == pytest.approx(predictor.classify(GREY).probabilities, abs=0.02)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(format, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded(GREY, exif=exif))))
    file = encoded(GREY, format, exif=exif)
    for source in (file, Image.open(io.BytesIO(file)), to_file(Image.open(io.BytesIO(file)))):
        picture = decode(open_image(source))
        assert (picture.width, picture.height) == upright.size
        assert np.abs(np.atleast_3d(picture.pixels).astype(int) - np.atleast_3d(upright)).mean() < 2


def test_every_conformance_file_decodes(predictor, data):
    files = [file for file in sorted((data / "formats").glob("*/*")) if file.suffix != ".txt"]
    results = predictor.classify_many(files)
    assert len(files) > 200
    assert [file.name for file, result in zip(files, results, strict=True) if result.status == "error"] == []


def test_the_conformance_photos_all_come_out_upright(data):
    folder = data / "formats/exif_orientation"
    upright = pixels(folder / "Portrait_1.jpg").astype(int)
    for k in range(9):
        assert np.abs(pixels(folder / f"Portrait_{k}.jpg") - upright).mean() < 5


def test_arrays_read_like_files():
    grey = np.asarray(digit(7))
    arrays = [grey, grey[..., None], grey / 255, grey.astype(float), grey.astype(int), grey.astype(np.uint16) * 257]
    for array in [*arrays, np.dstack([grey] * 3), np.asfortranarray(grey)]:
        assert np.array_equal(pixels(array), pixels(SEVEN))


@pytest.mark.parametrize("array", [np.zeros(9), np.zeros((1, 28, 28)), np.full((9, 9), np.nan), -np.ones((9, 9))])
def test_other_arrays_are_refused(array):
    assert "an image array" in refusal(array)[1]


def test_other_objects_are_refused():
    assert "not list" in refusal([[0, 1], [1, 0]])[1]


def test_a_large_jpeg_is_decoded_at_a_reduced_scale():
    opened = open_image(encoded(sheet((4000, 3000)), "JPEG"))
    assert opened.image.size == (1000, 750)
    picture = decode(opened)
    assert (picture.width, picture.height) == (4000, 3000)


@pytest.mark.parametrize("side", [8001, 12_000, 60_000])
def test_a_huge_image_is_refused_by_its_header(side):
    assert refusal(png_header(side, side))[0] == "too_large"


@pytest.mark.parametrize("white", [255, 4095, 65535])
def test_fewer_bits_in_a_16_bit_image_are_read_at_their_own_scale(white):
    deep = np.rint(np.asarray(GREY) / 255 * white).astype(np.uint16)
    for source in (deep, encoded(Image.fromarray(deep)), encoded(Image.fromarray(deep), "TIFF")):
        assert np.array_equal(pixels(source), GREY)


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "I;16"])
def test_tiles_leave_no_seams(mode):
    grey = Image.fromarray(np.random.default_rng(0).integers(0, 256, (1100, 3100), np.uint8))
    assert np.array_equal(pixels(grey.convert(mode)), grey.reduce(3))


@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF", "BMP", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_a_truncated_file_is_damaged(format):
    file = encoded(GREY, format)
    assert {refusal(file[:cut])[0] for cut in (30, len(file) // 2)} == {"damaged_image"}


@pytest.mark.parametrize(
    ("file", "name"),
    [
        (encoded(GREY, "EPS"), "EPS"),
        (encoded(GREY, "PDF"), "PDF"),
        (encoded(GREY, "JPEG2000"), "JPEG 2000"),
        (encoded(GREY, "PCX"), "not an image"),
        (b'<?xml version="1.0"?><svg/>', "SVG"),
        (b"hello", "not an image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_refused_by_name(file, name):
    code, detail = refusal(file)
    assert code == "unsupported_format" and name in detail


def test_heic_without_the_extra_names_it(monkeypatch):
    monkeypatch.delitem(formats.READERS, "HEIF")
    code, detail = refusal(encoded(GREY, "HEIF"))
    assert code == "unsupported_format" and "`heic` extra" in detail


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_box_is_cut_from_the_upright_image(format, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    file = encoded(GREY, format, exif=exif)
    part = decode(open_image(file), box=(10, 25, 70, 115))
    assert (part.width, part.height) == (60, 90) and np.array_equal(part.pixels, pixels(file)[25:115, 10:70])


def test_a_box_outside_the_image_is_refused():
    with pytest.raises(CapsnetError, match="0,0,121,9 reaches outside the image of 120x150"):
        decode(open_image(GREY), box=(0, 0, 121, 9))
    with pytest.raises(CapsnetError, match="0,0,9,151 reaches outside"):
        decode(open_image(GREY), box=(0, 0, 9, 151))


@pytest.mark.parametrize(("format", "orientation"), [("TIFF", 1), ("TIFF", 6), ("PNG", 1), ("JPEG", 6)])
def test_a_fax_gets_square_pixels_and_keeps_its_own_coordinates(format, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    smooth = GREY.filter(ImageFilter.GaussianBlur(2))  # so that halving its rows loses little
    fax = encoded(smooth.resize((120, 75)), format, dpi=(200, 100), exif=exif)
    square, (x, y) = pixels(encoded(smooth, exif=exif)), (1, 2) if orientation == 1 else (2, 1)
    whole, part = decode(open_image(fax)), decode(open_image(fax), box=(10, 20, 60, 70))
    assert (x * whole.width, y * whole.height) == square.shape[::-1] and (part.width, part.height) == (50, 50)
    assert np.abs(whole.pixels - square.astype(int)).mean() < 1.5
    assert np.abs(part.pixels - square[20 * y : 70 * y, 10 * x : 60 * x].astype(int)).mean() < 1.5
    assert pixels(to_file(Image.open(io.BytesIO(fax)))).shape == square.shape


@pytest.mark.parametrize("dpi", [(204, 196), (300, 1), (0, 72)])
def test_a_resolution_that_is_nearly_square_or_absurd_is_ignored(dpi):
    assert np.array_equal(pixels(encoded(GREY, "TIFF", dpi=dpi)), GREY)
