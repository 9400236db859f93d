"""Lines of a feedback file as log entries, each counted once however often the file comes.

A line's token is a hash of what it says and of how many equal lines came before it, so neither
its place in the file nor the file's name matters. New marks for an experience that has been
withdrawn begin a successor, whose token follows from its own.
"""

import time
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any

from sqlalchemy import Connection

from ostend.readers.feedback import FeedbackFile, Line
from ostend.readers.problems import BadLine
from ostend.storage.feedback import log
from ostend.storage.tables.matching import Matches, match_exactly, match_paths

LISTS = "positive", "negative", "shown"


@dataclass
class FeedbackReport:
    added: int = 0  # experiences
    extended: int = 0  # earlier experiences that got further marks
    repeated: int = 0  # lines that the log held already
    withdrawn: int = 0  # marks of changed lines that were left out, as they have been withdrawn
    skipped: list[BadLine] = field(default_factory=list)  # unknown keys


def append_lines(connection: Connection, file: FeedbackFile) -> FeedbackReport:
    """Leaves out unknown keys and reports them. The caller rolls back if it does not accept that."""
    match = match_paths if file.is_table else match_exactly
    keys = {line.query for line in file.lines}.union(
        *(getattr(line, s) for line in file.lines for s in LISTS)
    )
    matches = match(connection, keys)
    tokens = _tokens(file.lines)
    earlier = _entries_with(connection, list({token for pair in tokens for token in pair}))
    plan = _Plan(connection, matches, earlier, log.retractions(connection), log.last_entry(connection))
    # What the log holds goes first, so that no new line overrules one of a later time.
    fresh = [one for one in zip(file.lines, tokens, strict=True) if not plan.repeats(one[0], *one[1])]
    for line, pair in fresh:
        if not plan.repeats(line, *pair):
            plan.take(line, *pair)
    return plan.append()


def _entries_with(connection: Connection, tokens: list[str]) -> dict[str | None, log.Entry]:
    """By token, with their successors."""
    entries: dict[str | None, log.Entry] = {}
    while tokens:
        found = log.by_id(connection, list(log.ids_of_tokens(connection, tokens).values())).values()
        entries |= {entry.token: entry for entry in found}
        tokens = [_successor(entry.token) for entry in found if "line" in entry.body]
    return entries


@lru_cache(maxsize=1024)  # each row of an experience asks again
def _successor(token: str | None) -> str:
    return log.token_for(token, "successor")


def _tokens(lines: list[Line]) -> list[tuple[str, str]]:
    """For each line, the token of its experience and that of its marks. They differ only with an id."""
    seen: Counter[str] = Counter()
    tokens, token_of_experience = [], cache(log.token_for)
    for line in lines:
        whose = line.id, line.user, line.query
        content = log.token_for(*whose, sorted(line.positive), sorted(line.negative), line.shown, line.time)
        if line.id is None:
            seen[content] += 1
            tokens.append((f"{content}.{seen[content]}",) * 2)
        else:
            tokens.append((token_of_experience(*whose), content))
    return tokens


@dataclass
class _Plan:
    connection: Connection
    matches: Matches
    by_token: dict[str | None, log.Entry]
    retractions: log.Retractions
    last: int  # the log's last entry before this import
    new: list[log.Entry] = field(default_factory=list)
    late: list[log.Entry] = field(default_factory=list)  # marks that an earlier import had to skip
    withdrawn: dict[int, set[tuple[str, int]]] = field(default_factory=dict)  # list and image, by experience
    marked_at: dict[tuple[str | None, ...], dict[str, float]] = field(default_factory=dict)  # last, by key
    report: FeedbackReport = field(default_factory=FeedbackReport)

    def repeats(self, line: Line, experience: str, content: str) -> bool:
        founded = (entry for entry in self._begun(experience) if entry.body.get("line") == content)
        same = next(founded, None) or self.by_token.get(content)
        if same:
            self.report.repeated += 1
            if same.id <= self.last and self.retractions.spare(same):
                self._note_time(line)
                self._catch_up(line, same)
        return same is not None

    def take(self, line: Line, experience: str, content: str) -> None:
        begun, line = self._begun(experience), self._without_outdated(line)
        self._note_time(line)
        query_is_known = self._is_known(line, line.query)
        body = self._marks(line, [entry for entry in begun if not self.retractions.spare(entry)])
        if begun and self.retractions.spare(begun[-1]):
            self._add(line, log.MARKS, body, begun[-1].id, content)
        elif query_is_known and (body or not begun):
            body |= {"query": self.matches.images[line.query]} | ({"line": content} if line.id else {})
            token = _successor(begun[-1].token) if begun else experience
            self._add(line, log.EXPERIENCE, body, None, token)
            self.report.added += 1

    def append(self) -> FeedbackReport:
        taken = log.ids_of_tokens(self.connection, [entry.token for entry in self.late if entry.token])
        entries = self.new + [entry for entry in self.late if entry.token not in taken]
        log.append(self.connection, entries)
        self.report.extended = len({e.target for e in entries if e.target and e.target <= self.last})
        self.report.skipped = sorted(set(self.report.skipped))
        return self.report

    def _begun(self, token: str) -> list[log.Entry]:
        """The experience and its successors."""
        entries = []
        while entry := self.by_token.get(token):
            entries.append(entry)
            token = _successor(token)
        return entries

    def _note_time(self, line: Line) -> None:
        if line.id and line.time is not None:
            latest = self.marked_at.setdefault((line.id, line.user, line.query), {})
            latest |= {
                key: max(line.time, latest.get(key, line.time)) for key in line.positive + line.negative
            }

    def _without_outdated(self, line: Line) -> Line:
        latest, at = self.marked_at.get((line.id, line.user, line.query)), line.time
        if not latest or at is None:
            return line
        positive, negative = (
            [key for key in side if latest.get(key, at) <= at] for side in (line.positive, line.negative)
        )
        return replace(line, positive=positive, negative=negative)

    def _is_known(self, line: Line, key: str) -> bool:
        if key not in self.matches.images:
            self.report.skipped.append(BadLine(line.number, self.matches.why_not(key)))
        return key in self.matches.images

    def _marks(self, line: Line, withdrawn: list[log.Entry]) -> dict[str, Any]:
        """Without what the `withdrawn` experiences held: a line that has grown must not bring that back."""
        images, held = self.matches.images, [self._held_by(experience) for experience in withdrawn]
        body: dict[str, Any] = {}
        for name in LISTS:
            keys = getattr(line, name)
            given = list(map(images.get, keys))
            if None in given:
                given = [images[key] for key in keys if self._is_known(line, key)]
                body["skipped"] = [key for key in line.positive + line.negative if key not in images]
            body[name] = (
                [i for i in given if not any((name, i) in pairs for pairs in held)] if held else given
            )
            if name != "shown":
                self.report.withdrawn += len(given) - len(body[name])
        return {name: listed for name, listed in body.items() if listed}

    def _held_by(self, experience: log.Entry) -> set[tuple[str, int]]:
        if experience.id not in self.withdrawn:
            entries = experience, *log.aimed_at(self.connection, experience.id)
            self.withdrawn[experience.id] = {
                (name, image) for entry in entries for name in LISTS for image in entry.body.get(name, ())
            }
        return self.withdrawn[experience.id]

    def _add(self, line: Line, kind: str, body: dict[str, Any], target: int | None, token: str) -> None:
        id_ = self.last + len(self.new) + 1
        self.new.append(log.Entry(kind, line.user, body, target, token, _time(line), id=id_))
        self.by_token[token] = self.new[-1]

    def _catch_up(self, line: Line, imported: log.Entry) -> None:
        experience = imported.target or imported.id
        if experience in self.retractions.cancelled:
            return
        for key in imported.body.get("skipped", ()):
            if self._is_known(line, key):
                body = {"positive" if key in line.positive else "negative": [self.matches.images[key]]}
                token = log.token_for(imported.token, key)
                self.late.append(log.Entry(log.MARKS, line.user, body, experience, token, _time(line)))


def _time(line: Line) -> float:
    return time.time() if line.time is None else line.time
