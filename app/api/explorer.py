"""The explorer, the page for forms, and their files."""

from pathlib import Path

from fastapi import FastAPI, Response
from starlette.responses import HTMLResponse
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_FILES = Path(__file__).parent.parent / "explorer"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; connect-src 'self'; "
    "base-uri 'self'; form-action 'none'; frame-ancestors 'none'"
)
# Python takes these from the Windows registry, where `.js` may be text/plain, which browsers refuse to run.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".html": "text/html"}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["cache-control"] = "no-cache"  # or an upgraded page would run the scripts of the old one
        if media_type := _TYPES.get(Path(path).suffix):
            response.headers["content-type"] = f"{media_type}; charset=utf-8"
        return response


def _page(name: str, head: str = "") -> Response:
    headers = {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff"}
    return HTMLResponse((_FILES / name).read_text("utf-8").replace("<head>", f"<head>{head}", 1), headers=headers)


def add_routes(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def explorer() -> Response:
        # Its links are relative, and would miss the prefix if that were typed without its closing slash.
        return _page("index.html", f'<base href="{app.root_path}/">' if app.root_path else "")

    @app.get("/forms", include_in_schema=False)
    async def forms() -> Response:
        return _page("forms/index.html")

    app.mount("/explorer", _Files(directory=_FILES))
