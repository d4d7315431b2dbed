"""The output of `capsnet evaluate --mistakes`: a page that needs no other file, or a table."""

import base64
import csv
import io
import math
from collections.abc import Callable, Iterable, Sequence
from html import escape
from pathlib import Path
from statistics import fmean, median

from PIL import Image, ImageDraw, ImageOps

from capsnet.model.data.samples import Sample, as_one
from capsnet.model.data.text import printable, to_csv, unguarded
from capsnet.model.errors import CapsnetError
from capsnet.model.evaluation.answers import Answer, SomeAnswer, worst_first
from capsnet.model.images.decode import decode, open_image
from capsnet.model.system.outputs import check_outputs

_MOST_PICTURES = 1000  # about 10 MB
_THUMBNAIL = (240, 180)
_GIVEN, _TRUE = "#2563c9", "#2b8a3e"
_COLUMNS = ["path", "label", "answer", "confidence", "status", "reason"]
_DOUBTS = {
    "no_class": "no class is clearly present",
    "several_classes": "more than one class fits",
    "unfamiliar": "it is unlike the training images",
    "unclear": "it is hard to make out",
    "does_not_fit": "it does not fit the field's digits or decimals",
    "several_numbers": "there seems to be more than one number",
    "ambiguous_separator": "the separator may mark thousands or decimals",
}

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
  :root {{ color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif; }}
  body {{ margin: 1.5rem; overflow-wrap: anywhere; }}
  main {{ display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(240px, 1fr)); }}
  figure {{ margin: 0; padding-top: .5rem; border-top: 4px solid #8888; }}
  figure.wrong {{ border-color: #d9480f; }}
  img {{ width: 100%; height: 180px; object-fit: contain; background: #8882; }}
  small {{ display: block; opacity: .75; }}
</style>
<h1>{title}</h1>
<p>{summary}</p>
<main>
{figures}
</main>
</html>
"""


def check_mistakes(file: Path, inputs: Iterable[str | Path | None], samples: Callable[[], list[Sample]]) -> None:
    """Before the images are measured, which may take long."""
    if file.suffix.lower() not in (".html", ".csv"):
        raise CapsnetError(f"--mistakes must end in .html or .csv, unlike {file}")
    check_outputs([file], inputs, lambda old: _is_page(old) or _is_uncorrected_table(old, samples))


def _is_page(file: Path) -> bool:
    start = _PAGE.partition("{title}")[0] + "Mistakes of "
    return (content := file.read_bytes()).startswith(start.encode()) and content.endswith(b"</main>\n</html>\n")


def _is_uncorrected_table(file: Path, samples: Callable[[], list[Sample]]) -> bool:
    """It is spelled as `mistakes_table` spells it, has a model's statuses, and has the data's own labels and values."""
    content = file.read_bytes()
    header, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    names = header[len(_COLUMNS) :: 3]
    if to_csv([header, *rows]) != content or header != _header(names):
        return False
    known = {
        (
            one.path,
            as_one(one.labels),
            *(repr(one.values[name]) if one.values.get(name) is not None else "" for name in names),
        )
        for one in samples()
    }
    return all(
        tuple(map(unguarded, row[:2] + row[len(_COLUMNS) :: 3])) in known and row[4] in ("ok", "uncertain", "blank")
        for row in rows
    )


def _header(measures: list[str]) -> list[str]:
    return _COLUMNS + [name + suffix for name in measures for suffix in ("", "_answer", "_margin")]


def mistakes_table(answers: Sequence[Answer]) -> bytes:
    mistakes = worst_first(answers)
    names = list(dict.fromkeys(measured.name for one in mistakes for measured in one.measures))
    rows = [[*_header(names), "rival", "index"]]
    for one in mistakes:
        numbers = {each.name: map(repr, (each.truth, each.given, each.margin)) for each in one.measures}
        rows.append([one.sample.path, one.truth, one.given or "", _confidence(one), one.status, one.reason or ""])
        rows[-1] += [cell for name in names for cell in numbers.get(name, [""] * 3)]
        rows[-1] += [one.rival[0] if one.rival else "", "" if one.sample.index is None else str(one.sample.index)]
    return to_csv(rows)


def mistakes_page(answers: Sequence[Answer], title: str) -> bytes:
    mistakes = worst_first(answers)
    measured = [each for answer in answers for each in answer.measures]
    summary = ""
    for name in dict.fromkeys(each.name for each in measured):
        errors = [each.error for each in measured if each.name == name]
        summary += (
            f"The error of {html_text(name)} has a median of {median(errors):.3g} and a mean of {fmean(errors):.3g}. "
        )
    wrong = sum(not mistake.right or mistake.outside_margin for mistake in mistakes)
    others = "far off or uncertain" if measured else "right but uncertain"
    summary += f"Of {len(answers)} images, {wrong} are wrong{' or outside their margin' * bool(measured)}, "
    summary += f"and {len(mistakes) - wrong} more are {others}. "
    summary += "The worst come first. Where the model is sure of a wrong answer, check the label."
    if any(each.full_turn for each in measured):
        summary += " The blue arrow is the answer and the green line is the label, both with 0 straight up."
    return page_of(title, summary, mistakes, _figure)


def page_of(
    title: str,
    summary: str,
    mistakes: Sequence[SomeAnswer],
    figure: Callable[[SomeAnswer], str],
    most: int = _MOST_PICTURES,
) -> bytes:
    """`summary` and each `figure` are HTML."""
    if len(mistakes) > most:
        summary += f" These are the first {most}: a name that ends in .csv lists them all."
    figures = "\n".join(map(figure, mistakes[:most]))
    return _PAGE.format(title=html_text(title), summary=summary, figures=figures).encode()


def _figure(mistake: Answer) -> str:
    sample = mistake.sample
    lines = [
        f"{html_text(one.name)}: <b>{one.truth:g}</b>, measured as <b>{one.given:g}</b> ± {one.margin:g}"
        for one in mistake.measures
    ]
    notes: list[str] = [mistake.status]
    if mistake.reason:
        notes = [f"{mistake.status}: {_DOUBTS.get(mistake.reason, mistake.reason.replace('_', ' '))}"]
    if mistake.rival or not (mistake.right and mistake.measures):  # a single class says nothing
        lines += [f"Label: <b>{html_text(mistake.truth)}</b>", f"Answer: <b>{html_text(mistake.given or '')}</b>"]
        notes += [f"confidence {_confidence(mistake)}"] * (mistake.confidence is not None)
    if mistake.rival:
        lines.append(f"Next likeliest: <b>{html_text(mistake.rival[0])}</b>, of length {mistake.rival[1]:.2f}")
    kind = "doubtful" if mistake.right and mistake.status == "uncertain" and not mistake.outside_margin else "wrong"
    place = sample.path if sample.index is None else f"index {sample.index} ({sample.split})"
    return (
        f'<figure class="{kind}"><img alt="" src="{_thumbnail(mistake)}">'
        f"<figcaption><strong>{_verdict(mistake)}</strong><br>{'<br>'.join(lines)}"
        f"<small>{html_text(', '.join(notes))}</small><small>{html_text(place)}</small></figcaption></figure>"
    )


def _verdict(mistake: Answer) -> str:
    """A measure is never called right, since a wide margin holds even a reading that is far off."""
    if not mistake.right:
        return "Wrong only in a separator" if mistake.only_separators_differ else "Wrong"
    if mistake.outside_margin:
        return "Wrong: outside its margin"
    if mistake.measures:
        return "Doubtfully measured" if mistake.status == "uncertain" else "Far off, though within its margin"
    return "Right, but doubtful"


def _thumbnail(mistake: Answer) -> str:
    picture, file = decode(open_image(mistake.sample.source)), io.BytesIO()
    image = Image.fromarray(picture.pixels).convert("RGB")
    image.thumbnail(_THUMBNAIL)
    for one in mistake.measures:
        if one.full_turn:
            image = ImageOps.contain(image, _THUMBNAIL)  # a small dial is enlarged, so that the arrow is fine
            _draw_hand(image, one.truth / one.full_turn, _TRUE, head=False)
            _draw_hand(image, one.given / one.full_turn, _GIVEN, head=True)
    scale = [image.width / picture.width, image.height / picture.height] * 2
    for box in mistake.boxes:
        ImageDraw.Draw(image).rectangle([side * share for side, share in zip(box, scale, strict=True)], outline=_GIVEN)
    image.save(file, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def _draw_hand(image: Image.Image, turns: float, colour: str, head: bool) -> None:
    """From the middle, and clockwise from straight up."""

    def point(reach: float, aside: float = 0) -> tuple[float, float]:
        radius, angle = reach * min(image.size) / 2, math.tau * (turns % 1) + aside
        return image.width / 2 + radius * math.sin(angle), image.height / 2 - radius * math.cos(angle)

    draw = ImageDraw.Draw(image)
    for fill, width in (("white", 5), (colour, 3)):
        draw.line([point(0), point(0.85)], fill, width)
    if head:
        draw.polygon([point(0.98), point(0.78, -0.13), point(0.78, 0.13)], colour, "white")


def _confidence(mistake: Answer) -> str:
    return "" if mistake.confidence is None else f"{mistake.confidence:.3f}"


def html_text(text: str) -> str:
    return escape(printable(text))
