import json

import pytest

from capsnet.model import CapsnetError, Predictor
from capsnet.model.data.samples import usable
from capsnet.model.kinds.reader.forms.corrected import reader_samples
from capsnet.model.training import train
from tests.forms import A4, fields_csv, form_page
from tests.pictures import FIXTURES, sheet
from tests.processes import capsnet

HEADER = "path;page;zip;zip_status;'=sum;'=sum_status;error;split\n"
ROWS = [
    "scans.tif;1;'03268;ok;27,5;Checked;;train",
    "scans.tif;2;;error;;error;no match;train",
    "scans.tif;3;999;uncertain;;blank;;test",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("form")
    first, *others = form_page(["03268", "27.50"]).rotate(180), sheet(A4), form_page(["945", ""], shift=(8, 8))
    first.save(folder / "scans.tif", save_all=True, append_images=others, compression="tiff_lzw")
    form_page(["", ""]).save(folder / "blank.png")
    (folder / "form.csv").write_text(fields_csv("zip", "=sum").replace("bottom", "bottom,digits,decimals") + ",,2")
    return folder


def samples(folder, *rows, header=HEADER, form="form.csv"):
    (folder / "table.csv").write_text(header + "\n".join(rows), "utf-8-sig")
    return usable(reader_samples(str(folder / "table.csv"), None, folder / form, folder / "blank.png"))


def test_trusted_cells_become_upright_fields_and_doubtful_ones_do_not(folder, caplog):
    found = samples(folder, *ROWS)
    assert [(sample.path.partition("#")[2], sample.label, sample.split) for sample in found] == [
        ("page=1&field=zip", "03268", "train"),
        ("page=1&field==sum", "27.50", "train"),
        ("page=3&field==sum", "", "test"),
    ]
    assert Predictor("numbers").read(found[0].source).text == "03268"
    assert "left out 2 unreadable, 1 doubtful" in caplog.text


def test_with_no_reference_the_tables_first_page_serves_though_it_has_no_checked_cell(folder, tmp_path):
    form_page(["1", "2"]).save(tmp_path / "first.png")
    (table := tmp_path / "table.csv").write_text(
        f"path,page,zip,zip_status\nfirst.png,1,1,uncertain\n{folder / 'scans.tif'},3,945,checked"
    )
    [sample] = usable(reader_samples(str(table), None, folder / "form.csv"))
    assert Predictor("numbers").read(sample.source).text == "945"


def test_a_note_or_a_page_that_does_not_match_is_named_and_left_out(folder, caplog):
    rows = "scans.tif,1,illegible,3", "scans.tif,2,1,2", "scans.tif,4,1,2"
    assert [sample.label for sample in samples(folder, *rows, header="path,page,zip,=sum\n")] == ["3.00"]
    assert all(words in caplog.text for words in ("'illegible'", "does not match", "ends at page 3"))


def test_a_lost_zero_is_named_and_not_learned(folder, caplog):
    (folder / "five.csv").write_text(fields_csv("zip").replace("bottom", "bottom,digits") + ",5")
    rows, header = ("scans.tif,1,3268,checked", "scans.tif,3,'945,checked"), "path,page,zip,zip_status\n"
    assert [sample.label for sample in samples(folder, *rows, header=header, form="five.csv")] == ["945"]
    assert "line 2, the field 'zip': 3268 has 4 digits, not 5" in caplog.text and "zero" in caplog.text


@pytest.mark.parametrize(("other", "kept"), [("3.25", ["7.75", "3.25"]), ("3.20", ["12.5", "7.75", "3.20"])])
def test_a_lost_last_zero_is_known_by_its_column(folder, caplog, other, kept):
    rows = ("scans.tif,1,12.5", "scans.tif,3,7.75", f"blank.png,1,{other}")
    assert [sample.label for sample in samples(folder, *rows, header="path,page,zip\n")] == kept
    assert ("12.5 has fewer decimals" in caplog.text) == ("12.5" not in kept)


@pytest.mark.parametrize(
    ("rows", "header", "words"),
    [
        (["scans.tif;1;1;fine;;;;train"], HEADER, "line 2, the field 'zip': the status 'fine' is unknown"),
        (["scans.tif;0;1;ok;;;;train"], HEADER, "the page '0'"),
        ([ROWS[1], ROWS[1]], HEADER, "line 3 lists page 2"),
        (["moved.tif;1;1;ok;;;;train"], HEADER, "keep it beside its scans"),
        (["scans.tif,1"], "path,total\n", "no column named as a field"),
    ],
)
def test_a_wrong_table_is_refused(folder, rows, header, words):
    with pytest.raises(CapsnetError, match=words):
        samples(folder, *rows, header=header)


def test_the_table_trains_and_measures_a_reader(folder, tmp_path):
    (table := folder / "all.csv").write_text(HEADER + "\n".join(row.replace("test", "train") for row in ROWS))
    form = {"fields": folder / "form.csv", "reference": folder / "blank.png"}
    out = train(table, tmp_path / "mine", init=FIXTURES / "format-2/reader/checkpoint", generate=0, epochs=1, **form)
    counts = json.loads((out / "card.json").read_text())["training"]
    assert counts["training_images"] + counts["validation_images"] == 3
    with pytest.raises(CapsnetError, match="for a reader"):
        train(table, tmp_path / "other", **form)

    options = ["--reference", "blank.png", "--json", "--checkpoint"]
    own = json.loads(capsnet("evaluate", table, "--fields", "form.csv", *options, "numbers", cwd=folder).stdout)
    assert (own["images"], own["left_out"]) == (1, {"not checked": 2, "unreadable": 2, "doubtful and not checked": 1})
    table.write_text(table.read_text().replace(";ok", ";checked").replace(";blank", ";checked"))
    assert (
        "trained on 2 of these 3"
        in capsnet("evaluate", table, "--fields", "form.csv", *options, out, cwd=folder).stderr
    )

    # Nine digits do not fit, which shows that each field is read as the form describes it.
    (folder / "odd.csv").write_text(fields_csv("zip").replace("bottom", "bottom,digits,decimals") + ",9,")
    plain, odd = (
        json.loads(capsnet("evaluate", table, "--fields", fields, *options, "numbers", cwd=folder).stdout)
        for fields in ("form.csv", "odd.csv")
    )
    assert (plain["images"], plain["error"], odd["statuses"]["uncertain"]) == (3, 0, 1)
