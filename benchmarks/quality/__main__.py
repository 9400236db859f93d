"""Ostend's results beside its peers', on a folder with one subfolder a class or an .npz with X and y.

python -m benchmarks.quality FOLDER --encoder dinov2 --experiences 1000
"""

import argparse
from pathlib import Path

from benchmarks.quality.comparisons import COMPARISONS
from ostend.evaluation.labelled import load_labelled

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("labelled", type=Path)
parser.add_argument("--encoder", default="classic", help="for a folder")
parser.add_argument(
    "--experiences", type=int, default=1000, help="of simulated users, who get 5%% of marks wrong"
)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--only", nargs="+", choices=COMPARISONS, default=list(COMPARISONS))
arguments = parser.parse_args()

data = load_labelled(arguments.labelled, arguments.encoder)
print("| Measured | Ostend | Beside |\n|---|---|---|")
for name in arguments.only:
    for line in COMPARISONS[name](data, arguments.experiences, arguments.seed):
        print("|", " | ".join(line), "|", flush=True)
