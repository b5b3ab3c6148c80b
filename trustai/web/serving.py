"""What both sites share: pages with no script, small forms, and a server that logs no visitor."""

import socket
import sys
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import parse_qsl

import jinja2
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.telemetry import TelemetryConfig

from trustai.errors import InputError

MAX_BODY = 1 << 18
COOKIE_SECONDS = 400 * 86_400
"""The longest that browsers allow."""
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("trustai.web", "pages"), autoescape=True, undefined=jinja2.StrictUndefined
)


def new_app(**options: Any) -> FastAPI:
    # FastAPI's telemetry would hand links, with their ids and secrets, to any exporter that the environment sets up.
    silent: TelemetryConfig = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
    app = FastAPI(openapi_url=None, telemetry=silent, max_body_size=MAX_BODY, **options)

    @app.middleware("http")
    async def protect(request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
        foreign = request.method == "POST" and request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        response = Response("This form belongs to another site.", 403) if foreign else await handle(request)
        response.headers.update(HEADERS)
        return response

    return app


def page(template: str, status: int = 200, /, **values: Any) -> Response:
    return HTMLResponse(TEMPLATES.get_template(f"{template}.html").render(values), status)


def see(request: Request, place: str = "./", cookie: tuple[str, str] | None = None) -> Response:
    """After a form, so that a reload sends nothing twice. Places are relative, for a proxy may add a prefix."""
    return with_cookie(RedirectResponse(place, 303), request, cookie)


def with_cookie(response: Response, request: Request, cookie: tuple[str, str] | None) -> Response:
    if cookie:
        secure = request.url.scheme == "https"
        response.set_cookie(*cookie, max_age=COOKIE_SECONDS, httponly=True, samesite="lax", secure=secure)
    return response


async def form_of(request: Request) -> dict[str, str]:
    fields = parse_qsl((await request.body()).decode(errors="replace"))
    return {name: value.replace("\r\n", "\n").strip() for name, value in fields}


def serve(app: FastAPI, host: str, port: int, announce: Callable[[str], str]) -> None:
    """Until it is interrupted. `announce` makes the message for the terminal from the site's address."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another with --port."
        ) from None
    print(announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"), flush=True)
    if not host.startswith(("127.", "localhost", "::1")):
        print("Others can reach this port, and it is not encrypted. Put a proxy with HTTPS before it.", file=sys.stderr)
    config = uvicorn.Config(
        app, access_log=False, log_level="warning", server_header=False, timeout_graceful_shutdown=3
    )
    with listener:
        uvicorn.Server(config).run([listener])
