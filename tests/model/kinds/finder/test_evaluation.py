import shutil

import pytest

from capsnet.model import CapsnetError
from capsnet.model.data.seen import splits_csv
from capsnet.model.evaluation.evaluator import held_out, labelled_samples
from capsnet.model.kinds.finder.evaluation import FinderEvaluator
from capsnet.model.recipe import recipe_of
from capsnet.model.tasks.base import load_model
from tests.arrows import FINDER, THREE, Arrow, picture, write_labels

SIZE = 200, 130


@pytest.fixture(scope="module")
def evaluator():
    return FinderEvaluator(load_model(FINDER))


def samples_of(evaluator, table):
    return labelled_samples(evaluator.model, recipe_of([str(table)], {}))


def test_each_kind_of_mistake_is_counted_and_shown(evaluator, tmp_path):
    """The labels of <b>.png lack the blue arrow, reverse a red one, and add two that are not there."""
    wrong = [THREE[0]._replace(angle=180), THREE[2], Arrow("red", 40, 100, 90), Arrow("red", 100, 105, 90)]
    table = write_labels(tmp_path, [("a.png", SIZE, THREE), ("<b>.png", SIZE, wrong), ("empty.png", SIZE, [])])
    picture().save(tmp_path / "<b>.png")
    picture().save(tmp_path / "unlabelled.png")
    report, answers = evaluator.evaluate(held_out(samples_of(evaluator, table), str(FINDER), "test"))
    blue, red, overall = report.classes["blue"], report.classes["red"], report.overall
    assert (report.images, report.left_out) == (3, {"pictures with no labels": 1})
    assert (blue.things, blue.found, blue.precision, blue.recall) == (1, 2, 0.5, 1)
    assert (red.things, red.found, red.precision, red.average_precision) == (6, 4, 1, pytest.approx(67 / 101))
    assert (overall.f1, report.count_error, report.exact_counts) == pytest.approx((10 / 13, 1 / 3, 2 / 3))
    assert (report.angles.things, report.angles.reversed) == (5, 0.2) and report.angles.within_margin <= 0.8
    assert report.angles.median_error < 20 and "head for tail      20.00%" in report.lines()
    page = evaluator.mistakes_page(answers, "title").decode()
    assert page.count("<figure") == 1 and "&lt;b&gt;.png" in page
    assert all(words in page for words in ("2 missed", "1 false", "1 reversed"))
    rows = evaluator.mistakes_table(answers).decode().splitlines()[1:]
    assert sorted(row.split(",")[1] for row in rows) == ["false", "missed", "missed", "reversed"]


def test_calibrating_doubts_the_false_things(evaluator, tmp_path):
    table = write_labels(tmp_path, [("a.png", SIZE, THREE)])
    [answer] = evaluator.evaluate(samples_of(evaluator, table))[1]
    *_, kept, faintest = (one.thing for one in answer.judged if one.thing.status == "ok")
    write_labels(tmp_path, [("a.png", SIZE, [arrow for arrow in THREE if abs(arrow.x - faintest.x) > 20])])
    picture().save(tmp_path / "a.png")
    tightened = evaluator.tighten(samples_of(evaluator, table), 0.01)
    assert (tightened.unit, tightened.count, tightened.before.wrong, tightened.after.wrong) == ("objects", 3, 1, 0)
    assert faintest.probability < tightened.card.calibration.min_confidence < kept.probability


def test_classes_are_matched_by_name(evaluator, tmp_path):
    table = write_labels(tmp_path, [("a.png", SIZE, THREE)])
    table.write_text(table.read_text().replace("blue", "apple"))
    classes = evaluator.evaluate(samples_of(evaluator, table))[0].classes
    assert {name: one.recall for name, one in classes.items()} == {"blue": 0, "red": 1, "apple": 0}
    table.write_text(table.read_text().replace("red", "pear"))
    with pytest.raises(CapsnetError, match=r"the labels are 'apple', 'pear', but .* finds 'blue', 'red'"):
        samples_of(evaluator, table)


def test_training_pictures_never_measure_it(evaluator, tmp_path):
    samples = samples_of(evaluator, write_labels(tmp_path, [("a.png", SIZE, THREE), ("b.png", SIZE, THREE[:1])]))
    run = shutil.copytree(FINDER, tmp_path / "run")
    (run / "splits.csv").write_bytes(splits_csv(("path", "split"), [(samples[0], ("elsewhere.png", "train"))]))
    report, _ = evaluator.evaluate(held_out(samples, str(run), "test"))
    assert (report.overall.things, report.left_out) == (1, {"trained on": 1})
    with pytest.raises(CapsnetError, match=r"trained on 1 of these 1 images: give others$"):
        held_out(samples[:1], str(run), "test", or_trained_on=True)
