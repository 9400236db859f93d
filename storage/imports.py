"""Lines of a feedback file as log entries, each counted once however often the file comes.

A line's token is a hash of what it says and of how many equal lines came before it, so neither
its place in the file nor the file's name matters.
"""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from ostend.readers.feedback import FeedbackFile, Line
from ostend.readers.problems import BadLine
from ostend.storage import log
from ostend.storage.matching import Matches, match_exactly, match_paths

SIDES = "positive", "negative"


@dataclass
class FeedbackReport:
    added: int = 0  # experiences
    extended: int = 0  # earlier experiences that got further marks
    repeated: int = 0  # lines that the log held already
    skipped: list[BadLine] = field(default_factory=list)  # unknown keys


def append_lines(connection: Connection, file: FeedbackFile) -> FeedbackReport:
    """Leaves out unknown keys and reports them. The caller rolls back if it does not accept that."""
    match = match_paths if file.is_table else match_exactly
    keys = {key for line in file.lines for key in (line.query, *line.positive, *line.negative, *line.shown)}
    matches = match(connection, keys)
    tokens = _tokens(file.lines)
    known = log.ids_of_tokens(connection, [token for pair in tokens for token in pair])
    earlier = log.by_id(connection, list(known.values()))
    plan = _Plan(matches, {e.token: e for e in earlier.values()}, log.last_entry(connection))
    for line, (experience, content) in zip(file.lines, tokens, strict=True):
        plan.take(line, experience, content)
    return plan.append(connection)


def _tokens(lines: list[Line]) -> list[tuple[str, str]]:
    """For each line, the token of its experience and that of its marks. They differ only with an id."""
    seen: Counter[str] = Counter()
    tokens = []
    for line in lines:
        whose = line.id, line.user, line.query
        content = log.token_for(*whose, sorted(line.positive), sorted(line.negative), line.shown, line.time)
        if line.id is None:
            seen[content] += 1
            tokens.append((f"{content}.{seen[content]}",) * 2)
        else:
            tokens.append((log.token_for(*whose), content))
    return tokens


@dataclass
class _Plan:
    matches: Matches
    by_token: dict[str | None, log.Entry]
    last: int  # the log's last entry before this import
    new: list[log.Entry] = field(default_factory=list)
    late: list[log.Entry] = field(default_factory=list)  # marks that an earlier import had to skip
    report: FeedbackReport = field(default_factory=FeedbackReport)

    def take(self, line: Line, experience: str, content: str) -> None:
        first = self.by_token.get(experience)
        if first is None:
            if self._is_known(line, line.query):
                body = {"query": self.matches.images[line.query]} | self._marks(line)
                self._add(
                    line, log.EXPERIENCE, body | ({"line": content} if line.id else {}), None, experience
                )
                self.report.added += 1
            else:
                self._marks(line)  # so that all its unknown keys are listed
        elif same := first if first.body.get("line", experience) == content else self.by_token.get(content):
            self.report.repeated += 1
            if same.id <= self.last:
                self._catch_up(line, same, first.id)
        else:
            self._add(line, log.MARKS, self._marks(line), first.id, content)

    def append(self, connection: Connection) -> FeedbackReport:
        taken = log.ids_of_tokens(connection, [entry.token for entry in self.late if entry.token])
        entries = self.new + [entry for entry in self.late if entry.token not in taken]
        log.append(connection, entries)
        self.report.extended = len({e.target for e in entries if e.target and e.target <= self.last})
        self.report.skipped = sorted(set(self.report.skipped))
        return self.report

    def _is_known(self, line: Line, key: str) -> bool:
        if key not in self.matches.images:
            self.report.skipped.append(BadLine(line.number, self.matches.why_not(key)))
        return key in self.matches.images

    def _marks(self, line: Line) -> dict[str, Any]:
        images = self.matches.images
        body: dict[str, Any] = {
            side: [images[key] for key in getattr(line, side) if self._is_known(line, key)]
            for side in (*SIDES, "shown")
        }
        body["skipped"] = [key for key in line.positive + line.negative if key not in images]
        return {name: listed for name, listed in body.items() if listed}

    def _add(self, line: Line, kind: str, body: dict[str, Any], target: int | None, token: str) -> None:
        id_ = self.last + len(self.new) + 1
        self.new.append(log.Entry(kind, line.user, body, target, token, _time(line), id=id_))
        self.by_token[token] = self.new[-1]

    def _catch_up(self, line: Line, imported: log.Entry, experience: int) -> None:
        for key in imported.body.get("skipped", ()):
            if self._is_known(line, key):
                body = {"positive" if key in line.positive else "negative": [self.matches.images[key]]}
                token = log.token_for(imported.token, key)
                self.late.append(log.Entry(log.MARKS, line.user, body, experience, token, _time(line)))


def _time(line: Line) -> float:
    return time.time() if line.time is None else line.time
