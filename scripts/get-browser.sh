#!/bin/sh
# Get a Chromium: the one on PATH, else Playwright's own, else Debian's when run as root.
# Usage: get-browser.sh PYTHON
set -eu
python=$1

"$python" - <<'PYTHON' && exit 0
from playwright.sync_api import sync_playwright
from browsesafe_guard.support.chromium import find_chromium
with sync_playwright() as playwright:
    found = find_chromium(playwright)
raise SystemExit(found is None)
PYTHON

echo "Downloading Playwright's Chromium..."
if log=$("$python" -m playwright install --no-shell chromium 2>&1); then
    if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
        "$python" -m playwright install-deps chromium
    fi
elif [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    echo "That failed. Installing Debian's..."
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium >/dev/null
else
    echo "$log" | tail -n 5 >&2
    echo "No Chromium could be had. Install one, so that 'chromium' is on PATH, and try again." >&2
    exit 1
fi
