"""What the pages point to exists: other pages, files, commands and methods."""

import ast
import inspect
import re
from importlib.util import find_spec
from itertools import pairwise
from urllib.parse import urlsplit

import click

from ostend import Collection
from tests.docs.manual import PAGES, ROOT, command_of, each_page, inline, tokens


def links(page):
    found = (
        urlsplit(one.attrGet("href") or one.attrGet("src")) for one in inline(page, "link_open", "image")
    )
    return [
        ((page.parent / url.path).resolve() if url.path else page, url.fragment)
        for url in found
        if not url.scheme
    ]


def anchors(page):
    titles = (text.content for start, text in pairwise(tokens(page)) if start.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def code_in_text(page):
    return [one.content for one in inline(page, "code_inline")]


def commands_in_text(page):
    """Also the first column of a table whose heading begins a command, such as `ostend concept ...`."""
    yield from (code for code in code_in_text(page) if code.startswith("ostend "))
    tables = re.findall(
        r"^\| `(ostend[\w ]*)\.*` \|.*\n.*\n((?:\|.*\n)+)", page.read_text(encoding="utf-8"), re.M
    )
    for start, rows in tables:
        for row in rows.splitlines():
            yield from (f"{start} {rest}" for rest in re.findall(r"`(.+?)`", row.split("|")[1]))


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file)


def test_the_readme_leads_to_every_page_and_the_pages_to_every_figure():
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}
    assert set((ROOT / "docs").rglob("*.png")) <= {file for page in PAGES for file, _ in links(page)}


@each_page
def test_files_and_benchmarks_exist(page):
    for code in code_in_text(page):
        if re.fullmatch(r"(benchmarks|flows|ostend|storage|tasks|tests)/[\w/]+(/|\.py)", code):
            assert (ROOT / code).exists() or code == "ostend/slurm/"  # a folder under PREFECT_HOME
    for module in re.findall(r"python -m (benchmarks\.[a-z_.]+)", page.read_text(encoding="utf-8")):
        assert find_spec(module)


@each_page
def test_commands_in_the_text_have_these_verbs_and_options(page):
    for code in commands_in_text(page):
        command, rest = command_of(code.split()[1:])
        assert not isinstance(command, click.Group) or rest in ([], ["..."], ["--help"]), code
        known = {name for one in command.params for name in (*one.opts, *one.secondary_opts, "--help")}
        assert set(re.findall(r"--[a-z-]+", code)) <= known, code


@each_page
def test_calls_in_the_text_fit_the_methods(page):
    for name, call in re.findall(
        r"(?<![\w/])(?:c|Collection)\.(\w+)(\([^()]*\))?", page.read_text(encoding="utf-8")
    ):
        method = getattr(Collection, name)
        if call:
            parsed = ast.parse(f"f{call}", mode="eval").body
            inspect.signature(method).bind_partial(*parsed.args, **{one.arg: one for one in parsed.keywords})
