"""The output of `capsnet evaluate --mistakes`: a page that needs no other file, or a table."""

import base64
import io
from html import escape
from pathlib import Path

from PIL import Image, ImageDraw

from capsnet.model.data.text import printable, to_csv
from capsnet.model.errors import CapsnetError
from capsnet.model.evaluation.answers import Answer, worst_first
from capsnet.model.images.decode import decode, open_image
from capsnet.model.system.atomic import check_writable, write_atomically

_MOST_PICTURES = 1000  # about 10 MB
_THUMBNAIL = (240, 180)
_BOX = "#2563c9"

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


def check_destination(file: Path, data: str) -> None:
    """Before the images are measured, which may take long."""
    if file.suffix.lower() not in (".html", ".csv"):
        raise CapsnetError(f"--mistakes must end in .html or .csv, unlike {file}")
    if file.resolve() == Path(data).resolve():
        raise CapsnetError(f"--mistakes would overwrite the data {data}: choose another name")
    check_writable(file.parent)


def write_mistakes(answers: list[Answer], title: str, file: Path) -> None:
    mistakes = worst_first(answers)
    write_atomically(file, _table(mistakes) if file.suffix.lower() == ".csv" else _page(mistakes, len(answers), title))


def _table(mistakes: list[Answer]) -> bytes:
    names = list(dict.fromkeys(measured.name for one in mistakes for measured in one.measures))
    rows = [["path", "label", "answer", "confidence", "status", "reason"]]
    rows[0] += [name + suffix for name in names for suffix in ("", "_answer", "_margin")]
    for one in mistakes:
        numbers = {each.name: map(repr, (each.truth, each.given, each.margin)) for each in one.measures}
        rows.append([one.sample.path, one.truth, one.given or "", _confidence(one), one.status, one.reason or ""])
        rows[-1] += [cell for name in names for cell in numbers.get(name, [""] * 3)]
    return to_csv(rows)


def _page(mistakes: list[Answer], images: int, title: str) -> bytes:
    wrong = sum(not mistake.right for mistake in mistakes)
    summary = f"Of {images} images, {wrong} are wrong, and {len(mistakes) - wrong} more are right but uncertain"
    summary += ", or badly measured. " if any(mistake.measures for mistake in mistakes) else ". "
    summary += "The worst come first. Where the model is sure of a wrong answer, check the label."
    if len(mistakes) > _MOST_PICTURES:
        summary += f" These are the first {_MOST_PICTURES}: a name that ends in .csv lists them all."
    figures = "\n".join(map(_figure, mistakes[:_MOST_PICTURES]))
    return _PAGE.format(title=_text(title), summary=summary, figures=figures).encode()


def _figure(mistake: Answer) -> str:
    confidence = _confidence(mistake)
    notes = [mistake.status, (mistake.reason or "").replace("_", " "), confidence and f"confidence {confidence}"]
    measures = "".join(
        f"<br>{_text(one.name)}: <b>{one.truth:g}</b>, measured as <b>{one.given:g}</b> ± {one.margin:g}"
        for one in mistake.measures
    )
    return (
        f'<figure class="{"right" if mistake.right else "wrong"}"><img alt="" src="{_thumbnail(mistake)}">'
        f"<figcaption><strong>{_verdict(mistake)}</strong><br>"
        f"Label: <b>{_text(mistake.truth)}</b><br>Answer: <b>{_text(mistake.given or '')}</b>"
        f"{measures}<small>{', '.join(filter(None, notes))}</small><small>{_text(mistake.sample.path)}</small>"
        "</figcaption></figure>"
    )


def _verdict(mistake: Answer) -> str:
    if mistake.right:
        return "Right, but doubtful" if mistake.status == "uncertain" else "Badly measured"
    return "Wrong only in a separator" if mistake.only_separators_differ else "Wrong"


def _thumbnail(mistake: Answer) -> str:
    picture, file = decode(open_image(mistake.sample.source)), io.BytesIO()
    image = Image.fromarray(picture.pixels).convert("RGB")
    image.thumbnail(_THUMBNAIL)
    scale = [image.width / picture.width, image.height / picture.height] * 2
    for box in mistake.boxes:
        ImageDraw.Draw(image).rectangle([side * share for side, share in zip(box, scale, strict=True)], outline=_BOX)
    image.save(file, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def _confidence(mistake: Answer) -> str:
    return "" if mistake.confidence is None else f"{mistake.confidence:.3f}"


def _text(text: str) -> str:
    return escape(printable(text))
