import base64
import csv
import io
import json
import re

import numpy as np
import pytest
from PIL import Image

from capsnet.model.data.samples import usable
from capsnet.model.kinds.reader.data import field_samples
from tests.forms import fields_csv, form_page, number
from tests.pictures import sheet
from tests.processes import capsnet


def table(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


def describe_form(folder, *names):
    (folder / "form.csv").write_text(fields_csv(*names))


def test_a_line_or_an_object_for_each_image(tmp_path, http):
    number("3268").save(file := tmp_path / "amount.png")
    assert capsnet("read", file).stdout.startswith(f"{file}: 3268 (confidence ")
    served = http.post("/v1/read?digits=4", content=file.read_bytes()).json()
    assert (
        json.loads(capsnet("read", file, "--json", "--digits", "4").stdout) == {"path": str(file), "page": 1} | served
    )


def test_forms_become_a_row_for_each_page(tmp_path):
    (tmp_path / "scans").mkdir()
    first, *others = form_page(["03268", "27.5"]), form_page(["945", ""], shift=(9, 7)), form_page(["7", "-40"])
    first.save(tmp_path / "scans/=1.tif", save_all=True, append_images=others, compression="tiff_lzw")
    sheet((300, 300)).save(tmp_path / "scans/small.png")
    describe_form(tmp_path, "zip", "=total")
    for copy in "xy":  # enough pages for two processes
        others[0].save(tmp_path / f"scans/{copy}.png")
    rows = table(done := capsnet("read", "scans", "--fields", "form.csv", "--csv", cwd=tmp_path, status=1))
    assert list(rows[0]) == [
        *("path", "page", "zip", "zip_status", "'=total", "'=total_status", "error"),
        *("zip_confidence", "'=total_confidence"),
    ]
    assert 0.5 < float(rows[0]["zip_confidence"]) <= 1 and float(rows[1]["'=total_confidence"]) == 0
    assert [(row["page"], row["zip"], row["'=total"]) for row in rows[:3]] == [
        *(("1", "'03268", "27.5"), ("2", "945", ""), ("3", "7", "'-40"))
    ]
    assert [row["'=total_status"] for row in rows] == [*["uncertain"] * 3, "error", *["uncertain"] * 2]
    assert "does not match" in rows[3]["error"] and [row["zip"] for row in rows[4:]] == ["945", "945"]
    assert "every field is uncertain" in done.stderr and "(--reference)" in done.stderr


def test_a_stack_of_pdfs_is_aligned_in_order_on_several_cores(tmp_path):
    (tmp_path / "scans").mkdir()
    texts = [["03268", "27.5"], ["945", ""], ["40", "3268"]]
    first, *others = form_page(texts[0], shift=(9, 16)), form_page(texts[1]).rotate(180), sheet((1260, 1782))
    first.save(tmp_path / "scans/a.PDF", "PDF", save_all=True, append_images=others, resolution=150, quality=90)
    (tmp_path / "scans/b.pdf").write_bytes(b"%PDF-1.7")
    form_page(texts[2]).rotate(90, expand=True).save(tmp_path / "scans/c.png")
    form_page(texts[0]).reduce(2).save(tmp_path / "scans/d.png")
    form_page(["", ""]).save(tmp_path / "blank.png")
    describe_form(tmp_path, "zip", "total")
    done = capsnet(
        "read", "scans", "--fields", "form.csv", "--reference", "blank.png", "--json", cwd=tmp_path, status=1
    )
    pages = list(map(json.loads, done.stdout.splitlines()))
    assert [(page["path"][6:], page["page"], page.get("code")) for page in pages] == [
        *(("a.PDF", 1, None), ("a.PDF", 2, None), ("a.PDF", 3, "page_mismatch"), ("b.pdf", 1, "damaged_image")),
        *(("c.png", 1, None), ("d.png", 1, None)),
    ]
    read = [[field["text"] for field in page["fields"].values()] for page in pages if "fields" in page]
    assert read == [*texts, texts[0]] and "2 of 6 images not read" in done.stderr


def test_a_reference_needs_fields():
    assert "with --fields" in capsnet("read", "a.png", "--reference", "b.png", status=1).stderr


def test_digits_that_every_field_overrides_are_refused(tmp_path):
    (tmp_path / "form.csv").write_text(fields_csv("zip").replace("bottom", "bottom,digits") + ",5")
    said = capsnet("read", "a.png", "--fields", "form.csv", "--digits", "3", cwd=tmp_path, status=1).stderr
    assert "--digits would have no effect" in said


def test_the_table_of_single_fields_is_training_data(tmp_path):
    for name, text in (("=a", "007"), ("b", "2.50"), ("c", "")):
        number(text).save(tmp_path / f"{name}.png")
    (tmp_path / "d.png").write_bytes(b"text")
    done = capsnet("read", ".", "--csv", cwd=tmp_path, status=1)
    assert [row["text"] for row in table(done)] == ["'007", "'2.50", "", ""]
    (tmp_path / "fields.csv").write_text(done.stdout)
    samples = usable(field_samples(str(tmp_path / "fields.csv")))
    assert [(sample.source.name, sample.label) for sample in samples] == [
        ("=a.png", "007"),
        ("b.png", "2.50"),
        ("c.png", ""),
    ]


def test_a_field_may_not_take_a_columns_name(tmp_path):
    describe_form(tmp_path, "page")
    [line] = capsnet("read", "a.png", "--fields", "form.csv", "--csv", cwd=tmp_path, status=1).stderr.splitlines()
    assert "two columns named 'page'" in line


def test_evaluate_counts_known_mistakes(tmp_path):
    labels = {"3268": "3268", "27.5": "275", "945": "9", "": ""}
    for index, written in enumerate(labels):
        number(written).save(tmp_path / f"{index}.png")
    rows = "".join(f"{index}.png,{label}\n" for index, label in enumerate(labels.values()))
    (tmp_path / "fields.csv").write_text(f"path,text\n{rows}")
    options = ["fields.csv", "--checkpoint", "numbers"]
    report = json.loads(capsnet("evaluate", *options, "--json", cwd=tmp_path).stdout)
    assert [report[name] for name in ("error", "digits_error", "character_error")] == [2 / 4, 1 / 4, 3 / 8]
    assert report["coverage"][0] == {"confidence": 0, "answered": 3 / 4, "error": pytest.approx(2 / 3)}
    assert "character error    37.50%" in capsnet("evaluate", *options, "--mistakes", "wrong.csv", cwd=tmp_path).stdout
    assert len((tmp_path / "wrong.csv").read_text().splitlines()) == 3
    capsnet("evaluate", *options, "--mistakes", "wrong.html", cwd=tmp_path)
    page = (tmp_path / "wrong.html").read_text()
    assert re.findall("<strong>(.*?)<", page) == ["Wrong", "Wrong only in a separator"]
    red, _, blue = np.asarray(Image.open(io.BytesIO(base64.b64decode(re.findall('base64,(.*?)"', page)[0]))), int).T
    assert (blue - red > 40).mean() > 0.01  # the boxes
