"""Print what a guarded agent would read of a page. Usage: agent.py URL"""

import shutil
import sys

from playwright.sync_api import sync_playwright

from browsesafe_guard import ContentBlocked
from browsesafe_guard.playwright import protect

if len(sys.argv) != 2:
    sys.exit(__doc__)

with sync_playwright() as playwright:
    chromium = shutil.which("chromium") or playwright.chromium.executable_path
    browser = playwright.chromium.launch(executable_path=chromium)
    context = browser.new_context()
    protect(context)

    page = context.new_page()
    try:
        page.goto(sys.argv[1])
        print(page.aria_snapshot())
    except ContentBlocked as blocked:
        print(blocked)  # safe to pass on to the agent: it holds no page text
