"""The verbs simulate and reproduce."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ostend.cli.common import (
    cluster_options,
    json_option,
    print_json,
    print_table,
    printable,
    progress_display,
)
from ostend.cli.encoder import trial_encoder_option
from ostend.cli.file_options import check_is_outside, figure_option
from ostend.cli.method_options import components_option, settings_option
from ostend.learning.methods import METHODS

if TYPE_CHECKING:
    from ostend.evaluation.labelled import Labelled, Scaling
    from ostend.evaluation.simulation import Outcome

EXPERIMENTS = ("synthetic", "static", "insertions", "selection", "robust")
PAUSES = 5
# The heading of each column, and the field of a checkpoint that it shows.
COLUMNS = {
    "events": "events",
    "images": "images",
    "precision": "precision",
    "plain": "plain_precision",
    "outside": "outside_precision",
    "plain outside": "plain_outside_precision",
    "recall": "recall",
    "Jaccard": "jaccard",
    "SI": "statistical_index",
    "concepts": "concepts",
    "rows read": "share_read",
}
COUNTED = ("events", "images", "concepts")
JSON_ONLY = ("experiences", "marked_share", "dimension", "by_round", "precision_curve", "recall_curve")

labelled_path = click.Path(exists=True, path_type=Path)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**30), default=0, help="The first repeat's seed."
)
repeats_option = click.option("--repeats", type=click.IntRange(1, 10_000), default=4, help="Runs to average.")
queries_option = click.option(
    "--queries", type=click.IntRange(1), default=200, help="Queries to measure at each pause."
)


class Number(click.FloatRange):
    """NaN passes every comparison of a range."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail("it must be a number", param, ctx)
        return number


@click.command()
@click.argument("images", type=labelled_path)
@trial_encoder_option
@click.option(
    "--scaling",
    type=click.Choice(["standard", "unit", "none"]),
    help="Standardise the columns, give rows unit length, or neither.  [default: as the encoder asks; for "
    "a file, standard up to 64 columns and unit beyond]",
)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    help="The learner.  [default: consensus, unless plain neighbours is as good]",
)
@components_option
@settings_option
@click.option("--events", type=click.IntRange(1), default=500, help="Searches, plus insertions and removals.")
@click.option(
    "--learn-every",
    type=click.IntRange(1),
    help="Searches between two refits.  [default: a fifth of the run]",
)
@click.option("--noise", type=Number(0, 1), default=0.05, help="The chance that a user flips a mark.")
@click.option("--misses", type=Number(0, 1), help="That chance for a relevant image.  [default: --noise]")
@click.option("--false-alarms", type=Number(0, 1), help="That chance for any other.  [default: --noise]")
@click.option("--pages", type=click.IntRange(1, 100), default=2, help="Pages of 20 that a user marks.")
@click.option("--held-back", type=Number(0, 1), default=0.2, help="The share of images that start outside.")
@click.option("--ratio", type=Number(0), default=math.inf, help="Searches for each insertion or removal.")
@click.option(
    "--removals", type=Number(0, 1), default=0.0, help="The share of those changes that are removals."
)
@repeats_option
@queries_option
@seed_option
@figure_option
@cluster_options
@json_option
def simulate(
    images: Path,
    encoder: str,
    scaling: "Scaling | None",
    method: str | None,
    components: Sequence[int] | None,
    options: dict[str, Any],
    events: int,
    learn_every: int | None,
    noise: float,
    misses: float | None,
    false_alarms: float | None,
    repeats: int,
    seed: int,
    figure: Path | None,
    scheduler: str | None,
    workers: int | None,
    as_json: bool,
    **rest: Any,
) -> None:
    """See what Ostend would do for your images, before anyone has clicked.

    IMAGES is a folder with one subfolder a class, or an .npz with vectors X and labels y. Simulated users
    search and mark; the learner sees their marks and never the classes.
    """
    from ostend.evaluation import simulation
    from ostend.figures import check_picture_path
    from ostend.flows.learn import Request
    from ostend.flows.runner import Runner

    counts = Request.checked(method, components, seed, options).components
    if figure:
        check_picture_path(figure)
        check_is_outside(figure, images, "--figure")
    if rest["removals"] and rest["ratio"] == math.inf:
        raise click.UsageError("--removals needs --ratio, which says how often the collection changes.")
    searches = events * (1 - 1 / (1 + rest["ratio"]))
    scenario = simulation.Scenario(
        pauses=tuple(sorted({events * pause // PAUSES for pause in range(PAUSES + 1)})),
        method=method,
        components=tuple(counts) if counts else None,
        options=options,
        learn_every=learn_every or max(int(searches / PAUSES), 1),
        misses=noise if misses is None else misses,
        false_alarms=noise if false_alarms is None else false_alarms,
        **rest,
    )
    data = _load(images, encoder, scaling)
    with progress_display() as show, Runner(show, scheduler, workers) as runner:
        pool = runner.pool(small=repeats == 1)
        (outcome,) = simulation.simulate(data, [scenario], range(seed, seed + repeats), pool, show)
    if as_json:
        print_json(_means(outcome))
    else:
        _print_outcome(outcome)
    if figure:
        from ostend.evaluation.charts import overview

        overview(outcome, f"Simulated users, method {method or 'consensus'}").savefig(figure)


@click.command()
@click.argument("images", type=labelled_path, required=False)
@click.option("--second", type=labelled_path, help="Other images for the second paper.  [default: IMAGES]")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="reproduction",
    help="The folder for the figures and claims.md.",
)
@click.option(
    "--only",
    type=click.Choice(EXPERIMENTS),
    multiple=True,
    help="Run this experiment. Repeat it for more.  [default: all that there are images for]",
)
@trial_encoder_option
@repeats_option
@click.option(
    "--scale", type=Number(0, 1000, min_open=True), default=1.0, help="Multiplies the length of every run."
)
@queries_option
@seed_option
@cluster_options
def reproduce(
    images: Path | None,
    second: Path | None,
    out: Path,
    only: Sequence[str],
    encoder: str,
    scheduler: str | None,
    workers: int | None,
    **sizes: Any,
) -> None:
    """Run the experiments of Dong and Bhanu's two papers, and say which claims hold.

    IMAGES is a folder with one subfolder a class, or an .npz with vectors X and labels y. Without it, only
    the experiment on synthetic data runs.
    """
    from ostend.evaluation import reproduction
    from ostend.flows.runner import Runner

    sources = dict.fromkeys(EXPERIMENTS[1:], images) | {"robust": second or images}
    names = [name for name in EXPERIMENTS if (name in only if only else sources.get(name, True))]
    if lacking := [name for name in names if not sources.get(name, True)]:
        raise click.UsageError(f"The experiment {lacking[0]} needs IMAGES.")
    for source in images, second:
        check_is_outside(out, source, "--out")
    out.mkdir(parents=True, exist_ok=True)
    loaded = {path: _load(path, encoder) for path in dict.fromkeys(map(sources.get, names)) if path}
    data = {name: loaded[path] for name in names if (path := sources.get(name))}
    with progress_display() as show, Runner(show, scheduler, workers) as runner:
        study = reproduction.Study(runner.pool(small=False), progress=show, **sizes)
        claims = reproduction.reproduce(study, {name: data.get(name) for name in names}, out)
    print_table(
        ("figure", "holds", "claim"), [(c.figure, c.verdict, f"{c.text}: {c.measured}") for c in claims]
    )
    click.echo("\n".join(["", *study.caveats(), f"The figures and this table: {out / 'claims.md'}"]))


def _load(path: Path, encoder: str, scaling: "Scaling | None" = None) -> "Labelled":
    from ostend.evaluation.labelled import load_labelled

    with progress_display() as show:
        data = load_labelled(path, encoder, scaling, show)
    for left_out in data.left_out:
        click.echo(printable(f"Left out {left_out}"), err=True)
    click.echo(f"{len(data.keys):,} images of {len(data.classes):,} classes, {data.metric} metric", err=True)
    return data


def _means(outcome: "Outcome") -> list[dict[str, Any]]:
    """For each pause, the mean over the repeats; None where nothing could be measured."""
    means = {name: outcome.mean(name).tolist() for name in (*COLUMNS.values(), *JSON_ONLY)}
    return [
        {
            name: None if isinstance(value, float) and math.isnan(value) else value
            for name, value in zip(means, pause, strict=True)
        }
        for pause in zip(*means.values(), strict=True)
    ]


def _print_outcome(outcome: "Outcome") -> None:
    pauses = _means(outcome)
    styles = {name: ",.0f" if name in COUNTED else ".3f" for name in COLUMNS.values()} | {"share_read": ".1%"}
    rows = [
        [None if one[name] is None else format(one[name], style) for name, style in styles.items()]
        for one in pauses
    ]
    print_table(list(COLUMNS), rows)
    click.echo("\nPrecision after each round of feedback")
    rows = [[f"{one['events']:,.0f}", *(f"{value:.3f}" for value in one["by_round"])] for one in pauses]
    print_table(["events", *(f"round {number}" for number in range(len(rows[0]) - 1))], rows)
    final = outcome["precision"][:, -1]
    click.echo("\nPrecision and recall are those of the first 20 results.")
    if len(final) > 1:
        spread = f"{final.min():.3f} to {final.max():.3f}"
        click.echo(f"Means of {len(final)} repeats, whose final precision ranges from {spread}.")


COMMANDS = [simulate, reproduce]
