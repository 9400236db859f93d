"""What a piece of work costs on local Dask workers: messages, tasks, and whose CPU time."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import Client
from distributed.comm.tcp import TCP


@dataclass(frozen=True)
class Cost:
    seconds: float
    sent: float  # bytes, by client, scheduler and workers together, before TLS and without heartbeats
    tasks: float
    driver_cpu: float  # seconds; the scheduler runs in the driver's process
    worker_cpu: float

    def per(self, count: float) -> "Cost":
        return Cost(*(value / count for value in vars(self).values()))


def cost_of(work: Callable[[], object], client: Client) -> Cost:
    before, start = _counters(client), time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    return Cost(seconds, *(_counters(client) - before).tolist())


def _counters(client: Client) -> Any:
    sent, tasks, cpu = np.sum(list(client.run(_on_worker).values()), axis=0)
    return np.array([sent + _bytes_sent(), tasks, time.process_time(), cpu])


def _on_worker(dask_worker: Any) -> tuple[int, int, float]:
    return _bytes_sent(), dask_worker.state.executed_count, time.process_time()


def _bytes_sent() -> int:
    """By this process, since the first call. Every message of Dask's goes through `TCP.write`."""
    if not hasattr(TCP, "sent"):
        write = TCP.write

        async def counted(self: TCP, msg: Any, *arguments: Any, **named: Any) -> int:
            size = await write(self, msg, *arguments, **named)
            beat = isinstance(msg, dict) and (
                msg.get("op") == "heartbeat_worker" or "heartbeat-interval" in msg
            )
            TCP.sent += 0 if beat else size
            return size

        TCP.sent, TCP.write = 0, counted
    return TCP.sent
