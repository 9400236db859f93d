"""How far a model's ranking goes by concepts, and how far by distance."""

from dataclasses import replace

import numpy as np

from ostend.learning.consensus.holdout import MARGIN, Exam
from ostend.learning.consensus.model import ConsensusModel, Ranking
from ostend.learning.contract import Problem
from ostend.learning.marks import Marks
from ostend.learning.plain import PlainNeighbours

RANKINGS = (Ranking(0.02, 0.5), Ranking(0.1, 1.2), Ranking(0.3, 4.0))  # ever more like plain neighbours
# Where images lie so densely that the nearest are surer than any concept, concepts only settle near ties.
DENSE = Ranking(0.3, 30.0, wide=True)
MATURE = 6  # experiences a concept
FEWEST_FOR_DENSE = 100  # held-out experiences: fewer often hide what concepts gain
KEPT_GAIN = 0.85


def ranked(model: ConsensusModel, training: Problem, held_out: Marks) -> ConsensusModel:
    """The fewer the marks for each concept, the more distance counts.

    Marks lie on what was shown, so they are a poor guide to these weights: only a clear lead moves them.
    """
    exam = Exam.of(held_out, training.rows, model.facts["users"])
    described, dense = exam.trials.describe(model), replace(model, ranking=DENSE)
    if exam.concepts_mislead(described):
        return dense
    options = [replace(model, ranking=ranking) for ranking in RANKINGS]
    scores = [exam.trials.scores(option, described) for option in options]
    maturity = len(training.marks) / model.concept_count
    usual = 0 if maturity >= MATURE else 1 if maturity >= MATURE / 2 else 2
    leads = [exam.lead(one, scores[usual]) for one in scores]
    best = int(np.argmax([lead.mean if lead.errors > MARGIN else 0 for lead in leads]))
    best = best if leads[best].errors > MARGIN else usual
    if best == len(RANKINGS) - 1 and len(held_out) >= FEWEST_FOR_DENSE:
        # Nobody marks the far images that concepts bring to a page, so the score overrates concepts here.
        plain, by_distance = (exam.mean(exam.trials.scores(one)) for one in (PlainNeighbours(), dense))
        if by_distance - plain >= KEPT_GAIN * (exam.mean(scores[best]) - plain):
            return dense
    return options[best]
