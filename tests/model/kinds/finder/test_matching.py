"""Matching and AP, against COCO's own and on cases worked by hand."""

import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from capsnet.model.kinds.finder.labels import Picture
from capsnet.model.kinds.finder.matching import FALSE, IGNORED, Found, Tally, match

NAN = float("nan")


def placed(places, classes):
    """Classes, boxes and centres, from boxes or from points."""
    places = np.array(places, np.float32).reshape(len(places), -1 if len(places) else 4)
    boxes = places if places.shape[1] == 4 else np.full((len(places), 4), NAN, np.float32)
    return np.zeros(len(places), int) + classes, boxes, (places[:, :2] + places[:, -2:]) / 2


def truth(places, classes=0, arrow=(NAN, NAN), ignored=(), ignored_classes=None):
    arrows, outlines = np.tile(np.float32(arrow), (len(places), 1)), np.zeros((len(places), 4, 2))
    regions = np.float32(ignored).reshape(-1, 4)
    return Picture(Path(), (999, 999), None, *placed(places, classes), arrows, outlines, regions, ignored_classes)


def found(places, probabilities, classes=0):
    classes, boxes, centres = placed(places, classes)
    return Found(classes, np.float32(probabilities), boxes, centres)


def tally(pairs, class_count=1):
    return Tally.of([(answer, true, match(answer, true)) for answer, true in pairs], class_count)


def random_case(random):
    """On a coarse grid, so that overlaps and probabilities tie. The class 3 is never true."""

    def boxes(count, largest):
        starts = random.integers(0, 10, (count, 2))
        return np.hstack([starts, starts + random.integers(2, largest, (count, 2))])

    true, classes = boxes(count := random.integers(0, 30), 6), random.integers(0, 3, count)
    again = random.integers(0, count, 4 * count) if count else np.arange(0)
    places = np.vstack([true[again] + random.integers(0, 2, (len(again), 4)), boxes(40, 6)])
    guesses = np.append(classes[again], random.integers(0, 4, 40))
    answer = found(places, random.integers(1, 30, len(places)) / 32, guesses)
    return answer, truth(true, classes, ignored=boxes(2, 9), ignored_classes=random.integers(0, 3, 2))


def cocos_precisions(pairs):
    def coco(rows):
        dataset = COCO()
        dataset.dataset = {
            "images": [{"id": k} for k in range(len(pairs))],
            "categories": [{"id": j} for j in range(4)],
        }
        dataset.dataset["annotations"] = [
            {"id": n, "image_id": k, "category_id": int(j), "bbox": np.append(box[:2], box[2:] - box[:2]).tolist()}
            | {"area": 1, "iscrowd": crowd, "score": float(score)}
            for n, (k, j, box, crowd, score) in enumerate(rows, 1)
        ]
        dataset.createIndex()
        return dataset

    true, answers = [], []
    for k, (answer, picture) in enumerate(pairs):
        true += [(k, j, box, 0, 1) for j, box in zip(picture.classes, picture.boxes, strict=True)]
        true += [(k, j, box, 1, 1) for j, box in zip(picture.ignored_classes, picture.ignored, strict=True)]
        answers += [
            (k, j, box, 0, p) for j, box, p in zip(answer.classes, answer.boxes, answer.probabilities, strict=True)
        ]
    judge = COCOeval(coco(true), coco(answers), "bbox")
    judge.params.iouThrs, judge.params.maxDets, judge.params.areaRng = np.array([0.5]), [10**6], [[0, 1e10]]
    judge.evaluate()
    judge.accumulate()
    precisions = judge.eval["precision"][0, :, :, 0, 0].mean(axis=0)
    return np.where(precisions < 0, NAN, precisions)


@pytest.mark.parametrize("seed", range(20))
def test_each_classs_ap_is_cocos(seed):
    random = np.random.default_rng(seed)
    pairs = [random_case(random) for _ in range(4)]
    expected = cocos_precisions(pairs)
    assert 0 < np.nanmean(expected) < 1 and np.isnan(expected[3])
    np.testing.assert_allclose(tally(pairs, 4).average_precisions(), expected, atol=1e-12)


def test_the_likeliest_takes_the_thing_and_only_in_its_class():
    answer = found([[0, 0, 10, 10], [0, 0, 10, 20], [0, 0, 10, 10]], [0.5, 0.6, 0.9], [0, 0, 1])
    assert match(answer, truth([[0, 0, 10, 10]])).tolist() == [FALSE, 0, FALSE]


def test_touching_things_are_two():
    boxes = [[0, 0, 10, 10], [2, 0, 12, 10]]
    assert match(found(boxes[::-1], [0.9, 0.8]), truth(boxes)).tolist() == [1, 0]


@pytest.mark.parametrize(("x", "expected"), [(60, 0), (60.5, FALSE)])
def test_arrows_and_points_match_within_a_quarter_of_the_length(x, expected):
    assert match(found([[x - 1, 49, x + 1, 51]], [1]), truth([[0, 0, 100, 100]], arrow=(24, 32))).tolist() == [expected]
    assert match(found([[x, 50]], [1]), truth([[50, 50]]), point_length=40).tolist() == [expected]


def test_bare_points_need_a_length():
    with pytest.raises(ValueError, match="point_length"):
        match(found([[1, 1]], [1]), truth([[1, 1]]))


def test_what_falls_in_an_ignored_region_counts_neither_way():
    true = truth([[0, 0, 10, 10]], ignored=[[0, 0, 50, 50]])
    answer = found([[0, 0, 10, 10], [20, 20, 30, 30], [48, 0, 58, 10]], [0.7, 0.9, 0.8])
    assert match(answer, true).tolist() == [0, IGNORED, FALSE]
    assert tally([(answer, true)]).at(0) == (0.5, 1, 2 / 3)
    assert match(found([[20, 20], [60, 20]], [1, 1]), true).tolist() == [IGNORED, FALSE]
    assert match(answer, replace(true, ignored_classes=np.array([1]))).tolist() == [0, FALSE, FALSE]


def test_precision_recall_and_f1_at_a_threshold():
    boxes = [[20 * k, 0, 20 * k + 10, 10] for k in range(6)]
    counted = tally(
        [(found(boxes[1:], [0.875, 0.75, 0.25, 0.25, 0.25], [0, 1, 0, 0, 0]), truth(boxes[:4], [0, 0, 1, 0]))], 2
    )
    assert counted.at(0.75) == (1, 0.5, 2 / 3)
    assert counted.at(0.25) == (0.6, 0.75, 2 / 3)
    assert counted.at(0.25, only_class=1) == (1, 1, 1)


def test_nothing_found_and_nothing_there():
    assert tally([(found([], []), truth([[0, 0, 5, 5]]))]).average_precisions().tolist() == [0]
    for counted in (tally([]), tally([(found([[0, 0, 5, 5]], [1]), truth([]))])):
        assert np.isnan(counted.average_precisions()).all() and counted.at(0.5) == (0, 0, 0)


def test_five_thousand_things_all_count_in_little_memory():
    starts = 12 * np.indices((50, 100)).reshape(2, -1).T
    boxes, order = np.hstack([starts, starts + 10]), np.random.default_rng(0).permutation(5000)
    tracemalloc.start()
    matches = match(found(boxes[order] + 1, order[::-1] / 5000), truth(boxes))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert matches.tolist() == order.tolist() and peak < 40e6
