"""The first paper's figures 4 and 5: three overlapping Gaussians."""

from collections.abc import Iterator

from ostend.evaluation import charts
from ostend.evaluation.labelled import Labelled
from ostend.evaluation.reproduction.study import Claim, Finding, Study, by_noise, higher
from ostend.evaluation.simulation import Scenario

EVENTS = (0, 5, 10, 15, 20, 25, 35, 50, 75, 100, 150, 200, 300)
PUBLISHED = {0: 0.61, 5: 0.70, 15: 0.82, 35: 0.90}
TRUTH = 0.99


def three_bands(study: Study, data: Labelled) -> Iterator[Finding]:
    pauses = study.pauses(*EVENTS)
    scenarios = {
        noise: Scenario(pauses, "ssem", (3,), {"update_step": 5}, 5, noise, noise, queries=1)
        for noise in (0, 0.05, 0.1)
    }
    outcomes = study.run(data, scenarios, times=2)
    clean, shown = outcomes[0]["jaccard"], [EVENTS.index(events) for events in PUBLISHED]

    figure, axes = charts.panels(
        "First paper, figure 4: the clusters of one run, with no noise", 4, columns=4
    )
    for one, pause in zip(axes, shown, strict=True):
        point = outcomes[0].runs[0][pause]
        one.scatter(
            data.vectors[:, 0], data.vectors[:, 1], c=point.clusters, cmap="Dark2", vmin=0, vmax=7, s=12
        )
        one.set(title=f"{point.experiences} experiences: Jaccard {point.jaccard:.2f}")
    means = clean[:, shown].mean(axis=0)
    claim = Claim(
        "1.4",
        "Jaccard climbs from 0.61 through 0.70 and 0.82 to 0.90 after 0, 5, 15 and 35 experiences",
        ", ".join(f"{mean:.2f}" for mean in means),
        bool((means[1:] > means[:-1]).all() and means[-1] >= PUBLISHED[35]),
    )
    yield Finding("first-04", figure, [claim])

    figure, axes = charts.panels("First paper, figure 5: three Gaussians", 2)
    for one in axes:
        charts.over_time(one, by_noise(outcomes), "jaccard", "Jaccard")
    axes[0].set(xlim=(0, pauses[EVENTS.index(50)]), title="Opening")
    axes[1].set(title="Long term")
    late = clean[:, EVENTS.index(200)].mean()
    claims = [
        Claim(
            "1.5",
            "With no noise the clusters are the true ones by 200 experiences",
            f"{late:.3f}",
            late >= TRUTH,
        ),
        higher(
            "1.5",
            "Noise slows learning (mean Jaccard over the pauses, noise 0 against 0.1)",
            clean.mean(axis=1),
            outcomes[0.1]["jaccard"].mean(axis=1),
        ),
    ]
    yield Finding("first-05", figure, claims)
