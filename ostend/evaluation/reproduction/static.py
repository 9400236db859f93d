"""The first paper's figures 6 to 8, 13 and 14: a collection that does not change."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ostend.evaluation import charts
from ostend.evaluation.labelled import Labelled
from ostend.evaluation.metrics import jaccard
from ostend.evaluation.reproduction.study import Finding, Study, higher, rises, rises_at_every_round
from ostend.evaluation.simulation import Outcome, Scenario

EVENTS = (0, 50, 100, 200, 300, 500, 750, 1000)
SHOWN = [EVENTS.index(events) for events in (0, 200, 500, 1000)]
NOISES = ("no noise", "noise 0.05")


def photos(study: Study, data: Labelled) -> Iterator[Finding]:
    count = len(data.classes)
    clean = Scenario(study.pauses(*EVENTS), "ssem", (count,), queries=study.queries)
    # Users take classes 0 and 1 for one concept, and 2 and 3 for another if that leaves more than one.
    paired = min(4, count // 2 * 2)
    joined = tuple(label // 2 * 2 if label < paired else label for label in range(count))
    outcomes = study.run(
        data,
        {
            "no noise": clean,
            "noise 0.05": replace(clean, misses=0.05, false_alarms=0.05),
            "no noise, as printed": replace(clean, options={"starts": 1, "least_weight": 0}),
            "positives only": replace(clean, negatives=False, queries=1),
            "joined": replace(clean, concept_of=joined, queries=1),
        },
    )
    positives_only, two_components = outcomes.pop("positives only"), outcomes.pop("joined")
    yield _learning(outcomes)
    yield _feedback_rounds(outcomes)
    yield _first_pages(outcomes["no noise"])
    yield _negatives(outcomes["no noise"], positives_only)
    yield _two_components(data, two_components, paired)


def _learning(outcomes: dict[str, Outcome]) -> Finding:
    figure, (clustering, search) = charts.panels("First paper, figure 6: learning on photos", 2)
    charts.over_time(clustering, outcomes, "jaccard", "Jaccard")
    charts.over_time(search, outcomes, "precision", charts.PRECISION)
    charts.baseline(search, outcomes["no noise"], "plain_precision")
    claims = [rises("1.6", f"Jaccard rises, with {noise}", outcomes[noise]["jaccard"]) for noise in NOISES]
    return Finding("first-06", figure, claims)


def _feedback_rounds(outcomes: dict[str, Outcome]) -> Finding:
    figure, axes = charts.panels("First paper, figure 7: precision by feedback round", 2)
    for one, noise in zip(axes, NOISES, strict=True):
        charts.by_round(one, outcomes[noise], SHOWN, noise)
    text = "Experiences raise precision at every feedback round, with {}"
    return Finding(
        "first-07", figure, [rises_at_every_round("1.7", text.format(n), outcomes[n]) for n in NOISES]
    )


def _first_pages(outcome: Outcome) -> Finding:
    figure, (axes,) = charts.panels("First paper, figure 8: first pages, over many queries", 1)
    charts.by_query(axes, outcome, "by_query", SHOWN[:2])
    claim = rises("1.8", "The first page is better after 200 experiences", outcome["precision"][:, SHOWN[:2]])
    return Finding("first-08", figure, [claim])


def _negatives(both: Outcome, positives: Outcome) -> Finding:
    figure, (axes,) = charts.panels("First paper, figure 13: the worth of negative marks", 1)
    charts.over_time(
        axes, {"positives and negatives": both, "positives only": positives}, "jaccard", "Jaccard"
    )
    claim = higher(
        "1.13", "Negative marks help (final Jaccard)", both["jaccard"][:, -1], positives["jaccard"][:, -1]
    )
    return Finding("first-13", figure, [claim])


def _two_components(data: Labelled, outcome: Outcome, paired: int) -> Finding:
    """Jaccard over the images of the joined classes, against those classes and against their concepts."""
    chosen = data.labels < paired
    labels, clusters = data.labels[chosen], outcome["clusters"][..., chosen]
    by_component, by_concept = (
        np.array([[jaccard(truth, found) for found in run] for run in clusters])
        for truth in (labels, labels // 2)
    )
    figure, (axes,) = charts.panels("First paper, figure 14: concepts of two components", 1)
    charts.curve(axes, outcome.mean("experiences"), by_component, "against the components")
    charts.curve(axes, outcome.mean("experiences"), by_concept, "against the concepts")
    axes.set(xlabel="experiences", ylabel="Jaccard")
    claim = rises(
        "1.14", "Concepts of two components are still learned (Jaccard against the components)", by_component
    )
    return Finding("first-14", figure, [claim])
