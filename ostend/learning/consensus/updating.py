"""Taking in a few new marks at the cost of the images that they are on, with no new round."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from ostend.arrays import Bools, Floats, Ints, find_sorted
from ostend.learning.consensus.finishing import (
    by_name,
    known_images,
    main_evidence,
    resume,
    sought_memory,
    user_facts,
)
from ostend.learning.consensus.fitting import Fit, Ground
from ostend.learning.consensus.history import aged, needs_teaching, warm_model
from ostend.learning.consensus.model import ConsensusModel, Known, from_arrays
from ostend.learning.consensus.restructuring import misfits
from ostend.learning.consensus.survey import Survey
from ostend.learning.contract import Problem, Update
from ostend.learning.marks import Around, Marks
from ostend.learning.ranking_score import surrounded

LARGE = 100_000  # images and marks together: below it, a whole round is quick and judges everything anew
UNEXPLAINED = 0.005  # the share of the log that may wait for concepts of its own
MOST_RENEWED = 0.001  # of the vectors: few, since an update holds no exam
JUDGED = 5  # experiences after which a user keeps their rates until the next round


def update(problem: Problem) -> Update | None:
    model, live, marks = warm_model(problem), problem.live, problem.marks
    if not (model and live and problem.previous) or len(problem.rows.ids) + len(marks.images) < LARGE:
        return None
    if "digests" not in model.memory or needs_teaching(model, problem):
        return None
    if problem.renewed > MOST_RENEWED * len(problem.rows.ids):
        return None
    history, state = aged(model.facts["fit"], problem), problem.previous.state.arrays
    marks = surrounded(marks, problem.rows, from_arrays(Around, state))
    surveyed = from_arrays(Survey, state)
    unsampled = replace(surveyed, ids=surveyed.ids[:0])
    votes = Ground.of(replace(problem, marks=marks), unsampled).votes
    digests = votes.digests(marks.ids)
    changed = _differing(model.known.ids, model.memory["digests"], votes.ids, digests)

    # With every experience that voted on a changed image, that image gets all of its evidence.
    new = marks.revisions > live.seen
    involved = new.copy()
    involved[votes.owners[np.isin(votes.ids, changed)[votes.images]]] = True
    part = replace(problem, marks=marks.select(involved))
    ground = replace(Ground.of(part, unsampled), settled=_settled(model, marks))
    fit = resume(ground, model)
    unexplained = history.get("unexplained", 0) + int(
        misfits(ground.votes, fit.beliefs, fit.weights)[new[involved]].sum()
    )
    if unexplained > UNEXPLAINED * len(marks):
        return None

    known = _replaced(
        model.known, known_images(ground, fit, main_evidence(ground, fit), model.outlook), changed
    )
    users, rates = _users(model, marks, ground, fit)
    memory = {**model.memory, **_sought(model, marks.ids[new], fit, new[involved]), "rates": rates}
    memory["digests"] = np.zeros(len(known.ids), digests.dtype)
    voted, places = find_sorted(votes.ids, known.ids)
    memory["digests"][voted] = digests[places]
    facts = {"experiences": len(marks), "users": users, "fit": history | {"unexplained": unexplained}}
    reason = (
        f"It took in the new marks on {len(changed):,} images, and any new images, with no refit. "
        "The scores are those of the last fit."
    )
    return Update(replace(model, known=known, facts={**model.facts, **facts}, memory=memory), changed, reason)


def _differing(ids: Ints, digests: Ints, new_ids: Ints, new_digests: Ints) -> Ints:
    """The images whose votes are not what they were. Outside queries, below 0, are none."""
    gaps = np.zeros(max(ids.max(initial=0), new_ids.max(initial=0)) + 1, digests.dtype)
    gaps[ids] = digests
    gaps[new_ids[new_ids >= 0]] ^= new_digests[new_ids >= 0]
    return np.flatnonzero(gaps)


def _replaced(known: Known, newer: Known, changed: Ints) -> Known:
    kept, taken = ~np.isin(known.ids, changed), np.isin(newer.ids, changed)
    joined = [
        np.concatenate([getattr(known, f.name)[kept], getattr(newer, f.name)[taken]]) for f in fields(Known)
    ]
    order = np.argsort(joined[0], kind="stable")
    return Known(*(column[order] for column in joined))


def _sought(model: ConsensusModel, experiences: Ints, fit: Fit, rows: Bools) -> dict[str, Any]:
    kept = ~np.isin(model.memory["experiences"], experiences)
    newer = sought_memory(experiences, fit.sought[np.flatnonzero(rows)])
    return {name: np.concatenate([model.memory[name][kept], column]) for name, column in newer.items()}


def _settled(model: ConsensusModel, marks: Marks) -> Floats:
    users = model.facts["users"]
    numbers = by_name(marks.user_names, users)
    judged = (numbers >= 0) & np.array([users[name]["experiences"] >= JUDGED for name in sorted(users)], bool)
    rates = np.full((len(marks.user_names), *model.memory["rates"].shape[1:]), np.nan)
    rates[numbers[judged]] = model.memory["rates"][judged]
    return rates


def _users(model: ConsensusModel, marks: Marks, ground: Ground, fit: Fit) -> tuple[dict[str, Any], Floats]:
    """The summary of each user, and their rates."""
    before, now = model.facts["users"], user_facts(ground, fit)
    rates = dict(zip(sorted(before), model.memory["rates"], strict=True))
    rates |= dict(zip(sorted(now), fit.beliefs.rates[by_name(marks.user_names, now)], strict=True))
    counts = dict(
        zip(marks.user_names, np.bincount(marks.users, minlength=len(marks.user_names)).tolist(), strict=True)
    )
    users = {
        name: {**user, "experiences": counts[name]}
        for name, user in {**before, **now}.items()
        if counts.get(name)
    }
    return users, np.reshape([rates[name] for name in sorted(users)], (-1, *fit.beliefs.rates.shape[1:]))
