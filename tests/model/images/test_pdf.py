import io
import zlib

import numpy as np
import pikepdf
import pypdf
import pypdfium2
import pytest
from PIL import Image, ImageOps

from capsnet.model import CapsnetError, Predictor
from capsnet.model.images import pdf as drawing
from capsnet.model.images.decode import decode
from capsnet.model.images.pages import pages_of
from tests import pdfs
from tests.forms import number
from tests.pictures import encoded, sheet

SCAN = ImageOps.autocontrast(number("3268").convert("L")).resize((240, 120))
TEXT = "BT /F 9 Tf 2 2 Td (Scanned) Tj ET"


def picture(page, max_pixels=10**6, kept_side=4000):
    return decode(page.open(max_pixels, kept_side))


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


def cut_drawing():
    whole = zlib.compress(b"0 0 9 9 re f " + TEXT.encode())
    drawing = pdfs.stored(whole[:-12], "/Subtype /Form /BBox [0 0 99 99] /Filter /FlateDecode")
    return pdfs.pdf("/X Do", resources="/XObject << /X 3 0 R >>", objects=[drawing])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (pdfs.encrypted, "is encrypted"),
        (lambda: pdfs.pdf("", "")[:-7], "truncated or damaged"),
        (lambda: b"%PDF-1.7\n%%EOF", "truncated or damaged"),
        (lambda: pdfs.pdf("") + b"9 0 obj\n<< /V (what was typed", "truncated or damaged"),
        (lambda: pdfs.pdf("", objects=[b"<< /XFA [] >>"], catalog="/AcroForm 3 0 R /NeedsRendering true"), "XFA"),
        (lambda: pdfs.pdf("", page="/Annots [<< /Subtype /FreeText /Rect [0 0 9 9] /Contents (7) >>]"), "text box"),
        (cut_drawing, "truncated or damaged"),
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


def image_object(image, more="", data=None, codec=None):
    kind = {"1": "/ImageMask true /BitsPerComponent 1", "L": "/ColorSpace /DeviceGray /BitsPerComponent 8"}[image.mode]
    entries = f"/Subtype /Image /Width {image.width} /Height {image.height} {kind} {more}"
    return pdfs.stored(data, f"{entries} /Filter /{codec}") if codec else pdfs.stream(data or image.tobytes(), entries)


def drawn(content, *objects, dpi=300, **options):
    """A page of the scan's size, whose objects are named /X3, /X4 and so on. `WHOLE` stretches one over the page."""
    size = [72 * side / dpi for side in SCAN.size]
    names = " ".join(f"/X{number} {number} 0 R" for number in range(3, 3 + len(objects)))
    content = content.replace("WHOLE", "{} 0 0 {} 0 0 cm".format(*size))
    [page] = pages_of(pdfs.pdf(content, size=size, resources=f"/XObject << {names} >>", objects=objects, **options))
    return picture(page)


INK, PAPER = SCAN.point(lambda value: 255 * (value > 128), "1"), Image.new("L", (60, 30), 255)
HALVES = "WHOLE 1 0 0 .5 0 0 cm /X4 Do 1 0 0 1 0 1 cm /X3 Do"
NESTED = pdfs.stream(b"/X3 Do", "/Subtype /Form /BBox [0 0 1 1]")
LAYERS = {
    "invisible text": (72, f"q WHOLE /X3 Do Q 3 Tr {TEXT}", image_object(SCAN)),
    "text under the picture": (72, f"{TEXT} WHOLE /X3 Do", image_object(SCAN)),
    "a stamp": (300, "q WHOLE /X3 Do Q /X4 Do", image_object(SCAN), image_object(PAPER)),
    "strips": (300, HALVES, *(image_object(SCAN.crop((0, top, 240, top + 60))) for top in (0, 60))),
    "nested": (300, "WHOLE /X4 Do", image_object(SCAN), NESTED),
    "a mask": (300, "WHOLE /X3 Do", image_object(Image.new("L", (60, 30)), "/Mask 4 0 R"), image_object(INK)),
    "a soft mask": (
        *(300, "WHOLE /X5 Do /X3 Do", image_object(Image.new("L", (80, 40)), "/SMask 4 0 R")),
        *(image_object(SCAN.point(lambda value: 255 - value)), image_object(PAPER)),
    ),
    "pieces of ink": (
        *(300, f"q WHOLE /X5 Do Q {HALVES}"),
        *(image_object(INK.crop((0, top, 240, top + 60))) for top in (0, 60)),
        image_object(PAPER),
    ),
    "JPEG 2000": (300, "WHOLE /X3 Do", image_object(SCAN, "", encoded(SCAN, "JPEG2000"), "JPXDecode")),
    "a phone's JPEG": (300, "WHOLE /X3 Do", image_object(SCAN, "", encoded(SCAN, "JPEG") + b"\xff\xda", "DCTDecode")),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_scan_keeps_its_pixels_whatever_its_layers(name):
    dpi, content, *objects = LAYERS[name]
    pixels = drawn(content, *objects, dpi=dpi).pixels
    assert pixels.shape == (120, 240) and np.abs(pixels - np.asarray(SCAN, int)).mean() < 5


def test_a_coarse_picture_under_text_is_a_background():
    assert drawn(f"q WHOLE /X3 Do Q {TEXT}", image_object(SCAN), dpi=50).width == 4 * SCAN.width


def test_a_picture_of_four_bits_is_not_taken_for_half_of_one_of_eight():
    entries = "/Subtype /Image /Width 240 /Height 120 /ColorSpace /DeviceGray /BitsPerComponent 4"
    assert (drawn("WHOLE /X3 Do", pdfs.stream(b"\x88" * 120 * 120, entries)).pixels == 0x88).all()


def half(data):
    return data[: len(data) // 2]


@pytest.mark.parametrize(
    ("data", "codec"),
    [
        (half(encoded(SCAN, "JPEG")), "DCTDecode"),
        (half(encoded(SCAN, "JPEG2000")), "JPXDecode"),
        (half(zlib.compress(SCAN.tobytes())), "FlateDecode"),
        (half(SCAN.tobytes()), None),
        *((b"\xff\x93\xff\xda spoiled \xff\xd9", codec) for codec in ("DCTDecode", "JPXDecode", "JBIG2Decode")),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_damaged_picture_is_not_left_out(data, codec):
    with pytest.raises(CapsnetError, match="a picture on the page is truncated or damaged"):
        drawn(f"q WHOLE /X3 Do Q {TEXT}", image_object(SCAN, "", data, codec))


def test_a_colour_jpeg_2000_of_a4_at_600_dpi_is_drawn(monkeypatch):
    monkeypatch.setattr(drawing, "SECONDS", 120)  # this tests the memory, on a machine that may be busy
    entries = "/Subtype /Image /Width 4961 /Height 7016 /ColorSpace /DeviceRGB /BitsPerComponent 8 /Filter /JPXDecode"
    scan = pdfs.stored(encoded(Image.new("RGB", (4961, 7016), "navy"), "JPEG2000"), entries)
    file = pdfs.pdf("595 0 0 842 0 0 cm /X Do", size=(595, 842), resources="/XObject << /X 3 0 R >>", objects=[scan])
    assert picture(pages_of(file)[0], 64 * 10**6).pixels[9, 9].tolist() == [0, 0, 128]


def test_zeros_after_the_end_do_no_harm():
    assert picture(pages_of(encoded(SCAN, "PDF") + bytes(200_000))[0]).width == SCAN.width


def test_a_pages_unit_counts():
    assert picture(pages_of(pdfs.pdf(TEXT, size=(7.2, 7.2), page="/UserUnit 10"))[0]).width == 200


def filled(value, shown, flag="", has_parent=False, more=""):
    """A form whose one field has a value, and an appearance that shows some text, or none if `shown` is None."""
    font = "/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>"
    look = pdfs.stream(
        f"/Tx BMC BT /F 20 Tf 4 8 Td ({shown}) Tj ET EMC".encode(),
        f"/Subtype /Form /BBox [0 0 90 30] /Resources << {font} >>",
    )
    field = f"/FT /Tx /T (total) /V ({value}) /DA (/F 20 Tf 0 g)"
    widget = f"/Type /Annot /Subtype /Widget /Rect [5 5 95 35] {more}" + (
        "" if shown is None else " /AP << /N 4 0 R >>"
    )
    objects = [f"<< {widget} {'/Parent 5 0 R' if has_parent else field} >>".encode(), look]
    objects.append(f"<< {field} /Kids [3 0 R] >>".encode())
    form = f"/AcroForm << /Fields [{5 if has_parent else 3} 0 R] /DR << {font} >> {flag} >>"
    content = pdfs.pdf("", size=(100, 40), page="/Annots [3 0 R]", objects=objects, catalog=form)
    with pikepdf.open(io.BytesIO(content)) as document:  # which adds the table of offsets that pypdf needs
        document.save(file := io.BytesIO())
    return file.getvalue()


def by_pypdf(files, out):
    writer = pypdf.PdfWriter()
    for file in files:
        writer.append(io.BytesIO(file))
    writer.set_need_appearances_writer()
    writer.write(out)


def by_pypdfs_pages(files, out):
    writer = pypdf.PdfWriter()
    for file in files:
        writer.add_page(pypdf.PdfReader(io.BytesIO(file)).pages[0])
    writer.write(out)


def by_pikepdf(files, out):
    joined, sources = pikepdf.new(), [pikepdf.open(io.BytesIO(file)) for file in files]
    for source in sources:
        joined.pages.extend(source.pages)
    joined.save(out)


def by_pypdfium2(files, out):
    with pypdfium2.PdfDocument.new() as joined:
        for file in files:
            with pypdfium2.PdfDocument(file) as source:
                joined.import_pages(source)
        joined.save(out)


@pytest.fixture(scope="module")
def read():
    reader = Predictor("numbers")
    return lambda content: [reader.read(picture(page).pixels).text for page in pages_of(content)]


@pytest.mark.filterwarnings("ignore:.*form")  # pikepdf says that it drops the form
@pytest.mark.parametrize("join", [by_pypdf, by_pypdfs_pages, by_pikepdf, by_pypdfium2])
def test_joined_forms_each_keep_their_own_value(read, join):
    files = filled("4410", "4410"), filled("822", None), filled("6039", ""), filled("57", "57", has_parent=True)
    join(files, out := io.BytesIO())
    assert read(out.getvalue()) == ["4410", "822", "6039", "57"]


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"shown": " "}, "7890"),
        ({"shown": None, "has_parent": True}, "7890"),
        ({"shown": "25", "flag": "/NeedAppearances true"}, "7890"),
        ({"shown": "7890.00"}, "7890.00"),
        ({"shown": "7890", "more": "/F 2"}, ""),
    ],
)
def test_a_field_is_read_as_a_viewer_shows_it(read, options, text):
    assert read(filled("7890", **options)) == [text]
