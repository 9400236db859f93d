"""The score pipeline: each stored candidate's consistency over today's log."""

from collections.abc import Sequence

from ostend.flows.runner import Runner
from ostend.flows.workbench import workbench
from ostend.learning.space import Space
from ostend.storage.models.rounds import Score, add_scores, latest_scores, score_history
from ostend.storage.store import Store
from ostend.tasks.candidates import score_round
from ostend.tasks.score_report import score_report


def score(store: Store, runner: Runner) -> list[Score]:
    """Method by method, the last one that learned first, and each one's best first. Nothing goes live."""
    found: list[Score] = []
    with workbench(store, runner, "score") as bench:
        if bench is None:
            return found
        bench.try_new_experiences()
        for stored in reversed(bench.snapshot.standing.rounds):
            asked, stage = stored.request, f"Score {stored.basis.method} candidates"
            problem = bench.problem(
                Space(**stored.basis.space), asked["seed"], asked["components"], options=asked["options"]
            )
            scores = runner.stage(stage, score_round, store.arrays, problem, stored, bench.workers(stage))
            with store.catalog.write() as connection:
                bench.lease.confirm(connection)
                add_scores(connection, stored.id, scores, len(problem.marks))
                found += latest_scores(connection, stored.id)
        publish_scores(store, runner, found)
    return found


def publish_scores(store: Store, runner: Runner, scores: Sequence[Score]) -> None:
    def markdown() -> str:
        with store.catalog.read() as connection:
            history = score_history(connection)
        return score_report(scores, history)

    if scores:
        runner.publish(f"consistency-{store.state().uid[:8]}", markdown)
