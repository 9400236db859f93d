import argparse
from pathlib import Path

from benchmarks import features

parser = argparse.ArgumentParser(description=features.__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("collections", type=Path, nargs="+")
features.print_costs(parser.parse_args().collections)
