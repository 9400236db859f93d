from hypothesis import settings

pytest_plugins = ["tests.prefect_server", "tests.servers", "tests.postgres"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
