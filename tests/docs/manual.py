"""The README and the pages under docs/, taken apart."""

from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt

from ostend.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    return [token for token in tokens(page) if token.type == "fence"]


def inline(page, *kinds):
    return [part for token in tokens(page) for part in token.children or () if part.type in kinds]


def command_of(words):
    """The verb that the words after `ostend` name, and the words that are left for it."""
    command = main
    while isinstance(command, click.Group) and words and words[0] in command.commands:
        command, words = command.commands[words[0]], words[1:]
    return command, words
