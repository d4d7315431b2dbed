import shutil

import numpy as np
import pytest
from PIL import Image

from capsnet.model import CapsnetError
from capsnet.model.data.samples import Sample, usable
from capsnet.model.data.seen import splits_csv
from capsnet.model.evaluation.evaluator import held_out, labelled_samples
from capsnet.model.kinds.classifier.evaluation import ClassifierEvaluator
from capsnet.model.recipe import Recipe
from capsnet.model.tasks.base import load_model
from tests.needles import MEASURER, write_needles
from tests.pictures import DIGIT_FILES, SEVEN, TINY


def measure(table, name):
    model = load_model(name)
    return model.checkpoint.kind.evaluator(model).evaluate(
        held_out(labelled_samples(model, Recipe((str(table),))), name, "test")
    )[0]


@pytest.mark.parametrize(("name", "label"), [("digits", "label"), ("numbers", "text")])
def test_a_models_own_answer_is_no_truth(tmp_path, name, label):
    files = [shutil.copy(SEVEN, tmp_path / f"{k}.png") for k in range(3)]
    rows = f"path,{label},status\n{files[0]},7,ok\n{files[1]},7,Uncertain\ncut.png,,error\n"
    (table := tmp_path / "t.csv").write_text(rows)
    with pytest.raises(CapsnetError, match=r"2 of these 2 labels are a model's own.*'checked'"):
        measure(table, name)
    table.write_text(f"{rows}{files[2]},1,checked\ngone.png,1,checked")
    report = measure(table, name)
    assert (report.images, report.error, report.skipped, report.left_out["not checked"]) == (1, 1, 4, 2)


@pytest.mark.parametrize(
    "table", ["path,label,answer,confidence,status\n{},7,1,0.9,ok", "path,label,status\n{},7,ok\ngone.png,7,scrapped"]
)
def test_a_status_that_is_not_about_the_label_does_not_count(tmp_path, table):
    (tmp_path / "t.csv").write_text(table.format(SEVEN))
    assert measure(tmp_path / "t.csv", "digits").images == 1


def test_a_runs_list_keeps_unchecked_labels_apart(tmp_path):
    rows = [(Sample(file, "0", "test", checked=bool(k)), (str(file), "0")) for k, file in enumerate(DIGIT_FILES[:2])]
    (tmp_path / "t.csv").write_bytes(splits_csv(("path", "label"), rows))
    assert measure(tmp_path / "t.csv", str(TINY)).left_out == {"not checked": 1}


@pytest.mark.parametrize("release", [3, 4])
def test_training_images_are_known_by_their_content(tmp_path, release):
    listed = splits_csv(("path", "split"), [(Sample(SEVEN, "7", "train"), ("moved.png", "train"))])
    (tmp_path / "splits.csv").write_bytes(listed if release > 3 else f"path,split\n{SEVEN},train".encode())
    with Image.open(SEVEN) as image:
        image.convert("RGB").save(tmp_path / "copy.bmp")
        samples = [Sample(source, "7", "train") for source in (tmp_path / "copy.bmp", np.array(image), DIGIT_FILES[0])]
    assert [one.left_out for one in held_out(samples, str(tmp_path), "test")] == ["trained on", "trained on", ""]
    assert len(usable(held_out(samples[:2], str(tmp_path), "test", or_trained_on=True))) == 2
    with pytest.raises(CapsnetError, match="trained on 2 of these 2"):
        held_out(samples[:2], str(tmp_path), "test")


def test_a_single_class_is_not_taken_for_a_right_answer(tmp_path):
    write_needles(tmp_path, 2)
    (table := tmp_path / "t.csv").write_text("path,reading\n0.png,1\n1.png,")  # it reads 6.37
    assert measure(table, str(MEASURER)).error == 1
    with pytest.raises(CapsnetError, match="single class"):
        ClassifierEvaluator(model := load_model(MEASURER)).tighten(labelled_samples(model, Recipe((str(table),))), 0.01)
