"""The server's addresses. Each request names its study, so that tabs on different studies keep apart."""

import html
import json
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from string import Template
from types import ModuleType
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from gainsafe.errors import GainsafeError
from gainsafe.web.bench import Bench, Benches
from gainsafe.web.fields import FieldError, Fields
from gainsafe.web.wording import for_the_page

MAX_FORM = 100_000  # bytes
_LOOK = 0.5  # seconds between looks at a watched folder
_importing = threading.Lock()
_OWN_FILES = ("page.css", "page.js", "forms.js", "logs.js", "explore.js", "curves.js")
_FILES = {
    "plotly.js": ("plotly", "package_data/plotly.min.js"),
    "report.css": ("gainsafe", "report/templates/page.css"),
    **{name: ("gainsafe", f"web/static/{name}") for name in _OWN_FILES},
}
# A report runs its own scripts, with no origin and no network.
_REPORT_POLICY = (
    "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src data:"
)


def application(spec: Path, token: str) -> Starlette:
    benches = Benches(spec)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        stopped = threading.Event()
        threading.Thread(target=_in_background, args=(benches, stopped), daemon=True).start()
        yield
        stopped.set()

    routes = [
        Route("/", _shell),
        Route("/static/{name}", _static),
        Route("/pulse", _pulse),
        Route("/part/{name}", _part),
        Route("/report", _report),
        Route("/test.csv", _test),
        Route("/do/{name}", _action, methods=["POST"]),
        Route("/upload", _upload, methods=["POST"]),
    ]
    handlers: dict[Any, Any] = {GainsafeError: _refused, OSError: _refused}
    app = Starlette(routes=routes, exception_handlers=handlers, lifespan=lifespan)
    app.state.benches, app.state.token = benches, token
    return app


def _loaded(name: str) -> ModuleType:
    """Imports a slow module of this package, under a lock, since two importing threads can deadlock."""
    with _importing:
        return import_module(f"gainsafe.web.{name}")


def _in_background(benches: Benches, stopped: threading.Event) -> None:
    _loaded("screens"), _loaded("actions")
    while not stopped.wait(_LOOK):
        for bench in benches.opened:
            _loaded("watching").look(bench)


def _bench(request: Request) -> Bench:
    return request.app.state.benches.named(request.query_params.get("study"))


def _shell(request: Request) -> Response:
    shell = Template((files("gainsafe") / "web/static/shell.html").read_text("utf-8"))
    return HTMLResponse(
        shell.substitute(token=request.app.state.token, study=html.escape(_bench(request).spec.name))
    )


def _static(request: Request) -> Response:
    if (name := request.path_params["name"]) not in _FILES:
        raise HTTPException(404)
    package, path = _FILES[name]
    kind = "text/css" if name.endswith(".css") else "text/javascript"
    return Response(
        (files(package) / path).read_bytes(),
        media_type=kind,
        headers={"Cache-Control": "private, max-age=86400"},
    )


def _pulse(request: Request) -> Response:
    bench = _bench(request)
    return JSONResponse({"version": bench.version, "begun": bench.spec.exists()})


def _part(request: Request) -> Response:
    screens = _loaded("screens")
    if (name := request.path_params["name"]) not in screens.PARTS:
        raise HTTPException(404)
    return HTMLResponse(screens.render(name, _bench(request), Fields(request.query_params)))


def _report(request: Request) -> Response:
    bench = _bench(request)
    if not (path := bench.within(bench.report.name)).is_file():
        raise HTTPException(404)
    return FileResponse(path, headers={"Content-Security-Policy": _REPORT_POLICY})


def _test(request: Request) -> Response:
    """The set-points that the waiting trial asks for."""
    bench = _bench(request)
    with bench.lock:
        if not ((trial := _loaded("telling").pending(bench.study)) and trial.test):
            raise HTTPException(404)
        bench.scratch.mkdir(exist_ok=True)
        trial.test.write(path := bench.scratch / "test.csv")
        return Response(path.read_bytes(), media_type="text/csv")


async def _action(request: Request) -> Response:
    if _length(request) > MAX_FORM:
        raise HTTPException(413)
    try:
        sent = json.loads(await request.body())
    except (ValueError, RecursionError):
        sent = None
    if not isinstance(sent, dict) or not all(isinstance(value, str) for value in sent.values()):
        raise HTTPException(400, "The body must be a JSON object of texts.")
    return await run_in_threadpool(_act, request.path_params["name"], _bench(request), Fields(sent))


def _act(name: str, bench: Bench, fields: Fields) -> Response:
    actions = _loaded("actions")
    if (action := actions.ACTIONS.get(name)) is None:
        raise HTTPException(404)
    with nullcontext() if action in actions.READING else bench.lock:
        return JSONResponse(action(bench, fields) or {})


async def _upload(request: Request) -> Response:
    uploads = await run_in_threadpool(_loaded, "uploads")
    query, size = Fields(request.query_params), _length(request)
    try:
        key = await uploads.receive(_bench(request), query["name"], query["parts"], size, request.stream())
        return JSONResponse({"upload": key})
    except ClientDisconnect:
        return Response(status_code=400)


def _length(request: Request) -> int:
    """The body's stated length, beyond which the server does not read."""
    if "transfer-encoding" in request.headers or "content-length" not in request.headers:
        raise HTTPException(411)
    return int(request.headers["content-length"])


def _refused(_: Request, error: Exception) -> Response:
    said = for_the_page(error)
    if isinstance(error, OSError):
        said = f"Cannot use {error.filename or 'the folder'}: {error.strerror}. Check it, and try again."
    return JSONResponse({"error": said, "field": error.field if isinstance(error, FieldError) else None}, 400)
