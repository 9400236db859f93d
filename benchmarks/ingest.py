"""`Collection.add` with the classic encoder against an OpenCV script, each in a fresh process.

    python -m benchmarks.ingest FOLDER_OF_5000_JPEGS

Both times run from the interpreter's start to its end. The script only computes; `add` also hashes each file
and commits every batch durably.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import Result, best_of, print_table

ADD = "import sys, ostend; ostend.Collection.create(sys.argv[2], 'classic').add(sys.argv[1])"


def seconds(program: list[str], folder: Path, runs: int, *options: str) -> float:
    with tempfile.TemporaryDirectory() as scratch:

        def run() -> None:
            subprocess.run(
                [sys.executable, *program, folder, tempfile.mkdtemp(dir=scratch), *options], check=True
            )

        return best_of(run, runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    script = ["-m", "benchmarks.opencv_ingest"]
    measured = seconds(["-c", ADD], folder, 2)
    print_table(
        [
            Result(
                "add, against OpenCV's filter2D", measured, seconds(script, folder, 1, "filter2D"), at_least=3
            ),
            Result(
                "add, against OpenCV's dft and idft", measured, seconds(script, folder, 2, "dft"), at_least=3
            ),
        ]
    )


if __name__ == "__main__":
    main()
