import pytest

from capsnet.model import CapsnetError
from capsnet.model.kinds.reader.forms.boxes import form_fields
from capsnet.model.kinds.reader.task import ReadQuery

HEADER = "name,left,top,right,bottom,digits,decimals\n"


def test_a_form_as_a_spreadsheet_saves_it(tmp_path):
    text = "Our form\n\nName;Left;Top;Right;Bottom;Digits;Decimals\nzip;1;2;30,0;40;'2-4;\nsum;5;6;70.4;80;;0\n"
    (tmp_path / "form.csv").write_text(text, "utf-8-sig", newline="\r\n")
    assert form_fields(tmp_path / "form.csv", ReadQuery(digits="6")) == {
        "zip": ReadQuery(box=(1, 2, 30, 40), digits="2-4"),
        "sum": ReadQuery(box=(5, 6, 70, 80), digits="6", decimals=0),
    }


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("zip,9,2,3,4", "line 2, the field 'zip': box must be"),
        ("zip,1,2,3,4,04-Feb", "line 2, the field 'zip': digits must be"),
        ('zip,1,2,"1,240",4', "the right '1,240' could have a thousands separator"),
        ("zip,1,2,3", "line 2 has no bottom"),
        ("zip,1,2,3,4\nzip,5,6,7,8", "line 3: a field is named 'zip' already"),
    ],
)
def test_a_wrong_form_is_refused_by_line(tmp_path, rows, words):
    (tmp_path / "form.csv").write_text(HEADER + rows)
    with pytest.raises(CapsnetError, match=words):
        form_fields(tmp_path / "form.csv", ReadQuery())


@pytest.mark.parametrize(("heading", "meant"), [("digit", "digits"), ("Decimal places", "decimals")])
def test_a_misspelt_heading_is_refused_and_an_unknown_one_is_not(heading, meant):
    with pytest.raises(CapsnetError, match=f"{heading!r} would be ignored: name it {meant!r}"):
        form_fields(f"name,left,top,right,bottom,{heading}\nzip,1,2,3,4,5".encode(), ReadQuery())
    assert list(form_fields(b"name,left,top,right,bottom,details\n'=zip,1,2,3,4,5", ReadQuery())) == ["=zip"]


def test_excels_unicode_text_is_named():
    content = "name\tleft\ttop\tright\tbottom\r\nzip\t1\t2\t3\t4".encode("utf-16")
    with pytest.raises(CapsnetError, match="looks like UTF-16"):
        form_fields(content, ReadQuery())
    assert list(form_fields(content, ReadQuery(), "utf-16")) == ["zip"]


def test_counts_as_pandas_writes_them():
    fields = form_fields(f"{HEADER}zip,1,2,3,4,5.0,\nsum,1,2,3,4,,2.0".encode(), ReadQuery())
    assert (fields["zip"].digits, fields["sum"].decimals) == ("5", 2)


def test_the_references_size_holds_for_every_row_and_must_be_one():
    header = "name,left,top,right,bottom,Reference Width,reference_height\n"
    fields = form_fields(f"{header}zip,1,2,3,4,600.0,800\nsum,1,2,3,4".encode(), ReadQuery())
    assert [field.reference_size for field in fields.values()] == [(600, 800)] * 2
    for rows in ("zip,1,2,3,4,600,", "zip,1,2,3,4,0,800", "zip,1,2,3,4,600,800\nsum,1,2,3,4,601,801"):
        with pytest.raises(CapsnetError, match="must give one size"):
            form_fields((header + rows).encode(), ReadQuery())
