"""Files with one JSON object a line."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ostend.errors import OstendError
from ostend.readers.problems import BadLine, quoted
from ostend.readers.text import lines_of


def read_objects(file: Path, encoding: str, bad: list[BadLine]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its line number. Lines that hold none are added to `bad`."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    first = True
    for number, line in enumerate(lines_of(file, encoding), 1):
        # Joining files leaves byte-order marks inside.
        text = line.strip().removeprefix("\ufeff")
        if not text:
            continue
        if first and (text == "{" or text.startswith("[")):
            raise OstendError(
                f"{file} is one JSON document, and Ostend reads one object a line (JSON Lines). "
                "`jq -c '.[]'` turns a list into that."
            )
        first = False
        try:
            value = decoder.decode(text)
        except json.JSONDecodeError as error:
            bad.append(BadLine(number, f"not JSON: {error.msg} (character {error.colno})"))
        except (ValueError, RecursionError) as error:
            bad.append(BadLine(number, str(error)))
        else:
            if isinstance(value, dict):
                yield number, value
            else:
                bad.append(BadLine(number, f"{quoted(value)} is not a JSON object"))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        name, _ = Counter(name for name, _ in pairs).most_common(1)[0]
        raise ValueError(f"the field {quoted(name)} is given twice")
    return value
