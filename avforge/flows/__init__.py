"""Prefect flows, and a server for them. Importing this package does not import Prefect."""

import os

# Prefect reads these on import. Whoever wants its telemetry can set them the other way.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
