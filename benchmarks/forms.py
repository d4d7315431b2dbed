"""Forms read right, and what reading them takes.

python -m benchmarks.forms scans FOLDER     real scans, listed in `values.csv`, with `fields.csv` traced on the first
python -m benchmarks.forms sheet            a generated sheet under each change, and the CPU time for 20 of its fields
python -m benchmarks.forms spoiled          100 fields of each kind: struck out, over the box's edge, showing through
python -m benchmarks.forms stack [PAGES...] the command's time and peak memory, for PDFs of 30 and of 300 pages
"""

import argparse
import csv
import io
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks import sheets, spoiled
from capsnet.model.images.decode import ImageSource
from capsnet.model.images.formats import use_one_thread
from capsnet.model.images.pages import pages_of
from capsnet.model.kinds.reader.forms.boxes import form_fields
from capsnet.model.kinds.reader.forms.task import Form, ReadForm
from capsnet.model.kinds.reader.results import PageReading, PageResult
from capsnet.model.kinds.reader.task import ReadQuery
from capsnet.model.tasks.base import load_model

TWENTY = dict(list(sheets.BOXES.items())[:20])
HEADINGS = "| Fields | Right | `ok` | Wrong but `ok` | Filled but `blank` | Pages refused |"


def reader(checkpoint: str, fields: Path | bytes, reference: ImageSource) -> ReadForm:
    return ReadForm(load_model(checkpoint, device="cpu"), Form.of(form_fields(fields, ReadQuery()), "auto", reference))


def counts(pages: Sequence[tuple[PageResult, Mapping[str, str | None]]]) -> str:
    """A truth of None is a field with no number, which may be anything but `ok`."""
    read = [
        (page.fields[name], text)
        for page, truth in pages
        if isinstance(page, PageReading)
        for name, text in truth.items()
    ]
    figures = (
        sum(len(truth) for _, truth in pages),
        sum(field.text == text for field, text in read),
        sum(field.status == "ok" for field, _ in read),
        sum(field.status == "ok" and field.text != text for field, text in read),
        sum(field.status == "blank" and bool(text) for field, text in read),
        sum(page.status == "error" for page, _ in pages),
    )
    return "| " + " | ".join(map(str, figures)) + " |"


def scans(checkpoint: str, folder: Path) -> None:
    truths = {folder / row.pop("path"): row for row in csv.DictReader((folder / "values.csv").read_text().splitlines())}
    task = reader(checkpoint, folder / "fields.csv", next(iter(truths)))
    print(HEADINGS)
    print(counts([(task.read_page(pages_of(file)[0]), truth) for file, truth in truths.items()]))


def sheet(checkpoint: str) -> None:
    truth, reference = sheets.values(1), sheets.sheet(sheets.values(0))
    page = sheets.sheet(truth)
    whole, part = (reader(checkpoint, sheets.fields_csv(boxes).encode(), reference) for boxes in (sheets.BOXES, TWENTY))
    part.read_page(pages_of(sheets.photographed(page))[0])  # the reference's own features are found once for a stack
    print("| The sheet", HEADINGS, "CPU seconds, 20 fields |")
    for name, change in sheets.CHANGES.items():
        image = change(page)
        image.save(file := io.BytesIO(), image.format or "JPEG", dpi=image.info.get("dpi", (200, 200)))
        [changed], began = pages_of(file.getvalue()), time.process_time()
        assert part.read_page(changed).status != "error"
        seconds = time.process_time() - began
        print("|", name, counts([(whole.read_page(changed), truth)]), f"{seconds:.2f} |")


def spoiled_fields(checkpoint: str) -> None:
    task = reader(checkpoint, sheets.fields_csv(spoiled.BOXES).encode(), spoiled.blank())
    print("| Written", HEADINGS)
    for kind in spoiled.KINDS:
        scans = (spoiled.scan(kind, seed) for seed in range(100 // len(spoiled.BOXES)))
        print("|", kind, counts([(task.read_page(pages_of(file)[0]), truth) for file, truth in scans]))


def stack(checkpoint: str, lengths: list[int]) -> None:
    page = sheets.shifted(sheets.sheet(sheets.values(1)), 3, 4, 1)
    print("| Pages | Seconds | CPU seconds | Peak of all processes, MB |")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "fields.csv").write_text(sheets.fields_csv(TWENTY))
        sheets.sheet({}).save(Path(folder, "blank.png"))
        options = ["--fields", "fields.csv", "--reference", "blank.png", "--checkpoint", checkpoint, "--csv"]
        for length in lengths:
            page.save(Path(folder, "stack.pdf"), save_all=True, append_images=[page] * (length - 1), resolution=200)
            began, before, peak = time.perf_counter(), _children_seconds(), 0
            command = [sys.executable, "-m", "capsnet.app", "read", "stack.pdf", *options]
            with psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
                while process.poll() is None:
                    with suppress(psutil.Error):
                        peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(True)]))
                    time.sleep(0.1)
            assert process.returncode == 0
            seconds, busy = time.perf_counter() - began, _children_seconds() - before
            print(f"| {length} | {seconds:.0f} | {busy:.0f} | {peak / 1e6:.0f} |")


def _children_seconds() -> float:
    times = psutil.Process().cpu_times()
    return times.children_user + times.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--checkpoint", default="numbers")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("scans").add_argument("folder", type=Path)
    commands.add_parser("sheet")
    commands.add_parser("spoiled")
    commands.add_parser("stack").add_argument("pages", type=int, nargs="*", default=[30, 300])
    arguments = parser.parse_args()
    use_one_thread()
    if arguments.command == "scans":
        scans(arguments.checkpoint, arguments.folder)
    elif arguments.command == "sheet":
        sheet(arguments.checkpoint)
    elif arguments.command == "spoiled":
        spoiled_fields(arguments.checkpoint)
    else:
        stack(arguments.checkpoint, arguments.pages)


if __name__ == "__main__":
    main()
