"""Go through every page of the files and folders that a command names."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from tqdm import tqdm

from capsnet.app.commands.stopping import uninterrupted
from capsnet.model.data.text import printable
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import Opened
from capsnet.model.images.files import is_named_as_image, visible_files
from capsnet.model.images.pages import Page, pages_of
from capsnet.model.results import Failure
from capsnet.model.tasks.base import Result, Task, attempt, infer_each


@dataclass(frozen=True)
class Place:
    path: Path
    page: int  # from 1

    def __str__(self) -> str:
        return str(self.path) if self.page == 1 else f"{self.path}#page={self.page}"

    @property
    def is_pdf(self) -> bool:
        return self.path.suffix.lower() == ".pdf"


class Pages:
    """Iterate over `run` or `paired` to get each page's place with its result, and then call `report`.

    What is printed for a page is written, whole, when the next is taken.
    """

    def __init__(self, paths: list[Path]) -> None:
        self.pages: list[Page] = []
        self.places: list[Place] = []
        self._passed_over: list[Path] = []
        self._failures: list[str] = []
        self._done = 0
        for path in paths:
            for file in self._files_in(path) if path.is_dir() else [path]:
                self._add(file)

    def run(self, task: Task[Opened, Any, Result]) -> Iterator[tuple[Place, Result | Failure]]:
        def prepare(page: Page) -> Any:
            return task.prepare(task.open_page(page.open))

        return self.paired(infer_each(task, (attempt(prepare, page) for page in self.pages)))

    def paired(self, results: Iterable[Result]) -> Iterator[tuple[Place, Result]]:
        """`results` has one for each of `pages`. A terminal shows the progress, unless it shows the results."""
        hidden = sys.stdout.isatty() or None
        with tqdm(results, total=len(self.pages), unit="page", disable=hidden, leave=False) as progress:
            for place, result in zip(self.places, progress, strict=True):
                if isinstance(result, Failure):
                    self._failures.append(f"{place}: {result.detail}")
                yield place, result
                with uninterrupted():
                    sys.stdout.flush()
                    self._done += 1

    def how_far(self) -> str:
        following = "".join(f", and the next is {printable(str(place))}" for place in self.places[self._done :][:1])
        return f"{self._done} of {len(self.pages)} pages are done{following}"

    def report(self) -> bool:
        """Say what was left out. Returns whether every page could be read."""
        if self._passed_over:
            count, first = len(self._passed_over), self._passed_over[0]
            _warn(f"files passed over, as they are not named as images: {count}, first {first}")
        if self._failures:
            _warn(f"{len(self._failures)} of {len(self.pages)} images not read, first {self._failures[0]}")
        return not self._failures

    def _files_in(self, folder: Path) -> list[Path]:
        found = visible_files(folder)
        if not (files := list(filter(_is_named_as_pages, found))):
            others = f", only files such as {found[0].name}" if found else ""
            raise CapsnetError(f"{folder} holds no images{others}")
        self._passed_over += [file for file in found if not _is_named_as_pages(file)]
        return files

    def _add(self, file: Path) -> None:
        try:
            pages = pages_of(file)
        except CapsnetError as error:
            pages = [Page(1, partial(_fail, str(error), error.code))]
        self.pages += pages
        self.places += [Place(file, page.number) for page in pages]


def _is_named_as_pages(file: Path) -> bool:
    return is_named_as_image(file) or file.suffix.lower() == ".pdf"


def _fail(detail: str, code: str, *_: int) -> NoReturn:
    raise CapsnetError(detail, code)


def _warn(message: str) -> None:
    print(f"capsnet: {printable(message)}", file=sys.stderr)
