"""The detector as a service on Ray Serve. Its client is `detector/remote.py`."""

import os

# Ray reads these once, at import.
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
