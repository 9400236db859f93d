"""The `ostend` command. Each module holds some of its verbs, and imports heavy things only inside them."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

from ostend.errors import OstendError

# As `ostend --help` lists them.
SECTIONS = {
    "First steps": "serve add search learn export status demo",
    "Images": "sources remove restore add-vectors metadata encoder",
    "Marks and concepts": "feedback labels concepts concept review decisions undo log",
    "Models": "score models report simulate reproduce",
    "Upkeep": "backup restore-backup check maintain users create deploy",
}


class Verbs(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, verbs in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(verb, self.commands[verb].get_short_help_str()) for verb in verbs.split()]
                )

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
      ostend serve photos.ostend --add ~/Pictures   # in the browser
      ostend add photos.ostend ~/Pictures           # or in the terminal
      ostend search photos.ostend some.jpg

    A COLLECTION, such as photos.ostend, is the folder where Ostend keeps its vectors, marks and models. A KEY
    names an image in it, such as Pictures/2024/cat.jpg. Your own files are only ever read.
    """


def _readable(command: click.Command) -> click.Command:
    """Left to itself, click cuts a summary off in mid-sentence, and calls a count INTEGER RANGE."""
    command.short_help = command.get_short_help_str(limit=200)
    for option in command.params:
        if isinstance(option, click.Option) and not option.metavar:
            option.metavar = {"integer range": "N", "float range": "NUMBER"}.get(option.type.name)
    for verb in getattr(command, "commands", {}).values():
        _readable(verb)
    return command


for _module in iter_modules(__path__):
    for _command in getattr(import_module(f"{__name__}.{_module.name}"), "COMMANDS", ()):
        main.add_command(_readable(_command))
