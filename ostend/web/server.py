"""Runs the web app: binds a port, prints the link, and serves until it is told to stop."""

import errno
import ipaddress
import os
import re
import secrets
import signal
import socket
import ssl
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from urllib.parse import quote

import click
import uvicorn

from ostend.collection import Collection
from ostend.errors import OstendError
from ostend.web.app import create_app
from ostend.web.background import Background

PORTS = range(8765, 8815)


def run(
    collection: Collection,
    background: Background | None = None,
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    tls_cert: Path | None = None,
    tls_key: Path | None = None,
    prefix: str = "",
    proxy: str | None = None,
    open_browser: bool = False,
) -> None:
    """Returns after Ctrl-C or SIGTERM, once the requests under way are answered."""
    token = os.environ.get("OSTEND_TOKEN", "").strip() or secrets.token_hex(24)
    prefix = _checked_prefix(prefix)
    server = make_server(create_app(collection, token, background, prefix), tls_cert, tls_key, proxy)
    with listen(host, port) as listener, _stopping(server), tempfile.TemporaryDirectory() as private:
        address, port = listener.getsockname()[:2]
        bound = ipaddress.ip_address(address)
        name = socket.gethostname() if bound.is_unspecified else f"[{host}]" if ":" in host else host
        link = f"{'https' if tls_cert else 'http'}://{name}:{port}{prefix}/?token={quote(token, safe='')}"
        click.echo(f"Ostend is serving {collection.path}. Ctrl-C stops it.\n\n    {link}\n")
        if not (bound.is_loopback or tls_cert or proxy):
            click.echo("Without --tls-cert, passwords and pictures cross the network unencrypted.", err=True)
        threading.Thread(target=collection.view, daemon=True).start()  # so that the first search is quick
        if open_browser:
            threading.Thread(target=_open, args=(link, Path(private)), daemon=True).start()
        server.run([listener])


def make_server(
    app: object, tls_cert: Path | None = None, tls_key: Path | None = None, proxy: str | None = None
) -> uvicorn.Server:
    if tls_key and not tls_cert:
        raise OstendError("--tls-key needs its certificate: give --tls-cert too.")
    config = uvicorn.Config(
        app,  # type: ignore[arg-type]
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,  # the link's token would be in it
        server_header=False,
        proxy_headers=proxy is not None,
        forwarded_allow_ips=proxy,
        ssl_certfile=tls_cert,
        ssl_keyfile=tls_key,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
    )
    try:
        config.load()
    except ssl.SSLError as error:
        raise OstendError(f"{tls_cert} and its key are not a matching pair in PEM form: {error}") from error
    return uvicorn.Server(config)


def listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in PORTS if port is None else [port]:
        try:
            listener = socket.create_server((host, candidate), family=family, backlog=1024)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise OstendError(f"Ostend cannot listen on {host}:{candidate}: {error.strerror}.") from error
        else:
            # Connections inherit it. asyncio does not set it here, and each answer would wait 40 ms.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise OstendError(f"Port {candidate} is in use. Choose another with --port.")


def _checked_prefix(prefix: str) -> str:
    path = prefix.strip("/")
    if not re.fullmatch(r"[\w.~@/-]*", path, re.ASCII) or path.partition("/")[0] in ("api", "static"):
        raise OstendError(f"{prefix!r} cannot be a prefix. Give a plain path such as /ostend.")
    return f"/{path}" if path else ""


@contextmanager
def _stopping(server: uvicorn.Server) -> Iterator[None]:
    """Uvicorn raises a signal again when it has stopped, which would end the caller before it cleans up."""
    main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if main else ()
    before = {number: signal.signal(number, server.handle_exit) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _open(link: str, private: Path) -> None:
    """Through a private file, since other users of a machine can read a browser's command line."""
    page = private / "open.html"
    page.write_text(f'<meta http-equiv="refresh" content="0;url={escape(link)}">')
    webbrowser.open(page.as_uri())
