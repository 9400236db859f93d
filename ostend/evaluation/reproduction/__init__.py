"""The experiments of both papers, run again, with a verdict on each claim."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from ostend.evaluation.labelled import Labelled, three_gaussians
from ostend.evaluation.reproduction import changing, outliers, static, synthetic
from ostend.evaluation.reproduction.study import Claim, Finding, Study

EXPERIMENTS: dict[str, Callable[[Study, Labelled], Iterator[Finding]]] = {
    "synthetic": synthetic.three_bands,
    "static": static.photos,
    "insertions": changing.insertions,
    "selection": changing.selection,
    "robust": outliers.noise_and_outliers,
}


def reproduce(study: Study, experiments: Mapping[str, Labelled | None], folder: Path) -> list[Claim]:
    """Runs each experiment on its data, or on the three Gaussians, and writes its results when it ends."""
    claims: list[Claim] = []
    page = ["# The papers' claims", "", *study.caveats(), ""]
    for name, data in experiments.items():
        for finding in EXPERIMENTS[name](study, data or three_gaussians(study.seed)):
            finding.figure.savefig(folder / f"{finding.name}.png")
            page += [
                *_table(finding.claims),
                "",
                f"![{finding.figure.get_suptitle()}]({finding.name}.png)",
                "",
            ]
            (folder / "claims.md").write_text("\n".join(page), encoding="utf-8")
            claims += finding.claims
    return claims


def _table(claims: Sequence[Claim]) -> list[str]:
    rows = [
        ("Figure", "Claim", "Measured", "Holds"),
        ("---",) * 4,
        *((c.figure, c.text, c.measured, c.verdict) for c in claims),
    ]
    return [f"| {' | '.join(row)} |" for row in rows]
