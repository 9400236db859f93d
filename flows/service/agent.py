"""The process that carries out a collection's deployments, beside the Dask workers that it keeps."""

import os
import signal
import threading
from contextlib import ExitStack
from queue import SimpleQueue

from ostend.errors import OstendError
from ostend.flows.launch import exit_on_sigterm
from ostend.flows.service.children import Parent
from ostend.flows.service.messages import AgentOrders, Ask, Ended, Ready
from ostend.settings import LOCAL, read_settings

NICENESS = 5  # searches come first


def main() -> None:
    parent, asked = Parent(), SimpleQueue[Ask]()
    main_thread = threading.get_ident()
    os.nice(NICENESS)
    with exit_on_sigterm():
        parent.listen(lambda: signal.pthread_kill(main_thread, signal.SIGTERM), asked.put)
        try:
            _attend(parent, asked)
        except OstendError as error:
            parent.send(Ended(str(error)))
        else:
            parent.send(Ended(None))


def _attend(parent: Parent, asked: SimpleQueue[Ask]) -> None:
    orders: AgentOrders = parent.orders
    cluster = read_settings(orders.collection).cluster.overridden(orders.scheduler, orders.workers)
    with ExitStack() as stack:
        workers = None
        if cluster.scheduler == LOCAL and cluster.workers != 0:
            from ostend.flows.local_workers import LocalWorkers, standing_workers

            workers = stack.enter_context(LocalWorkers(cluster.workers, pages=True))
            standing_workers.set(workers)

        from ostend.flows.service.dispatch import Dispatcher
        from ostend.flows.service.session import pages_link, prefect_session

        stack.enter_context(prefect_session(orders.prefect))
        dispatcher = stack.enter_context(Dispatcher(orders, parent.send))
        links = {"Prefect": pages_link()} | ({"Dask": workers.link} if workers else {})
        parent.send(Ready(links, workers.access if workers else None))
        dispatcher.run(asked)


if __name__ == "__main__":
    main()
