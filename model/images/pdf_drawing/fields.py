"""Make what was typed into a page's fields visible, whatever became of the form that they belonged to."""

import ctypes
from collections.abc import Iterator
from typing import Any

from pypdfium2 import raw

from capsnet.model.errors import CapsnetError

_HIDDEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_HOLD_TEXT = raw.FPDF_FORMFIELD_TEXTFIELD, raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX
_EMPTY = 2  # bytes of an empty string, with its terminator


def show_fields(document: Any, page: Any) -> None:
    """Give each field an appearance of its value, and turn it into a stamp, which is drawn without a form."""
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        raise _not_drawn("the PDF is an XFA form")
    for number, field in enumerate(_visible(page, raw.FPDF_ANNOT_WIDGET)):
        # Fields of one name share a value, and joined copies of a form repeat every name.
        _set(field, b"T", f"capsnet {number}")
    if any(_visible(page, raw.FPDF_ANNOT_WIDGET)):
        _make_appearances(document, page)
    for field in _visible(page, raw.FPDF_ANNOT_WIDGET):
        _set(field, b"Subtype", "Stamp")
    for note in _visible(page, raw.FPDF_ANNOT_FREETEXT):
        if raw.FPDFAnnot_GetStringValue(note, b"Contents", None, 0) > _EMPTY and not raw.FPDFAnnot_GetObjectCount(note):
            raise _not_drawn("the page has a text box that was saved with no appearance")


def _make_appearances(document: Any, page: Any) -> None:
    """As it loads a page, PDFium's form filler makes those that are missing, or all if the file asks for that."""
    settings = raw.FPDF_FORMFILLINFO(version=2)
    filler = raw.FPDFDOC_InitFormFillEnvironment(document, settings)  # pypdfium2 starts none without an /AcroForm

    def unseen() -> Iterator[Any]:
        for field in _visible(page, raw.FPDF_ANNOT_WIDGET):
            holds_text = raw.FPDFAnnot_GetFormFieldType(filler, field) in _HOLD_TEXT
            if holds_text and _value(filler, field).strip() and not _shows_text(field):
                yield field

    try:
        for is_last in (False, True):
            raw.FORM_OnAfterLoadPage(page, filler)
            for field in unseen():
                if is_last:
                    raise _not_drawn("a field of the page has a value that cannot be drawn")
                _set(field, b"AP", "")  # which is no dictionary, and so counts as missing
            raw.FORM_OnBeforeClosePage(page, filler)
    finally:
        raw.FPDFDOC_ExitFormFillEnvironment(filler)


def _visible(page: Any, subtype: int) -> Iterator[Any]:
    """The annotations of one kind. Each handle lasts until the next is taken."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        if raw.FPDFAnnot_GetSubtype(annotation) == subtype and not raw.FPDFAnnot_GetFlags(annotation) & _HIDDEN:
            yield annotation
        raw.FPDFPage_CloseAnnot(annotation)


def _shows_text(field: Any) -> bool:
    for index in range(raw.FPDFAnnot_GetObjectCount(field)):
        item, (left, bottom, right, top) = raw.FPDFAnnot_GetObject(field, index), (ctypes.c_float() for _ in range(4))
        raw.FPDFPageObj_GetBounds(item, left, bottom, right, top)
        if raw.FPDFPageObj_GetType(item) == raw.FPDF_PAGEOBJ_TEXT and top.value > bottom.value:  # a space has no height
            return True
    return False


def _value(filler: Any, field: Any) -> str:
    size = raw.FPDFAnnot_GetFormFieldValue(filler, field, None, 0)
    raw.FPDFAnnot_GetFormFieldValue(filler, field, text := (ctypes.c_ushort * (size // 2))(), size)
    return "".join(map(chr, text[:-1]))


def _set(annotation: Any, key: bytes, text: str) -> None:
    raw.FPDFAnnot_SetStringValue(annotation, key, (ctypes.c_ushort * (len(text) + 1))(*map(ord, text)))


def _not_drawn(cause: str) -> CapsnetError:
    return CapsnetError(f"{cause}: open it in a PDF viewer, and print it to a new PDF", "unsupported_format")
