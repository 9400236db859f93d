"""The options of every verb that starts the web app, named as `ostend.web.server.run` takes them."""

from pathlib import Path

import click

from ostend.cli.common import F

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_OPTIONS = (
    click.option(
        "--host",
        default="127.0.0.1",
        metavar="ADDRESS",
        help="The address to listen on. 0.0.0.0 lets a team in.",
    ),
    click.option(
        "--port",
        type=click.IntRange(0, 65_535),
        help="The port; 0 takes any free one.  [default: 8765, or the next free one]",
    ),
    click.option("--tls-cert", type=_FILE, help="Serve HTTPS with this PEM certificate."),
    click.option("--tls-key", type=_FILE, help="Its private key, if that is in a file of its own."),
    click.option(
        "--prefix",
        default="",
        show_default=False,
        metavar="PATH",
        help="The path that a proxy serves the app under.",
    ),
    click.option("--proxy", metavar="ADDRESS", help="Believe the X-Forwarded headers from this address."),
    click.option("--open/--no-open", "open_browser", default=False, help="Open the link in a browser."),
)


def web_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
