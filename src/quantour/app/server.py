"""The server: it answers only this run's own page, on this computer."""

import asyncio
import json
import secrets
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from quantour.app import jobs
from quantour.report.page import asset, render, report_scripts, sealing_policy

HOST = "127.0.0.1"
MOST_UPLOADED = 25_000_000  # a spreadsheet and a chart file together
TOO_LARGE = (
    f"This page takes files of up to {MOST_UPLOADED // 10**6} MB in all. Split the table, or use "
    "`quantour screen`."
)
_MOST_SENT = MOST_UPLOADED * 4 // 3 + 1_000_000  # in base 64, with the entries
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _page() -> str:
    script = asset("app.js", "quantour.app")
    # The report's frame inherits this policy, so it must allow the report's scripts too.
    policy = sealing_policy([script, *report_scripts()]) + "; connect-src 'self'"
    return render("app.html", [script], policy, "quantour.app", most=MOST_UPLOADED, too_large=TOO_LARGE)


def _refused(refusals: dict[str, str], status: int) -> Response:
    return JSONResponse({"refusals": refusals}, status, _HEADERS)


def _answer(job: str, body: bytes) -> Response:
    try:
        result = jobs.JOBS[job](json.loads(body))
    except ValueError as error:
        return _refused(jobs.refusal(error, "results"), 422)
    except Exception as error:  # a logged traceback could quote a child's data
        return _refused({"results": f"quantour failed on this input ({type(error).__name__})."}, 500)
    if isinstance(result, dict):
        return Response(json.dumps(result), headers=_HEADERS, media_type="application/json")
    content = result.encode("utf-8", "replace") if isinstance(result, str) else result
    return Response(content, headers=_HEADERS, media_type="application/octet-stream")


class LocalApp:
    """The page on a port of this computer, at an `address` that holds a token made for this run."""

    def __init__(self, port: int = 0) -> None:
        self._socket = socket.create_server((HOST, port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._host = f"{HOST}:{self._socket.getsockname()[1]}"
        self._token = secrets.token_urlsafe(32)
        self._worker = ThreadPoolExecutor(1)  # neither plots nor captured warnings can be shared by threads
        self.address = f"http://{self._host}/?token={self._token}"
        routes = [
            Route("/", self._open),
            *(Route(f"/{job}", self._work, methods=["POST"]) for job in jobs.JOBS),
        ]
        config = uvicorn.Config(
            Starlette(routes=routes),
            access_log=False,
            log_level="error",
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)

    def serve(self, ready: Callable[[str], object]) -> None:
        """Call `ready` with the address, and answer until interrupted or stopped."""
        self._worker.submit(jobs.warm_up)
        ready(self.address)
        try:
            self._server.run([self._socket])
        finally:
            self._worker.shutdown(wait=False, cancel_futures=True)

    def stop(self) -> None:
        """Make `serve` return."""
        self._server.should_exit = True

    def _is_own(self, request: Request, token: str) -> bool:
        own_origin = f"http://{self._host}"
        return (
            request.headers.get("host") == self._host
            and request.headers.get("origin", own_origin) == own_origin
            and secrets.compare_digest(token.encode(), self._token.encode())
        )

    def _open(self, request: Request) -> Response:
        if not self._is_own(request, request.query_params.get("token", "")):
            return PlainTextResponse("Open the whole address that `quantour app` printed.", 403, _HEADERS)
        return HTMLResponse(_page(), headers=_HEADERS)

    async def _work(self, request: Request) -> Response:
        if not self._is_own(request, request.headers.get("x-token", "")):
            return _refused(
                {"results": "Open the address that `quantour app` printed when it last started."}, 403
            )
        length = request.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > _MOST_SENT or "transfer-encoding" in request.headers:
            return _refused({"file": TOO_LARGE}, 413)
        try:
            body = await request.body()
        except ClientDisconnect:
            return Response(status_code=400)
        return await asyncio.wrap_future(self._worker.submit(_answer, request.url.path[1:], body))
