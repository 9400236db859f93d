"""The process of the embedded Prefect server."""

import gc
import os
import signal
import socket
import threading
from typing import Any

from filelock import FileLock

from ostend.flows.service.children import GRACE_S, Parent
from ostend.flows.service.embedded import NOT_NEEDED, READY, ServerOrders
from ostend.flows.service.home import private_folder


def main() -> None:
    parent = Parent()
    running: list[Any] = []

    def stop() -> None:
        if not running:
            os._exit(0)
        running[0].should_exit = True

    parent.listen(stop)
    # SLURM and systemd signal every process at once, and the run that they stop has yet to report its end.
    signal.signal(signal.SIGTERM, lambda *_: threading.Timer(GRACE_S, stop).start())
    gc.disable()  # the start makes millions of objects that all stay
    _configure(parent.orders)

    from prefect.settings import get_current_settings

    if get_current_settings().api.url:
        return parent.send(NOT_NEEDED)

    import uvicorn
    from prefect.server.api.server import create_app

    class Server(uvicorn.Server):
        def handle_exit(self, *_: Any) -> None:
            threading.Timer(GRACE_S, stop).start()

        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            with FileLock(private_folder() / "start.lock"):  # two first starts would race on migrations
                await super().startup(sockets)
            if self.started:
                gc.freeze()
                gc.enable()
                running.append(self)
                parent.send(READY)

    app = create_app(ephemeral=not parent.orders.lasting)
    config = uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=1)
    Server(config).run([socket.socket(fileno=parent.orders.socket)])


def _configure(orders: ServerOrders) -> None:
    os.environ["PREFECT_SERVER_API_AUTH_STRING"] = orders.auth
    defaults = {
        "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",  # no flow uses a block
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_UI_API_URL": "/api",
        "PREFECT_UI_STATIC_DIRECTORY": str(private_folder() / "pages"),  # the installation may be read-only
    }
    if "SLURM_JOB_ID" in os.environ:  # the nodes share a home, and SQLite must stay on one host
        database = private_folder() / f"prefect-{socket.gethostname()}.db"
        defaults["PREFECT_API_DATABASE_CONNECTION_URL"] = f"sqlite+aiosqlite:///{database}"
    for name, value in defaults.items():
        os.environ.setdefault(name, value)


if __name__ == "__main__":
    main()
    os._exit(0)  # everything is written, and the interpreter would take a second to take Prefect apart
