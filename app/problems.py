"""Errors as RFC 9457 problem documents, or under /v2 as that protocol spells them."""

from http import HTTPStatus

import orjson
from pydantic import BaseModel, Field, ValidationError
from starlette.responses import Response
from starlette.types import Scope

from capsnet.model.errors import CapsnetError

MEDIA_TYPE = "application/problem+json"

STATUSES = {
    "no_image": 400,
    "damaged_image": 400,
    "unauthorized": 401,
    "unknown_model": 404,
    "not_found": 404,
    "method_not_allowed": 405,
    "upload_timeout": 408,
    "too_large": 413,
    "unsupported_format": 415,
    "bad_parameter": 422,
    "headers_too_large": 431,
    "client_closed": 499,  # nginx's number for a client that hung up: it reaches logs and metrics only
    "internal_error": 500,
    "overloaded": 503,
    "not_ready": 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Problem(BaseModel):
    """`code` is stable. `detail` names the cause and the remedy."""

    type: str
    title: str
    status: int
    code: str = Field(json_schema_extra={"enum": [code for code in STATUSES if code != "client_closed"]})
    detail: str


def route_path(scope: Scope) -> str:
    path: str = scope["path"].removeprefix(scope.get("root_path", ""))
    return path


def problem(scope: Scope, error: CapsnetError) -> Response:
    # Its traceback would keep the upload alive, in a reference cycle, long after its bytes were released.
    error.__traceback__ = None
    status = STATUSES[error.code]
    scope["problem"] = error.code
    detail = str(error).encode(errors="replace").decode()  # a client's JSON may hold half a surrogate pair
    if f"{route_path(scope)}/".startswith("/v2/"):
        return Response(orjson.dumps({"error": detail}), status, _HEADERS.get(status), "application/json")
    title = "Client Closed Request" if status == 499 else HTTPStatus(status).phrase
    document = Problem(type="about:blank", title=title, status=status, code=error.code, detail=detail)
    return Response(document.model_dump_json(), status, _HEADERS.get(status), MEDIA_TYPE)


def invalid(error: ValidationError) -> CapsnetError:
    first = error.errors(include_input=False)[0]
    return CapsnetError(f"{'.'.join(map(str, first['loc'])) or 'the body'}: {first['msg']}")


def overloaded(what: str) -> CapsnetError:
    return CapsnetError(f"the service has too many {what} waiting: try again shortly", "overloaded")


def hung_up() -> CapsnetError:
    return CapsnetError("the client closed the connection", "client_closed")
