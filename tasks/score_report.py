"""The table and figure of candidates' consistency."""

import base64
from collections.abc import Sequence
from io import BytesIO
from typing import TYPE_CHECKING

from ostend.storage.models.rounds import Score

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def score_report(scores: Sequence[Score], history: Sequence[Score]) -> str:
    """Markdown, with the figure inside it."""
    picture = BytesIO()
    score_figure(scores, history).savefig(picture, format="png", dpi=90)
    encoded = base64.b64encode(picture.getvalue()).decode()
    return "\n".join(
        [
            "| Method | Candidate | Consistency | Experiences |",
            "|---|---|--:|--:|",
            *(f"| {s.method} | {s.candidate} | {consistency_text(s)} | {s.experiences:,} |" for s in scores),
            "",
            f"![Consistency of each candidate](data:image/png;base64,{encoded})",
        ]
    )


def consistency_text(score: Score) -> str:
    return "-" if score.consistency is None else f"{score.consistency:.4f}"


def score_figure(scores: Sequence[Score], history: Sequence[Score]) -> "Figure":
    """A row for each method, since their scales differ: today's scores, and each candidate's over time."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    methods = list(dict.fromkeys(score.method for score in scores))
    figure = Figure(figsize=(10, 3.4 * len(methods)), layout="constrained")
    for method, (today, past) in zip(methods, figure.subplots(len(methods), 2, squeeze=False), strict=True):
        for place, score in enumerate(s for s in scores if s.method == method and s.consistency is not None):
            own = [s for s in history if (s.method, s.candidate) == (method, score.candidate)]
            today.plot(score.consistency, [score.candidate], "o", color=f"C{place}")
            past.plot([s.experiences for s in own], [s.consistency for s in own], ".-", color=f"C{place}")
        today.invert_yaxis()
        today.grid(axis="y", alpha=0.3)
        today.set(title=f"{method}: today", xlabel="consistency (higher is better)")
        past.set(title="as the log grew", xlabel="experiences", ylabel="consistency")
        past.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
