"""Builds on Ray. Importing this package imports neither Ray nor Prefect."""

import os
from importlib.util import find_spec

from avforge.core.errors import BuildError

# Ray reads these on import.
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
# Despite its name, this only keeps Ray from replacing 127.0.0.1 with an address that it guesses
# from its route to a public DNS server. We give each node its address.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


def require_ray() -> None:
    if not (find_spec("ray") and find_spec("prefect_ray")):
        raise BuildError("`cluster` needs Ray. Run `pip install '.[cluster]'` in avforge's folder.")
