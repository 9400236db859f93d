"""The second paper's figures 2 to 5."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ostend.evaluation import charts
from ostend.evaluation.labelled import Labelled
from ostend.evaluation.reproduction.study import Claim, Finding, Study, by_noise, exceeds, rises
from ostend.evaluation.simulation import Outcome, Scenario

EVENTS = (0, 250, 500, 750, 1000)
NOISES = (0, 0.05, 0.1)
DIMENSIONS = (7, 12)
MOST_READ = 0.06


def noise_and_outliers(study: Study, data: Labelled) -> Iterator[Finding]:
    pauses, most_concepts = study.pauses(*EVENTS), int(1.5 * len(data.classes))

    def run(share: float) -> dict[float, Outcome]:
        clean = Scenario(pauses, "robust", (most_concepts,), learn_every=pauses[1], queries=study.queries)
        rates = {noise: {"misses": noise, "false_alarms": noise} for noise in NOISES}
        scenarios = {
            noise: replace(clean, options=rates[noise] | {"trimmed": share}, misses=noise, false_alarms=noise)
            for noise in NOISES
        }
        return study.run(data, scenarios)

    trimmed = run(0.1)
    yield _learning(trimmed)
    yield _trimming(trimmed, run(0))
    yield _index(trimmed[0])
    figure, (axes,) = charts.panels("Second paper, figure 5: first pages, over many queries", 1)
    shown = [0, EVENTS.index(500)]
    charts.by_query(axes, trimmed[0], "by_query", shown)
    claim = rises("2.5", "The first page is better after 500 experiences", trimmed[0]["precision"][:, shown])
    yield Finding("second-05", figure, [claim])


def _learning(outcomes: dict[float, Outcome]) -> Finding:
    labels = {
        "marked_share": "share of images ever marked",
        "concepts": "clusters",
        "dimension": "dimension",
        "statistical_index": "SI",
        "jaccard": "Jaccard",
    }
    figure, axes = charts.panels("Second paper, figure 2: learning under noise", len(labels))
    for one, (name, label) in zip(axes, labels.items(), strict=True):
        charts.over_time(one, by_noise(outcomes), name, label)
    dimensions = np.array([outcome["dimension"] for outcome in outcomes.values()])
    low, high = dimensions.min(), dimensions.max()
    claims = [
        rises("2.2", "The share of images ever marked rises", outcomes[0]["marked_share"]),
        *(rises("2.2", f"SI rises, at noise {n:g}", outcomes[n]["statistical_index"]) for n in NOISES),
        Claim(
            "2.2",
            "The dimension is cut to 7-12",
            f"{low}-{high}",
            DIMENSIONS[0] <= low <= high <= DIMENSIONS[1],
        ),
        rises("2.2", "The dimension rises, with no noise", outcomes[0]["dimension"], digits=1),
        rises("2.2", "The number of clusters rises, with no noise", outcomes[0]["concepts"], digits=0),
    ]
    return Finding("second-02", figure, claims)


def _trimming(trimmed: dict[float, Outcome], whole: dict[float, Outcome]) -> Finding:
    figure, axes = charts.panels("Second paper, figure 3: with and without trimming", 6)
    claims = []
    for column, noise in enumerate(NOISES):
        pair = {"a tenth trimmed": trimmed[noise], "none trimmed": whole[noise]}
        charts.over_time(axes[column], pair, "statistical_index", "SI")
        charts.over_time(axes[column + 3], pair, "precision", charts.PRECISION)
        axes[column].set(title=f"noise {noise:g}")
        # The paper expects no gain until the clusters are fair, so the later half of the run is compared.
        late = {
            label: [outcome[name][:, len(EVENTS) // 2 :].mean(axis=1) for outcome in pair.values()]
            for label, name in (("SI", "statistical_index"), ("precision", "precision"))
        }
        measured = "; ".join(
            f"{label} {a.mean():.3f} against {b.mean():.3f}" for label, (a, b) in late.items()
        )
        helps = [exceeds(*sides) for sides in late.values()]
        if noise < 0.1:
            claims.append(Claim("2.3", f"Trimming helps at noise {noise:g}", measured, all(helps)))
        else:
            claims.append(
                Claim("2.3", f"Trimming does not help at noise {noise:g}", measured, not any(helps))
            )
    best = max(outcome.mean("precision").max() for outcome in trimmed.values())
    claims.append(Claim("2.3", "Precision stays under 0.5", f"{best:.3f} at most", best < 0.5))
    return Finding("second-03", figure, claims)


def _index(outcome: Outcome) -> Finding:
    figure, (depth, read) = charts.panels("Second paper, figure 4: the concept index, with no noise", 2)
    curves, shown = outcome["precision_curve"], [0, EVENTS.index(500), -1]
    for pause, shade in zip(shown, charts.shades(len(shown)), strict=True):
        label = f"t = {outcome.mean('events')[pause]:.0f}"
        charts.curve(depth, np.arange(1, curves.shape[2] + 1), curves[:, pause], label, color=shade)
    depth.set(xlabel="images retrieved", ylabel="precision")
    charts.over_time(read, {"": outcome}, "share_read", "share of rows read")
    read.axhline(MOST_READ, color="black", linestyle=":")
    read.set_ylim(bottom=0)
    most = outcome.mean("share_read").max()
    claims = [
        Claim("2.4", "A search reads under 6% of the collection", f"{most:.1%} at most", most < MOST_READ),
        rises("2.4", "Precision rises", outcome["precision"]),
    ]
    return Finding("second-04", figure, claims)
