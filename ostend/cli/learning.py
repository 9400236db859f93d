"""The verbs learn, score and models."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ostend.cli.common import (
    cluster_options,
    collection_argument,
    json_option,
    open_collection,
    print_json,
    print_table,
    run_flow,
)
from ostend.cli.file_options import check_is_no_original, figure_option
from ostend.cli.method_options import components_option, settings_option
from ostend.learning.methods import METHODS

if TYPE_CHECKING:
    from ostend.storage.models.rounds import Score


def _print_scores(scores: Sequence["Score"]) -> None:
    from ostend.tasks.score_report import consistency_text

    rows = [(s.method, s.candidate, consistency_text(s), f"{s.experiences:,}") for s in scores]
    print_table(("method", "candidate", "consistency", "experiences"), rows)


@click.command()
@collection_argument
@click.option(
    "--method",
    type=click.Choice(METHODS),
    help="Put this method's best model live, even if the live one is better.  "
    "[default: consensus, unless the live model is better]",
)
@components_option
@settings_option
@click.option(
    "--seed", type=int, default=0, metavar="N", help="The same images, marks and seed give the same model."
)
@click.option("--cold", is_flag=True, help="Build on no earlier model.")
@click.option(
    "--partition-rows",
    type=click.IntRange(1),
    help="The most images in one E-step task.  [default: by their size]",
)
@cluster_options
@json_option
def learn(
    collection: Path,
    method: str | None,
    components: Sequence[int] | None,
    seed: int,
    as_json: bool,
    **rest: Any,
) -> None:
    """Learn concepts from the marks, and put the best model live."""
    from ostend.flows.learn import Request, nothing_to_learn

    request = Request.checked(method, components, seed, rest["options"])
    store = open_collection(collection).store
    report = None if rest["cold"] else nothing_to_learn(store, request)
    report = report or run_flow(
        "learn_flow", collection, method=method, components=request.components, seed=seed, **rest
    )
    if as_json:
        return print_json(report)
    if report.scores:
        _print_scores(report.scores)
    click.echo(report.reason)
    if report.new_version:
        state = "is live" if report.new_version == report.live_version else "is stored"
        click.echo(f"Model version {report.new_version} {state}, with {report.concepts:,} concepts.")
    elif report.live_version:
        click.echo(f"Model version {report.live_version} stays live.")


@click.command()
@collection_argument
@figure_option
@cluster_options
@json_option
def score(collection: Path, figure: Path | None, as_json: bool, **cluster: Any) -> None:
    """Score the candidate models on today's marks. It changes no model."""
    from ostend.figures import check_picture_path
    from ostend.tasks.score_report import score_figure

    opened = open_collection(collection)
    if figure:
        check_picture_path(figure)
        check_is_no_original(opened, figure)
    scores = run_flow("score_flow", collection, **cluster) if opened.score_history() else []
    if figure and scores:
        score_figure(scores, opened.score_history()).savefig(figure)
    if as_json:
        print_json(scores)
    elif scores:
        _print_scores(scores)
    else:
        click.echo("There are no candidates to score yet. `ostend learn` fits some.")


@click.group()
def models() -> None:
    """List, tag and roll back model versions."""


@models.command("list")
@collection_argument
@json_option
def list_models(collection: Path, as_json: bool) -> None:
    """List the versions, newest first."""
    found = open_collection(collection).models()
    if as_json:
        return print_json(found)
    states = ["held" if v.held else "live" if v.live else "retired" if v.retired else "kept" for v in found]
    rows = [
        (
            v.version,
            state,
            f"{v.created.astimezone():%Y-%m-%d %H:%M}",
            v.method,
            v.candidate,
            v.concepts,
            ", ".join(v.tags),
        )
        for v, state in zip(found, states, strict=True)
    ]
    print_table(("version", "state", "created", "method", "candidate", "concepts", "tags"), rows)


@models.command("tag")
@collection_argument
@click.argument("tag")
@click.option("--version", metavar="N", help="The version's number.  [default: the live one]")
def tag_model(collection: Path, tag: str, version: str | None) -> None:
    """Keep a version under a name, to export it again later."""
    click.echo(f"Tagged model version {open_collection(collection).tag(tag, version)}.")


@models.command()
@collection_argument
@click.argument("tag")
def untag(collection: Path, tag: str) -> None:
    """Take a tag away, so that its version may be retired."""
    open_collection(collection).untag(tag)
    click.echo(f"Took the tag {tag!r} away.")


@models.command()
@collection_argument
@click.argument("version")
def rollback(collection: Path, version: str) -> None:
    """Put a version live, by number or tag, and hold it there."""
    held = open_collection(collection).rollback(version)
    click.echo(f"Model version {held} is live until `ostend models release`.")


@models.command()
@collection_argument
def release(collection: Path) -> None:
    """End a rollback: the newest version goes live."""
    version = open_collection(collection).release()
    click.echo(f"Model version {version} is live." if version else "There is no model yet.")


COMMANDS = [learn, score, models]
