"""Prefect flows, and a server for them. Importing this package does not import Prefect."""

import os

# Prefect reads these on import. Whoever wants its telemetry can set them the other way.
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
for _name, _value in NO_TELEMETRY.items():
    os.environ.setdefault(_name, _value)
