"""The service's Python clients. Importing them loads neither OpenCV nor ONNX Runtime."""

import asyncio
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Generator
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache, wraps
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, cast

import httpx
import orjson
from pydantic import TypeAdapter

from capsnet.model.arrays import Floats, Pixels
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import ImageSource, to_file
from capsnet.model.images.png import from_png
from capsnet.model.interface import ImageMethods, Images, Question, Result
from capsnet.model.kinds.classifier.results import Explanation, Routing
from capsnet.model.kinds.reader.results import FormReading
from capsnet.model.options import Ink
from capsnet.model.results import Failure

__all__ = ["AsyncClient", "Client"]

_BATCH_FILES, _ROUTING_FILES = 256, 32  # the service's default limits, without and with couplings
_BATCH_BYTES = 8 << 20
_RETRIED = {408, 429, 502, 503, 504}
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)

Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)
Arguments = ParamSpec("Arguments")


@dataclass(frozen=True)
class _Load:
    image: ImageSource


# An exchange with the service is written once, as a generator that yields all that takes time: a request to send, an
# image to load as a file, or seconds to wait. Each client does that in its own way, and sends the outcome back in.
Exchange = Generator[httpx.Request | _Load | float, Any, Result]


def _exchange(steps: Callable[..., Exchange[Any]]) -> Callable[..., Any]:
    """Makes a method that has its client carry these steps out."""
    return lambda client, *arguments: client._run(steps(client, *arguments))


class _BaseClient(ABC, Generic[Http]):
    _http_class: type[Http]

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        model: str | None = None,
        api_key: str | None = None,
        timeout: float = 30,
        retries: int = 4,
    ) -> None:
        """It retries when the service is overloaded or unreachable, waiting as `Retry-After` asks.

        `timeout` bounds each network wait, in seconds; a longer `Retry-After` is not waited for.
        """
        address = httpx.URL(url if "://" in url else f"http://{url}")
        headers = {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}
        if address.host in ("localhost", "127.0.0.1", "::1"):  # compressing would take longer than sending
            headers["Accept-Encoding"] = "identity"
        # Waiting for one of the client's own connections is no network wait, however many calls are under way.
        patience = httpx.Timeout(timeout, pool=None)
        self._http: Http = self._http_class(base_url=address, headers=headers, timeout=patience)
        self._model, self._timeout, self._retries = model, timeout, max(0, retries)

    @abstractmethod
    def _run(self, exchange: Exchange[Any]) -> Any: ...

    @_exchange
    def _one(self, image: ImageSource, question: Question[Result]) -> Exchange[Result]:
        reply = yield from self._post(question.route, question.options, content=(yield _Load(image)))
        return _parsed(question.result, _document(reply))

    @_exchange
    def _many(self, images: Images, question: Question[Result]) -> Exchange[list[Result | Failure]]:
        has_couplings = question.result in (Routing, Explanation) or question.options.get("couplings")
        most = _ROUTING_FILES if has_couplings else _BATCH_FILES
        results: list[Result | Failure] = []
        files: list[bytes] = []
        for image in question.listed(images):
            try:
                file = yield _Load(image)
            except CapsnetError as error:
                results += [*(yield from self._batch(files, question)), Failure.of(error)]
                files = []
                continue
            if len(files) == most or sum(map(len, files)) + len(file) > _BATCH_BYTES:
                results += yield from self._batch(files, question)
                files = []
            files.append(file)
        return results + (yield from self._batch(files, question))

    @_exchange
    def _draw(self, label: str, pose: Floats) -> Exchange[Pixels]:
        reply = yield from self._post("reconstruct", {}, json={"label": label, "pose": pose.tolist()})
        return from_png(reply.content)

    @_exchange
    def _form(
        self, document: ImageSource, fields: Path | bytes, reference: ImageSource | None, ink: Ink
    ) -> Exchange[FormReading]:
        files = {}
        for name, source in {"file": document, "fields": fields, "reference": reference}.items():
            if source is not None:
                files[name] = name, (yield _Load(source))
        return _parsed(FormReading, _document((yield from self._post("form", {"ink": ink}, files=files))))

    def _batch(self, files: list[bytes], question: Question[Result]) -> Exchange[list[Result | Failure]]:
        if not files:
            return []
        options = question.options | {"detail": question.route}
        try:
            reply = yield from self._post("batch", options, files=[("file", ("image", file)) for file in files])
        except CapsnetError as error:
            if error.code != "too_large":
                raise
            if len(files) == 1:
                return [Failure.of(error)]
            half = len(files) // 2  # this service has lower limits than the default ones
            return (yield from self._batch(files[:half], question)) + (yield from self._batch(files[half:], question))
        items = _document(reply)["results"]
        return [
            _parsed(Failure, item) if item["status"] == "error" else _parsed(question.result, item) for item in items
        ]

    def _post(self, route: str, options: dict[str, Any], **body: Any) -> Exchange[httpx.Response]:
        parameters = {
            name: ",".join(map(str, value)) if isinstance(value, tuple) else value
            for name, value in (options | {"model": self._model}).items()
            if value is not None and value is not False
        }
        for attempt in range(self._retries + 1):
            wait = min(0.25 * 2**attempt, self._timeout)
            try:
                response: httpx.Response = yield self._http.build_request(
                    "POST", f"v1/{route}", params=parameters, **body
                )
            except httpx.TransportError as error:
                failure = CapsnetError(f"no reply from {self._http.base_url}: {error!r}", "unreachable")
            else:
                if response.is_success:
                    return response
                failure, wait = _refusal(response), _retry_after(response, wait)
                if response.status_code not in _RETRIED or wait > self._timeout:
                    break
            if attempt < self._retries:
                yield wait * random.uniform(1, 1.5)  # so that refused clients do not all return at once
        raise failure


class Client(_BaseClient[httpx.Client], ImageMethods):
    """`Predictor`'s methods, answered by a service."""

    _http_class = httpx.Client

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, exchange: Exchange[Any]) -> Any:
        try:
            step = next(exchange)
            while True:
                try:
                    outcome = self._take(step)
                except Exception as error:
                    step = exchange.throw(error)
                else:
                    step = exchange.send(outcome)
        except StopIteration as end:
            return end.value

    def _take(self, step: httpx.Request | _Load | float) -> object:
        if isinstance(step, httpx.Request):
            return self._http.send(step)
        if isinstance(step, _Load):
            return to_file(step.image)
        time.sleep(step)
        return None


def _awaited(
    method: Callable[Concatenate[ImageMethods, Arguments], Result],
) -> Callable[Concatenate["AsyncClient", Arguments], Coroutine[Any, Any, Result]]:
    """Each of the shared methods returns what `_run` does, which for `AsyncClient` is a coroutine."""

    @wraps(method)
    async def awaited(client: "AsyncClient", /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        return await cast(Awaitable[Result], method(cast(ImageMethods, client), *arguments, **options))

    return awaited


class AsyncClient(_BaseClient[httpx.AsyncClient]):
    """`Client`'s methods, awaited."""

    _http_class = httpx.AsyncClient

    classify, classify_many = _awaited(ImageMethods.classify), _awaited(ImageMethods.classify_many)
    capsules, capsules_many = _awaited(ImageMethods.capsules), _awaited(ImageMethods.capsules_many)
    routing, routing_many = _awaited(ImageMethods.routing), _awaited(ImageMethods.routing_many)
    explain, explain_many = _awaited(ImageMethods.explain), _awaited(ImageMethods.explain_many)
    read, read_many = _awaited(ImageMethods.read), _awaited(ImageMethods.read_many)
    find, find_many = _awaited(ImageMethods.find), _awaited(ImageMethods.find_many)
    read_form, reconstruct = _awaited(ImageMethods.read_form), _awaited(ImageMethods.reconstruct)

    async def close(self) -> None:
        await self._http.aclose()

    aclose = close  # the name that `contextlib.aclosing` calls

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _run(self, exchange: Exchange[Any]) -> Any:
        try:
            step = next(exchange)
            while True:
                try:
                    outcome = await self._take(step)
                except Exception as error:
                    step = exchange.throw(error)
                else:
                    step = exchange.send(outcome)
        except StopIteration as end:
            return end.value

    async def _take(self, step: httpx.Request | _Load | float) -> object:
        if isinstance(step, httpx.Request):
            return await self._http.send(step)
        return await (asyncio.to_thread(to_file, step.image) if isinstance(step, _Load) else asyncio.sleep(step))


def _parsed(result: type[Result], document: object) -> Result:
    return cast(Result, _adapter(result).validate_python(document))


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
