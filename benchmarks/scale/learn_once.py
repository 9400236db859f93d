"""One default `learn` on two Dask workers: python -m benchmarks.scale.learn_once COLLECTION GIGABYTES

The workers share that limit under Dask's own rules: each pauses at 80% of its half, and is killed at 95%.
"""

import json
import sys
import time

import dask
from distributed import LocalCluster

from ostend import Collection

WORKERS = 2
CLOSED = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}

if __name__ == "__main__":
    dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"})
    start, stages, limit = time.perf_counter(), {}, int(float(sys.argv[2]) * 1e9 / WORKERS)
    with LocalCluster(n_workers=WORKERS, threads_per_worker=1, memory_limit=limit, **CLOSED) as cluster:
        report = Collection.open(sys.argv[1]).learn(
            scheduler=cluster.scheduler_address,
            progress=lambda now: stages.setdefault(now.stage, round(time.perf_counter() - start, 1)),
        )
        # Seconds on the workers, where a job's include its waiting for the steps that it sent out.
        steps = {
            name: [prefix.state_counts["memory"], round(prefix.all_durations["compute"], 1)]
            for name, prefix in cluster.scheduler.task_prefixes.items()
        }
    print(
        json.dumps(
            {
                "reason": report.reason,
                "concepts": report.concepts,
                "stages begin": stages,
                "tasks, seconds": steps,
            }
        )
    )
