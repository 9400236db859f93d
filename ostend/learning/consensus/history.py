"""What a model was fitted to, and how much has changed since."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ostend.learning.consensus.model import ConsensusModel
from ostend.learning.contract import Model, Problem

# Shares of the images and experiences that may change before appearance is taught again, and before
# everything is fitted anew. Both cost a fixed share of the work on a growing collection.
RETEACH, RESTART = 0.05, 0.4


def warm_model(problem: Problem) -> ConsensusModel | None:
    """The live model, if little enough has changed to go on from it."""
    model = problem.live.model if problem.live else None
    if not isinstance(model, ConsensusModel) or not honours(model, problem) or problem.components:
        return None
    return model if change(model.facts["fit"]["started"], problem) <= RESTART else None


def aged(history: Mapping[str, Any], problem: Problem) -> dict[str, Any]:
    """A model's history, with the vectors that were replaced since its appearance was taught."""
    return {**history, "renewed": history.get("renewed", 0) + problem.renewed}


def needs_teaching(model: ConsensusModel, problem: Problem) -> bool:
    history, examples = aged(model.facts["fit"], problem), model.memory["example_ids"]
    changed = max(change(history["taught"], problem), history["renewed"] / len(problem.rows.ids))
    return changed > RETEACH or not np.isin(examples[examples >= 0], problem.rows.ids).all()


def honours(model: Model, problem: Problem) -> bool:
    """Whether it was fitted under today's rulings and asked counts."""
    if isinstance(model, ConsensusModel):
        return bool(model.facts["fit"]["demands"] == demands(problem))
    return not problem.rulings and not problem.components


def demands(problem: Problem) -> int:
    sides = [side for one in problem.rulings for side in (one.members, one.examples, one.excluded)]
    numbers = np.concatenate([np.r_[len(side), side] for side in [problem.components or (), *sides]])
    return zlib.crc32(numbers.astype(np.int64).tobytes())


def extent(problem: Problem) -> dict[str, int]:
    marks, ids = problem.marks, problem.rows.ids
    revision = int(marks.revisions.max(initial=0))
    return {"experiences": len(marks), "revision": revision, "images": len(ids), "last_image": int(ids[-1])}


def change(then: dict[str, int], problem: Problem) -> float:
    """The share of the experiences, or of the images, that are new, changed or gone since then."""
    marks, ids = problem.marks, problem.rows.ids
    experiences, images = np.sum(marks.revisions <= then["revision"]), np.sum(ids <= then["last_image"])
    return max(
        (len(marks) - experiences + abs(then["experiences"] - experiences)) / max(then["experiences"], 1),
        (len(ids) - images + abs(then["images"] - images)) / then["images"],
    )
