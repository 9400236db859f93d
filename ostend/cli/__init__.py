"""The `ostend` command. Each module holds some of its verbs, and imports heavy things only inside them."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

from ostend.errors import OstendError


class Verbs(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on it
        except (OstendError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Verbs, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="ostend")
def main() -> None:
    """Image search that learns concepts from its users' clicks.

    \b
      ostend add photos.ostend ~/Pictures
      ostend search photos.ostend some.jpg
    """


for _module in iter_modules(__path__):
    for _command in getattr(import_module(f"{__name__}.{_module.name}"), "COMMANDS", ()):
        main.add_command(_command)
