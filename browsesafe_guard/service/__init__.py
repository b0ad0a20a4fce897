"""The guard over HTTP: `api.py` answers, in one process or in each replica on Ray Serve."""

import os

# Ray reads this once, at import.
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
