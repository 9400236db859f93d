"""Every speed benchmark, one after another, each in a process of its own.

make bench IMAGES=folder EMBEDDINGS=vectors.npz

IMAGES holds some thousand JPEGs, with one subfolder a class. EMBEDDINGS holds real embeddings X and their
classes y, from which the large collection is blended; without it, IMAGES are encoded for that.
"""

import argparse
import subprocess
import sys

from benchmarks.fashion import DEBIAN

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("images", nargs="?")
parser.add_argument("embeddings", nargs="?")
given = parser.parse_args()

runs = [[name] for name in ("kernel", "zarr_memory", "merging", "flow_start", "decoding", "rescan")]
if given.images:
    runs += [["ingest", given.images], ["encoders", given.images], ["workers", given.images]]
else:
    print("Without IMAGES=folder, ingest, the encoders and the workers are left out.")
if given.embeddings or given.images:
    runs.append(["scale", given.embeddings or given.images])
else:
    print("Without EMBEDDINGS=vectors.npz, the million images are left out.")
if DEBIAN.is_dir():
    runs.append(["fashion"])
else:
    print("Without Debian's dataset-fashion-mnist, the real images are left out.")
for name, *arguments in runs:
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
