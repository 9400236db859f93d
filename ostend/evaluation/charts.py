"""Matplotlib curves of simulations. They need no display."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ostend.arrays import Floats, Ints
from ostend.evaluation.simulation import Outcome
from ostend.evaluation.users import PAGE

PRECISION = f"precision at {PAGE}"


def panels(title: str, count: int, columns: int = 3) -> tuple[Figure, list[Axes]]:
    rows, columns = -(-count // columns), min(count, columns)
    figure = Figure(figsize=(max(4 * columns, 6), 3.2 * rows + 0.3), dpi=80, layout="constrained")
    figure.suptitle(title)
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
        one.grid(alpha=0.25)
    return figure, axes


def curve(axes: Axes, x: Floats | Ints, repeats: Floats, label: str | None = None, **style: object) -> None:
    """The mean of `repeats` (repeats, len(x)), in a band from the lowest to the highest."""
    (line,) = axes.plot(x, repeats.mean(axis=0), label=label, **style)  # type: ignore[arg-type]
    axes.fill_between(x, repeats.min(axis=0), repeats.max(axis=0), color=line.get_color(), alpha=0.15, lw=0)
    if label:
        axes.legend(fontsize="small")


def over_time(
    axes: Axes, outcomes: dict[str, Outcome], name: str, ylabel: str, x: str = "experiences"
) -> None:
    for label, outcome in outcomes.items():
        curve(axes, outcome.mean(x), outcome[name], label or None)
    axes.set(xlabel=x, ylabel=ylabel)


def baseline(axes: Axes, outcome: Outcome, name: str, x: str = "experiences") -> None:
    axes.plot(outcome.mean(x), outcome.mean(name), ":", color="black", label="plain neighbours")
    axes.legend(fontsize="small")


def by_round(axes: Axes, outcome: Outcome, pauses: Sequence[int], title: str = "") -> None:
    """`pauses` are places among the outcome's."""
    precisions = outcome["by_round"]
    for pause, shade in zip(pauses, shades(len(pauses)), strict=True):
        label = f"t = {outcome.mean('events')[pause]:.0f}"
        curve(axes, np.arange(precisions.shape[2]), precisions[:, pause], label, color=shade, marker="o")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="feedback round", ylabel=PRECISION, title=title)


def by_query(axes: Axes, outcome: Outcome, name: str, pauses: Sequence[int]) -> None:
    """How many queries have how many right images on their first page."""
    rights = [np.concatenate([getattr(run[pause], name) for run in outcome.runs]) * PAGE for pause in pauses]
    labels = [f"t = {outcome.mean('events')[pause]:.0f}" for pause in pauses]
    axes.hist(
        rights,
        [edge - 0.5 for edge in range(PAGE + 2)],
        density=True,
        label=labels,
        color=shades(len(pauses)),
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel=f"right images among the first {PAGE}", ylabel="share of queries")
    axes.legend(fontsize="small")


def shades(count: int) -> list[str]:
    """From early to late."""
    return [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0.8, 0, count))]


def overview(outcome: Outcome, title: str) -> Figure:
    """The figure of `ostend simulate`."""
    figure, (inside, outside, clustering, rounds, recall, read) = panels(title, 6)
    for axes, name, where in (
        (inside, "precision", "from the collection"),
        (outside, "outside_precision", "from outside"),
    ):
        over_time(axes, {"Ostend": outcome}, name, PRECISION, "events")
        baseline(axes, outcome, f"plain_{name}", "events")
        axes.set(title=f"Queries {where}")
    for name, label in ("jaccard", "Jaccard"), ("statistical_index", "SI"):
        over_time(clustering, {label: outcome}, name, "agreement with the classes", "events")
    by_round(rounds, outcome, [0, -1])
    for pause, shade in zip((0, -1), shades(2), strict=True):
        label = f"t = {outcome.mean('events')[pause]:.0f}"
        curve(
            recall,
            outcome.mean("recall_curve")[pause],
            outcome["precision_curve"][:, pause],
            label,
            color=shade,
        )
    recall.set(xlabel="recall", ylabel="precision")
    over_time(read, {"": outcome}, "share_read", "share of rows read", "events")
    read.set_ylim(0, 1.05)
    return figure
