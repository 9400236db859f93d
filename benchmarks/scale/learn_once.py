"""One default `learn` on two Dask workers that share the memory limit: python -m ... COLLECTION GIGABYTES

Dask's own rules apply, so a worker pauses at 80% of its share and is killed at 95%.
"""

import json
import sys
import time

from distributed import LocalCluster

from ostend import Collection

WORKERS = 2

if __name__ == "__main__":
    closed = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    limit = float(sys.argv[2]) * 1e9 / WORKERS
    with LocalCluster(n_workers=WORKERS, threads_per_worker=1, memory_limit=int(limit), **closed) as cluster:
        stages = {}
        start = time.perf_counter()
        report = Collection.open(sys.argv[1]).learn(
            scheduler=cluster.scheduler_address,
            progress=lambda now: stages.setdefault(now.stage, round(time.perf_counter() - start, 1)),
        )
        print(
            json.dumps(
                {
                    "reason": report.reason,
                    "concepts": report.concepts,
                    "stages": stages,
                    "tasks": cluster.scheduler.n_tasks,
                }
            )
        )
