"""Keeps the libraries under Ostend from reporting home."""

import os

QUIET = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}


def silence_telemetry() -> None:
    """Must run before those libraries are imported. What the user has set stands."""
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)
