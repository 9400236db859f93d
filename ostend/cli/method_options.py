"""How the command line spells a method's component counts and settings."""

import json
import re
from collections.abc import Sequence
from typing import Any

import click


def component_counts(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> Sequence[int] | None:
    if text is None:
        return None
    if span := re.fullmatch(r"(\d+) *(?:-|\.\.) *(\d+)", text):
        return range(int(span[1]), int(span[2]) + 1)
    try:
        return [int(count) for count in text.split(",")]
    except ValueError:
        raise click.BadParameter("give a count (12), a range (10-13) or a list (8,12,16)") from None


def method_options(_context: click.Context, _option: click.Parameter, pairs: Sequence[str]) -> dict[str, Any]:
    options = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"give NAME=VALUE, not {pair!r}")
        try:
            options[name] = json.loads(text)
        except ValueError:
            options[name] = text
    return options


components_option = click.option(
    "--components",
    callback=component_counts,
    metavar="COUNTS",
    help="How many components: 12, or the best of 10-13 or 8,12,16.  [default: from the data]",
)
settings_option = click.option(
    "--set",
    "options",
    multiple=True,
    callback=method_options,
    metavar="NAME=VALUE",
    help="A setting of ssem or robust. Repeat it for more.",
)
