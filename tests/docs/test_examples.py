"""Each page's examples, run from top to bottom in a home folder of their own."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from ostend import Collection
from ostend.cli import main
from ostend.encoders import loading
from ostend.encoders.classic import ClassicEncoder
from ostend.settings import SETTINGS_FILE, read_settings
from tests.docs.home import furnish
from tests.docs.manual import PAGES, ROOT, blocks, command_of, each_page
from tests.web.sites import TOKEN, serving

# Every other line of a shell block is an `ostend` command that must succeed. Those here are only parsed.
NOT_RUN = {
    r"^make ": "installs Ostend; tests/test_makefile.py and tests/test_package.py",
    r"^python -m benchmarks": "takes minutes",
    r"^ostend serve ": "never ends; tests/cli/test_serve.py",
    r"^ostend deploy ": "needs a team's Prefect server; tests/cli/test_deploy.py",
    r"^ostend reproduce": "takes minutes; tests/cli/test_experiments.py",
    r"^sbatch |--scheduler ": "needs a cluster; tests/flows/test_slurm.py",
    r"^export AWS_|s3://|postgresql://": "needs a bucket or a database; tests/storage/test_contract.py",
    r"^conda |~/pg": "installs PostgreSQL",
    r" hf:|^ostend encoder fetch ": "asks the hub; tests/encoders/",
}
# Appended to each command that has the option, to keep it short.
SMALL = {"--workers": 0, "--events": 10, "--repeats": 1, "--queries": 5}
FIRST_STEPS = "README.md", "library.md", "encoders.md"  # these make photos.ostend themselves


@pytest.fixture(scope="module")
def furnished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("furnished")
    furnish(folder)
    return folder


@pytest.fixture
def home(furnished, tmp_path, page, prefect_server, monkeypatch):
    home = Path(shutil.copytree(furnished, tmp_path / "home"))
    for name in "photos.ostend", "other.ostend":
        with Collection.open(home / name) as collection:
            collection.move_source("Pictures", home / "Pictures")
        (home / name / SETTINGS_FILE).write_text("[cluster]\nworkers = 0\n")
    if page.name in FIRST_STEPS:
        shutil.rmtree(home / "photos.ostend")
    (home / "data").symlink_to(home)
    monkeypatch.chdir(home)
    # The classic features stand in for the networks, which tests/encoders/ runs.
    monkeypatch.setattr(loading, "_loaded", {})
    monkeypatch.setattr("ostend.encoders.prepared.prepared_folder", lambda _: home)
    monkeypatch.setattr("ostend.encoders.builtin.BuiltInEncoder", lambda spec, _: ClassicEncoder(spec))
    return home


@each_page
def test_the_examples_run(page, home):
    names = {"Collection": Collection}
    for block in blocks(page):
        match block.info:
            case "sh" if "curl " in block.content:
                run_against_a_server(block.content)
            case "sh":
                for line in lines_of(block):
                    run_line(line, home)
            case "python":
                assert "://" not in block.content, "an example in Python must not reach another host"
                if "c" not in names and Path("photos.ostend").exists():
                    names["c"] = Collection.open("photos.ostend")
                source = "\n" * (block.map[0] + 1) + re.sub(r'"~?/(?=\w)', f'"{home}/', block.content)
                exec(compile(source, page, "exec"), names)
            case "toml":
                (home / SETTINGS_FILE).write_text(block.content)
                read_settings(home)
            case "json":
                json.loads(block.content)
            case other:
                assert other in ("", "text", "ini")
                assert not re.search(r"^ostend ", block.content, re.M), "a block of commands is `sh`"


def test_each_excuse_is_still_needed():
    lines = [line for page in PAGES for one in blocks(page) if one.info == "sh" for line in lines_of(one)]
    assert [excuse for excuse in NOT_RUN if not any(re.search(excuse, line) for line in lines)] == []


def lines_of(block):
    commands = re.sub(r"(^| +)# .*", "", block.content.replace("\\\n", ""), flags=re.M)
    return [line for line in commands.splitlines() if line]


def run_line(line, home):
    program, *words = shlex.split(line)
    excused = any(re.search(excuse, line) for excuse in NOT_RUN)
    if program == "make":
        assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text()
    if program != "ostend":
        assert excused, f"{line} is neither run nor excused"
        return
    # `~/` as the shell reads it; and no absolute path leads out of the home folder.
    words = [re.sub(r"^~?/", f"{home}/", word) for word in words]
    command, arguments = command_of(words)
    if excused:
        command.make_context(command.name, arguments)
        return
    options = {option for parameter in command.params for option in parameter.opts}
    words += [f"{option}={value}" for option, value in SMALL.items() if option in options]
    result = CliRunner().invoke(main, words, input="a password\n", catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"
    if words[:2] == ["review", "sample"]:  # the reader judges the sample
        Path("sample.csv").write_text(Path("sample.csv").read_text().replace(',""', ",right"))


def run_against_a_server(script):
    """In a real shell, with this process's server in place of the one that the script starts."""
    (start,) = re.findall(r"^ostend (serve .*?) &", script, re.M)
    run_line(f"ostend {start}", Path.cwd())
    with serving(Collection.open("photos.ostend")) as site:
        script = script.replace("127.0.0.1:8765", urlsplit(site.url).netloc)
        assert set(re.findall(r"://([^/]*)", script)) == {urlsplit(site.url).netloc}
        stand_ins = f"""
            ostend() {{ :; }}
            openssl() {{ echo {TOKEN}; }}
            curl() {{ command curl --fail-with-body --noproxy '*' "$@"; }}
        """
        ran = subprocess.run(
            ["bash", "-euc", stand_ins + script], capture_output=True, text=True, check=False
        )
    assert ran.returncode == 0, ran.stdout + ran.stderr
