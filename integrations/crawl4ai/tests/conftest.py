import os
import tempfile

# crawl4ai places its cache on import, by default in the user's home.
_home = tempfile.TemporaryDirectory()
os.environ["CRAWL4_AI_BASE_DIRECTORY"] = _home.name
