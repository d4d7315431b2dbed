"""PDFs as programs write them."""

import zlib


def pdf(*contents, size=(595, 842), page="", resources="", objects=(), trailer="", catalog=""):
    """A page for each content stream. `objects` are numbered from 3. PDFium needs no table of their offsets."""
    bodies = [f"<< /Type /Catalog /Pages 2 0 R {catalog} >>".encode(), None, *objects]
    font = "/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>"
    kids = []
    for content in contents:
        entries = f"/MediaBox [0 0 {size[0]} {size[1]}] /Resources << {font} {resources} >> {page}"
        bodies += [
            stream(content.encode()),
            f"<< /Type /Page /Parent 2 0 R /Contents {len(bodies) + 1} 0 R {entries} >>".encode(),
        ]
        kids.append(f"{len(bodies)} 0 R")
    bodies[1] = f"<< /Type /Pages /Count {len(kids)} /Kids [{' '.join(kids)}] >>".encode()
    numbered = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(bodies, 1))
    return b"%PDF-1.7\n" + numbered + f"trailer\n<< /Root 1 0 R {trailer} >>\n%%EOF\n".encode()


def stream(content, entries=""):
    return stored(zlib.compress(content), f"/Filter /FlateDecode {entries}")


def stored(content, entries):
    return f"<< /Length {len(content)} {entries} >>\nstream\n".encode() + content + b"\nendstream"


def encrypted():
    key = f"<{'ab' * 32}>"
    lock = f"<< /Filter /Standard /V 1 /R 2 /O {key} /U {key} /P -4 >>"
    return pdf("", objects=[lock.encode()], trailer="/Encrypt 3 0 R /ID [<00> <00>]")


def costly(pages=1):
    """Two kilobytes that nest drawings a hundred million times."""
    form = "/Type /XObject /Subtype /Form /BBox [0 0 595 842] /Resources << /XObject << /X {} 0 R >> >>"
    nested = [stream(b"/X Do " * 100, form.format(number + 1)) for number in range(3, 7)]
    objects = [*nested, stream(b"0 0 500 800 re f", form.format(3))]
    return pdf(*["/X Do"] * pages, resources="/XObject << /X 3 0 R >>", objects=objects)
