"""The output of `capsnet evaluate`."""

from capsnet.app.api.replies import to_json
from capsnet.model.data.text import printable
from capsnet.model.evaluation.confidence import Coverage
from capsnet.model.evaluation.scores import ENOUGH_IMAGES, error_range
from capsnet.model.kinds.classifier.evaluation import Evaluation
from capsnet.model.kinds.classifier.measures import MeasureReport
from capsnet.model.kinds.reader.evaluation import ReaderEvaluation


def print_evaluation(report: Evaluation | ReaderEvaluation, as_json: bool) -> None:
    if as_json:
        print(to_json(report).decode())
    elif isinstance(report, ReaderEvaluation):
        _print_reader(report)
    else:
        _print_classifier(report)


def print_left_out(counts: dict[str, int]) -> None:
    if counts:
        print("left out          ", ", ".join(f"{count} {reason}" for reason, count in counts.items()))


def _print_classifier(report: Evaluation) -> None:
    images = f"{report.images} images ({report.skipped} skipped)"
    print(f"{printable(report.model)} on {images}, {report.iterations} iterations")
    print_left_out(report.left_out)
    for measure in report.measures:
        _print_measure(measure)
    if report.measures:
        print("\nthe class" * (len(report.labels) > 1))
    if len(report.labels) > 1:
        _print_error(report.error, report.images)
        print(f"calibration error  {_percent(report.calibration_error)}")
    _print_statuses(report.statuses)
    if report.spread is not None:
        print(f"spread             {report.spread:g} inputs carry 80% of the winner (median)")
        print(f"lift               {report.lift:.2f} times the uniform coupling (median)")
    if len(report.labels) == 1:
        return
    _print_coverage(report.coverage)

    names = [f"{j} {printable(label)}" if label != str(j) else label for j, label in enumerate(report.labels)]
    side = max(map(len, [*names, "true class"]))
    cell = 1 + len(str(max(len(names), *map(max, report.confusion))))
    print(
        f"\n{'true class':{side}}    error  answers\n{'':{side + 10}}"
        + "".join(f"{j:{cell}}" for j in range(len(names)))
    )
    for name, error, counts in zip(names, report.class_errors, report.confusion, strict=True):
        print(f"{name:{side}} {_percent(error):>8} " + "".join(f"{count:{cell}}" for count in counts))


def _print_measure(report: MeasureReport) -> None:
    explained = "" if report.explained is None else f", R squared {report.explained:.3f}"
    print(f"\n{printable(report.name)}, on {report.images} images")
    print(f"error              median {report.median_error:.3g}, mean {report.mean_error:.3g}{explained}")
    print(f"margin             median {report.median_margin:.3g}, and it holds for {report.within_margin:.1%}")
    if any(report.worst):
        print("worst             ", f"\n{'':19}".join(map(printable, report.worst)))


def _print_reader(report: ReaderEvaluation) -> None:
    print(f"{printable(report.model)} on {report.images} fields ({report.skipped} skipped)")
    print_left_out(report.left_out)
    _print_error(report.error, report.images)
    print(f"by digits alone    {report.digits_error:.2%}, with signs and separators left aside")
    print(f"character error    {_percent(report.character_error)}")
    _print_statuses(report.statuses)
    print(f"error when ok      {_percent(report.ok_error)}")
    print(f"calibration error  {_percent(report.calibration_error)}")
    _print_coverage(report.coverage)


def _print_error(error: float, images: int) -> None:
    wrong = round(error * images)
    least, most = error_range(wrong, images)
    doubt = ": these are too few images to trust the figures" if images < ENOUGH_IMAGES else ""
    print(f"error              {error:.2%} ({wrong} wrong)")
    print(f"true error         likely from {least:.2%} to {most:.2%}{doubt}")


def _print_statuses(counts: dict[str, int]) -> None:
    print("statuses          ", ", ".join(f"{count} {status}" for status, count in counts.items()))


def _print_coverage(rows: list[Coverage]) -> None:
    if rows:
        print("\nconfidence  answered    error")
    for row in rows:
        print(f"   >= {row.confidence:.2f}  {row.answered:8.2%} {_percent(row.error):>8}")


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"
