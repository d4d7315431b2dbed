"""Make the lesson's notebook and pictures from docs/lesson.md: `python -m tests.lesson`."""

import io
import json
import re
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt

PAGE = Path(__file__).parents[1] / "docs/lesson.md"
NOTEBOOK = PAGE.with_suffix(".ipynb")
# A block of code, then what it prints and the picture that it draws, if it does.
STEP = re.compile(r"```python\n(.*?)\n```\n(?:```text\n(.*?)```\n)?(?:!\[.*?\]\((.*?)\)\n)?", re.DOTALL)


def notebook():
    """The page's prose and code. Running the notebook prints and draws the rest."""
    parts, cells = STEP.split(PAGE.read_text().replace(" It is also [a notebook](lesson.ipynb).", "")), []
    for place, text in enumerate(parts):
        if place % 4 < 2 and text.strip():
            kind = (
                {"cell_type": "code", "execution_count": None, "outputs": []}
                if place % 4
                else {"cell_type": "markdown"}
            )
            cells.append({**kind, "metadata": {}, "source": text.strip().splitlines(keepends=True)})
    metadata = {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}}
    content = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(content, indent=1, ensure_ascii=False) + "\n"


def run(names, folder):
    """Run the page in `names`, saving its pictures in `folder`. Yields what each block printed, and should have."""
    plt.switch_backend("agg")
    for code, promised, picture in STEP.findall(PAGE.read_text()):
        with redirect_stdout(io.StringIO()) as printed, patch.object(plt, "show"):
            exec(code, names)
        if plt.get_fignums():
            plt.savefig(folder / picture, dpi=80, bbox_inches="tight")
            plt.close()
        yield printed.getvalue(), promised


if __name__ == "__main__":
    NOTEBOOK.write_text(notebook())
    for printed, promised in run({}, PAGE.parent):
        if printed != promised:
            print(f"The page should show:\n{printed}")
