import re

import click
import pytest
from click.testing import CliRunner

from ostend.cli import main


def verbs(command=main, words=()):
    yield pytest.param(command, words, id=" ".join(("ostend", *words)))
    for name, verb in getattr(command, "commands", {}).items():
        yield from verbs(verb, (*words, name))


@pytest.mark.parametrize(("command", "words"), list(verbs()))
def test_help_explains_every_option_and_lists_every_verb_in_a_whole_sentence(command, words):
    shown = CliRunner().invoke(main, [*words, "--help"])
    assert shown.exit_code == 0
    options = [one for one in command.params if isinstance(one, click.Option)]
    assert [one.name for one in options if not re.match(r"[^\[]", one.help or "")] == []
    for name, verb in getattr(command, "commands", {}).items():
        assert len(re.findall(rf"^  {name}  ", shown.output, re.M)) == 1, name
        assert re.search(r"[^.]\.$", verb.short_help), name
