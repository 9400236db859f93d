"""One default `learn` on two Dask workers: python -m benchmarks.scale.learn_once COLLECTION GIGABYTES

The workers share that limit under Dask's own rules: each pauses at 80% of its half, and is killed at 95%.
"""

import json
import sys
import time
from functools import partial

import dask
from distributed import Client, LocalCluster

from benchmarks.traffic import cost_of
from ostend import Collection
from ostend.progress import Progress

WORKERS = 2
CLOSED = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}

if __name__ == "__main__":
    dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"})
    start, stages, reports = time.perf_counter(), {}, []
    limit = int(float(sys.argv[2]) * 1e9 / WORKERS)

    def note(now: Progress) -> None:
        stages.setdefault(now.stage, round(time.perf_counter() - start, 1))

    with (
        LocalCluster(n_workers=WORKERS, threads_per_worker=1, memory_limit=limit, **CLOSED) as cluster,
        Client(cluster) as client,
    ):
        learn = partial(
            Collection.open(sys.argv[1]).learn, scheduler=cluster.scheduler_address, progress=note
        )
        cost = cost_of(lambda: reports.append(learn()), client)
        # A job's seconds include its waiting for the steps that it sent out.
        steps = {
            name: [prefix.state_counts["memory"], round(prefix.all_durations["compute"], 1)]
            for name, prefix in cluster.scheduler.task_prefixes.items()
        }
    outcome = {"reason": reports[0].reason, "concepts": reports[0].concepts}
    print(
        json.dumps(
            outcome | {"stages begin": stages, "tasks, seconds": steps, "MB sent": round(cost.sent / 1e6)}
        )
    )
