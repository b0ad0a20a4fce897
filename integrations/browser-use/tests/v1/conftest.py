import shlex
import tempfile

import pytest

from browsesafe_guard.support.chromium import LOOPBACK_ONLY


@pytest.fixture(scope="session", autouse=True)
def offline_browser(chromium, tmp_path_factory):
    """browser-use 1.0 has no setting for the browser's arguments."""
    launcher = tmp_path_factory.mktemp("browser") / "chromium"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join([chromium, *LOOPBACK_ONLY])} "$@"\n')
    launcher.chmod(0o755)
    # The folder's name must be short, since sockets are made in it.
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as monkeypatch:
        for name in ("BH_HOME", "BROWSER_USE_CONFIG_DIR"):
            monkeypatch.setenv(name, home)
        monkeypatch.setenv("BH_CHROME_PATH", str(launcher))
        monkeypatch.setenv("BH_UPDATE_CHECK", "0")
        from browser_harness import _ipc  # it reads BH_HOME on import

        if not hasattr(_ipc, "owner"):  # all that browser-use misses in browser-harness 0.1.13
            monkeypatch.setattr(_ipc, "owner", lambda: "default", raising=False)
        yield
