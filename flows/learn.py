"""The learn pipeline: fit candidates, score them, index the winner and put it live."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from numbers import Integral
from typing import Any

from sqlalchemy import Connection

from ostend.errors import OstendError
from ostend.flows.runner import Runner
from ostend.flows.score import publish_scores
from ostend.flows.workbench import Workbench, workbench
from ostend.learning.contract import Live, Problem, Updating, Verdict
from ostend.learning.methods import DEFAULT_METHOD, method_named
from ostend.learning.space import Space
from ostend.storage.arrays import Damaged
from ostend.storage.models.rounds import Basis, Score, add_round, add_scores, carry_round, latest_scores
from ostend.storage.store import Store, read_state
from ostend.tasks.candidates import load_model, load_round, score_round, store_round
from ostend.tasks.publishing import draft_version
from ostend.tasks.snapshot import Standing, read_standing

MOST_COMPONENTS = 10_000
MOST_COUNTS = 100
MOST_RENEWED = 0.05  # the share of images that may get other vectors under a model that is built upon


@dataclass(frozen=True)
class Request:
    """What `learn` was asked for, as JSON."""

    method: str | None = None
    components: list[int] | None = None
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def checked(
        cls, method: str | None, components: int | Iterable[int] | None, seed: int, options: Mapping[str, Any]
    ) -> "Request":
        method_named(method or DEFAULT_METHOD)
        if not isinstance(seed, Integral) or not 0 <= seed < 2**31:
            raise OstendError(f"The seed must be a whole number from 0 to {2**31 - 1}, not {seed!r}.")
        return cls(method, None if components is None else _counts(components), int(seed), dict(options))


@dataclass(frozen=True)
class LearnReport:
    live_version: int | None
    new_version: int | None  # None where the live model stays
    reason: str
    winner: str | None = None
    concepts: int = 0
    scores: Sequence[Score] = ()


def learn(
    store: Store, runner: Runner, request: Request, partition_rows: int | None = None, cold: bool = False
) -> LearnReport:
    if not cold and (idle := nothing_to_learn(store, request)):
        return idle
    with workbench(store, runner, "learn", partition_rows) as bench:
        if bench is None:
            return LearnReport(
                store.state().live_version, None, "The collection has no images to learn from."
            )
        if not cold and (updated := _update(bench, request)):
            return updated
        standing, name = bench.snapshot.standing, request.method or DEFAULT_METHOD
        method, arrays, token = method_named(name), store.arrays, bench.lease.token
        bench.try_new_experiences()
        problem, space = _pose(bench, request, cold)
        basis = Basis(name, standing.state.encoder, asdict(space), standing.seen, standing.state.generation)

        fitted = runner.stage("Fit candidates", method.fit, problem, bench.workers("Fit candidates"))
        stored = store_round(arrays, token, fitted, basis, asdict(request))
        scores = runner.stage(
            "Score candidates", score_round, arrays, problem, stored, bench.workers("Score candidates")
        )
        verdict = runner.stage(
            "Choose",
            method.promote,
            problem,
            fitted,
            scores,
            bench.workers("Choose"),
            request.method is not None,
        )
        draft = None
        if verdict.model is not None:
            files = bench.build_index(verdict.model, space, bench.store_model(verdict.model))
            draft = draft_version(
                arrays, verdict.model, files, standing.live or standing.newest, problem.rulings
            )

        with store.catalog.write() as connection:
            _confirm(bench, connection)
            round_id = add_round(connection, stored)
            add_scores(connection, round_id, scores, len(problem.marks))
            version = draft.commit(connection, basis, verdict.name, verdict.reason) if draft else None
            report = _report(read_standing(connection), version, verdict, latest_scores(connection, round_id))
        publish_scores(store, runner, report.scores)
    return report


def _update(bench: Workbench, request: Request) -> LearnReport | None:
    """The live model takes in what is new, if its method finds that enough. The last round stands."""
    standing, name = bench.snapshot.standing, request.method or DEFAULT_METHOD
    method, live, last = method_named(name), standing.live, standing.rounds[-1] if standing.rounds else None
    if (
        not isinstance(method, Updating)
        or not live
        or standing.state.held
        or not last
        or last.request != asdict(request)
    ):
        return None
    here = bench.here()
    problem, space = _pose(here, request, cold=False)
    if not problem.live or not (update := bench.runner.stage("Take in new marks", method.update, problem)):
        return None
    here.try_new_experiences()
    draft = bench.index_after(live, update.model, update.changed, bench.store_model(update.model))
    basis = Basis(name, standing.state.encoder, asdict(space), standing.seen, standing.state.generation)
    with bench.store.catalog.write() as connection:
        _confirm(bench, connection)
        carry_round(connection, last.id, basis)
        version = draft.commit(connection, basis, live.candidate, update.reason)
        verdict = Verdict(live.candidate, update.model, update.reason)
        return _report(read_standing(connection), version, verdict, latest_scores(connection, last.id))


def _confirm(bench: Workbench, connection: Connection) -> None:
    bench.lease.confirm(connection)
    if read_state(connection).encoder != bench.snapshot.standing.state.encoder:
        raise OstendError("The collection changed its encoder while this run was learning. Run it again.")


def nothing_to_learn(store: Store, request: Request) -> LearnReport | None:
    """The report for a run that would repeat the last one on the same images and log."""
    with store.catalog.read() as connection:
        standing = read_standing(connection)
        last = standing.rounds[-1] if standing.rounds else None
        if not last or not standing.live or last.request != asdict(request):
            return None
        if last.basis.seen != standing.seen or last.basis.generation < standing.last_image_change:
            return None
        unchanged = Verdict(standing.live.candidate, None, "No image or mark has changed since the last run.")
        return _report(standing, None, unchanged, latest_scores(connection, last.id))


def _pose(bench: Workbench, request: Request, cold: bool) -> tuple[Problem, Space]:
    """The problem, with whatever earlier work may be built upon."""
    standing, arrays = bench.snapshot.standing, bench.store.arrays
    space = bench.todays_space()
    cold = cold or bench.snapshot.renewed > MOST_RENEWED * len(bench.snapshot.placement.ids)

    def usable(basis: Basis) -> bool:
        return not cold and basis.seen >= standing.retracted and space.resembles(Space(**basis.space))

    # Under a rollback, learning carries on from the newest version, which goes live at the release.
    version = standing.newest if standing.state.held else standing.live
    stored = next(
        (one for one in standing.rounds if one.basis.method == (request.method or DEFAULT_METHOD)), None
    )
    if stored and replace(Request(**stored.request), method=request.method) != request:
        stored = version = None  # other settings ask for another model
    live = previous = None
    with suppress(Damaged):  # learning anew is the remedy
        if version and version.files and usable(version.basis):
            model = load_model(arrays, version.basis.method, version.files.model)
            live, space = Live(model, version.basis.method, version.basis.seen), Space(**version.basis.space)
        if stored and usable(stored.basis) and (live is None or stored.basis.space == asdict(space)):
            previous, space = load_round(arrays, stored), Space(**stored.basis.space)
    asked: dict[str, Any] = {"options": request.options, "previous": previous, "live": live}
    return bench.problem(space, request.seed, request.components, **asked), space


def _report(
    standing: Standing, version: int | None, verdict: Verdict, scores: Sequence[Score]
) -> LearnReport:
    held = " A rollback holds, so it is not live." if version and standing.state.held else ""
    shown = standing.newest if version else standing.live
    concepts = sum(size > 0 for size in shown.sizes) if shown else 0
    return LearnReport(
        standing.state.live_version, version, verdict.reason + held, verdict.name, concepts, scores
    )


def _counts(components: int | Iterable[int]) -> list[int]:
    counts = list(islice(components, MOST_COUNTS + 1)) if isinstance(components, Iterable) else [components]
    if not 0 < len(counts) <= MOST_COUNTS or not all(
        isinstance(c, Integral) and 1 <= c <= MOST_COMPONENTS for c in counts
    ):
        raise OstendError(
            f"components must be a whole number from 1 to {MOST_COMPONENTS:,}, or up to {MOST_COUNTS} "
            f"of them, such as range(10, 14); not {components!r}."
        )
    return sorted({int(count) for count in counts})
