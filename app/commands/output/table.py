"""Print a CSV of answers."""

import csv
import sys
from collections.abc import Callable, Iterable

from capsnet.model.arrays import Bounds
from capsnet.model.data.spreadsheet import ONLY_BOX


def start_table(header: Iterable[str], box: Bounds | None = None) -> Callable[[Iterable[object]], object]:
    """Print the header, and give what prints a row. A last column says if the answers are only about a `box`."""
    table, sides = csv.writer(sys.stdout, lineterminator="\n"), [" ".join(map(str, box))] if box else []
    table.writerow([*header, *[ONLY_BOX] * len(sides)])
    return lambda cells: table.writerow([*cells, *sides])
