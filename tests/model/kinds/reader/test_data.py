import pytest

from capsnet.model import CapsnetError
from capsnet.model.kinds.reader.data import field_samples


def test_texts_are_spelled_as_a_reader_spells_them(tmp_path):
    (tmp_path / "fields.csv").write_text("path;text\na.png;'007\nb.png;1 234,50\nc.png;-,5\nd.png;\n")
    assert [sample.label for sample in field_samples(str(tmp_path / "fields.csv"))] == ["007", "1234.50", "-.5", ""]


@pytest.mark.parametrize(("cell", "words"), [("1.23457E+15", "rounded"), ("12a", "not a number")])
def test_a_text_that_is_no_number_is_refused(tmp_path, cell, words):
    (tmp_path / "fields.csv").write_text(f"path,text\na.png,{cell}\n")
    with pytest.raises(CapsnetError, match=f"line 2.*{words}"):
        field_samples(str(tmp_path / "fields.csv"))


def test_a_date_is_taught_as_no_number_with_a_warning(tmp_path, caplog):
    (tmp_path / "fields.csv").write_text("path,text\na.png,16/12\nb.png,14-18\nc.png,11:00\nd.png,-4\n")
    assert [sample.label for sample in field_samples(str(tmp_path / "fields.csv"))] == ["16?12", "14-18", "11?00", "-4"]
    assert "3 texts are dates" in caplog.text and "c.png" in caplog.text and "d.png" not in caplog.text
