import os

from hypothesis import settings

pytest_plugins = ["tests.prefect_server", "tests.servers", "tests.postgres"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

if "PYTEST_XDIST_WORKER" in os.environ:  # every core has a worker, so spinning threads only take its time
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
