"""The first paper's figures 9 to 12: a third of the images arrive while people search."""

from collections.abc import Iterator

import numpy as np

from ostend.evaluation import charts
from ostend.evaluation.labelled import Labelled
from ostend.evaluation.reproduction.study import (
    Claim,
    Finding,
    Study,
    exceeds,
    higher,
    rises,
    rises_at_every_round,
)
from ostend.evaluation.simulation import Outcome, Scenario

HELD_BACK = 1 / 3
EVENTS = (0, 100, 200, 300, 600, 900, 1400, 2000)
SELECTION_EVENTS = (0, 20, 40, 60, 80, 110, 140, 170, 200, 300, 400, 500, 600, 800, 1000)
SELECTION_RATIO = 16
MOSTLY = 0.9


def insertions(study: Study, data: Labelled) -> Iterator[Finding]:
    counts, pauses = (len(data.classes),), study.pauses(*EVENTS)
    scenarios = {
        f"r = {ratio}": Scenario(
            pauses, "ssem", counts, held_back=HELD_BACK, ratio=ratio, queries=study.queries
        )
        for ratio in (0, 2, 16)
    }
    outcomes = study.run(data, scenarios)
    never, slow, fast = outcomes.values()

    figure, (clustering, outside) = charts.panels("First paper, figure 9: r searches for each insertion", 2)
    charts.over_time(clustering, outcomes, "jaccard", "Jaccard", "events")
    charts.over_time(outside, outcomes, "outside_precision", f"outside {charts.PRECISION}", "images")
    charts.baseline(outside, never, "plain_outside_precision", "images")
    areas = [outcome["jaccard"].mean(axis=1) for outcome in (fast, slow, never)]
    faster = Claim(
        "1.9",
        "A larger r learns faster (mean Jaccard over the pauses, r = 16, 2, 0)",
        ", ".join(f"{area.mean():.3f}" for area in areas),
        all(map(exceeds, areas, areas[1:])),
    )
    yield Finding("first-09", figure, [faster, _outside_queries("1.9", fast)])

    figure, axes = charts.panels("First paper, figure 10: precision by feedback round, with insertions", 2)
    claims = []
    for one, label in zip(axes, ("r = 16", "r = 2"), strict=True):
        charts.by_round(one, outcomes[label], [0, EVENTS.index(300), EVENTS.index(900), -1], label)
        claims.append(
            rises_at_every_round("1.10", f"Precision rises at every round, at {label}", outcomes[label])
        )
    yield Finding("first-10", figure, claims)

    figure, (one,) = charts.panels("First paper, figure 11: first pages of outside queries, at r = 16", 1)
    shown = [0, EVENTS.index(300)]
    charts.by_query(one, fast, "by_outside_query", shown)
    text = "An outside query's first page is better at t = 300"
    yield Finding("first-11", figure, [rises("1.11", text, fast["outside_precision"][:, shown])])


def selection(study: Study, data: Labelled) -> Iterator[Finding]:
    true_count = len(data.classes)
    counts = tuple(range(max(true_count - 2, 1), true_count + 2))
    # The paper's clock counts events, and the method's counts experiences.
    opening = round(200 * study.scale * SELECTION_RATIO / (SELECTION_RATIO + 1))
    scenario = Scenario(
        study.pauses(*SELECTION_EVENTS), "ssem", counts, {"update_step": 10, "opening": opening}, 10,
        held_back=HELD_BACK, ratio=SELECTION_RATIO, queries=study.queries,
    )  # fmt: skip
    outcome = study.run(data, {"": scenario})[""]
    scores = np.array([[list(point.consistency.values()) for point in run] for run in outcome.runs])
    chosen, events = np.take(counts, scores.argmax(axis=2)), outcome.mean("events")

    figure, axes = charts.panels("First paper, figure 12: model selection while images arrive", 6)
    opened = SELECTION_EVENTS.index(200)
    for one, span, title in (
        (axes[0], slice(1, opened + 1), "Opening"),
        (axes[1], slice(opened, None), "Long term"),
    ):
        for count, of_count in zip(counts, scores.mean(axis=0).T, strict=False):
            one.plot(events[span], of_count[span], label=f"c = {count}")
        one.set(xlabel="events", ylabel="consistency", title=title)
        one.legend(fontsize="small")
    for run, offset in zip(chosen, np.linspace(-0.1, 0.1, len(chosen)), strict=True):
        axes[2].step(events, run + offset, where="post", color="grey", lw=1)
    axes[2].set(xlabel="events", ylabel="live count, a line a repeat", yticks=counts)
    charts.over_time(axes[3], {"": outcome}, "jaccard", "Jaccard", "events")
    charts.by_round(axes[4], outcome, [0, opened, SELECTION_EVENTS.index(500), -1])
    charts.over_time(axes[5], {"ssem": outcome}, "outside_precision", f"outside {charts.PRECISION}", "images")
    charts.baseline(axes[5], outcome, "plain_outside_precision", "images")

    late = chosen[:, SELECTION_EVENTS.index(140) :]
    shares = ", ".join(f"{count}: {np.mean(late == count):.0%}" for count in counts)
    text = f"The true count, {true_count}, has the best consistency after t = 140 (share of pauses)"
    claims = [
        Claim("1.12", text, shares, bool(np.mean(late == true_count) >= MOSTLY)),
        rises("1.12", "Jaccard rises", outcome["jaccard"]),
        rises_at_every_round("1.12", "Precision rises at every round", outcome),
        _outside_queries("1.12", outcome),
    ]
    yield Finding("first-12", figure, claims)


def _outside_queries(figure: str, outcome: Outcome) -> Claim:
    """Against plain neighbours at the same moment, since insertions by themselves raise precision.

    A small set runs out of outside images, so that moment is the last at which every repeat had some.
    """
    last = np.flatnonzero(~np.isnan(outcome.mean("outside_precision")))[-1]
    text = "Outside queries improve, at r = 16 (final precision, against plain neighbours)"
    return higher(
        figure, text, outcome["outside_precision"][:, last], outcome["plain_outside_precision"][:, last]
    )
