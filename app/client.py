"""The service's Python client."""

import random
import time
from collections.abc import Callable, Iterable, Iterator
from email.utils import parsedate_to_datetime
from functools import cache
from pathlib import Path
from typing import Any, Self

import httpx
import orjson
from pydantic import TypeAdapter

from capsnet.model.arrays import Pixels
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import ImageSource, to_file
from capsnet.model.images.png import from_png
from capsnet.model.interface import ImageMethods, Result
from capsnet.model.options import Ink
from capsnet.model.results import Failure, FormReading
from capsnet.model.tasks.base import Query
from capsnet.model.tasks.read.field import ReadQuery
from capsnet.model.tasks.reconstruct import ClassPose

__all__ = ["Client"]

_BATCH_FILES = 256
_BATCH_BYTES = 8 << 20
_RETRIED = {408, 429, 502, 503, 504}
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


class Client(ImageMethods):
    """Retries when the service is overloaded or unreachable, waiting as `Retry-After` asks.

    `timeout` bounds each network wait, in seconds; a longer `Retry-After` is not waited for.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        model: str | None = None,
        api_key: str | None = None,
        timeout: float = 30,
        retries: int = 4,
    ) -> None:
        headers = {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}
        self._http = httpx.Client(base_url=url if "://" in url else f"http://{url}", headers=headers, timeout=timeout)
        self._model, self._timeout, self._retries = model, timeout, max(0, retries)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _draw(self, source: ClassPose) -> Pixels:
        asked = {"model": self._model, "label": source.label, "pose": list(map(float, source.pose))}
        return from_png(self._send("reconstruct", {}, json=asked).content)

    def _form(
        self, document: ImageSource, fields: Path | bytes, reference: ImageSource | None, ink: Ink
    ) -> FormReading:
        sources = {"file": document, "fields": fields, "reference": reference}
        files = {name: (name, to_file(source)) for name, source in sources.items() if source is not None}
        reply = self._post("form", self._parameters(ReadQuery(ink)), files=files)
        result: FormReading = _adapter(FormReading).validate_python(reply)
        return result

    def _one(self, image: ImageSource, query: Query, kind: type[Result]) -> Result:
        result: Result = _adapter(kind).validate_python(
            self._post(query.detail, self._parameters(query), content=to_file(image))
        )
        return result

    def _many(self, images: Iterable[ImageSource], query: Query, kind: type[Result]) -> Iterator[Result | Failure]:
        files: list[bytes] = []
        for image in images:
            try:
                file = to_file(image)
            except CapsnetError as error:
                yield from self._batch(files, query, kind)
                yield Failure.of(error)
                files = []
                continue
            if len(files) == _BATCH_FILES or sum(map(len, files)) + len(file) > _BATCH_BYTES:
                yield from self._batch(files, query, kind)
                files = []
            files.append(file)
        yield from self._batch(files, query, kind)

    def _batch(self, files: list[bytes], query: Query, kind: type[Result]) -> list[Result | Failure]:
        if not files:
            return []
        parameters = self._parameters(query) | {"detail": query.detail}
        try:
            items = self._post("batch", parameters, files=[("file", ("image", file)) for file in files])["results"]
        except CapsnetError as error:
            if error.code != "too_large":
                raise
            if len(files) == 1:
                return [Failure.of(error)]
            half = len(files) // 2  # this service has lower limits than the default ones
            return self._batch(files[:half], query, kind) + self._batch(files[half:], query, kind)
        return [_adapter(Failure if item["status"] == "error" else kind).validate_python(item) for item in items]

    def _parameters(self, query: Query) -> dict[str, Any]:
        options = {**vars(query), "model": self._model, "detail": None}
        return {
            name: ",".join(map(str, value)) if isinstance(value, tuple) else value
            for name, value in options.items()
            if value is not None and value is not False
        }

    def _post(self, route: str, parameters: dict[str, Any], **body: Any) -> Any:
        return _document(self._send(route, parameters, **body))

    def _send(self, route: str, parameters: dict[str, Any], **body: Any) -> httpx.Response:
        for attempt in range(self._retries + 1):
            wait = min(0.25 * 2**attempt, self._timeout)
            try:
                response = self._http.post(f"v1/{route}", params=parameters, **body)
            except httpx.TransportError as error:
                failure = CapsnetError(f"no reply from {self._http.base_url}: {error!r}", "unreachable")
            else:
                if response.is_success:
                    return response
                failure, wait = _refusal(response), _retry_after(response, wait)
                if response.status_code not in _RETRIED or wait > self._timeout:
                    break
            if attempt < self._retries:
                time.sleep(wait * random.uniform(1, 1.5))  # so that refused clients do not all return at once
        raise failure


def _document(response: httpx.Response) -> Any:
    try:
        return orjson.loads(response.content)
    except orjson.JSONDecodeError:
        raise CapsnetError(f"the reply of {response.url} is not JSON: check the URL", "http_error") from None


def _refusal(response: httpx.Response) -> CapsnetError:
    if response.headers.get("content-type") == "application/problem+json":
        document = response.json()
        return CapsnetError(document["detail"], document["code"])
    code = "too_large" if response.status_code == 413 else "http_error"  # a proxy's own reply
    return CapsnetError(f"{response.url} answered {response.status_code} {response.reason_phrase}", code)


def _retry_after(response: httpx.Response, default: float) -> float:
    """The header holds seconds, or a date."""
    value = response.headers.get("retry-after", "")
    try:
        return float(value) if value.isdigit() else max(0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return default
