import pytest
from proxying import Proxy

POLICY = """
version: 1
limits: {max_bytes: 1000000}
rules:
  - {path: /redact, on_finding: redact}
  - {path: /warn, on_finding: warn}
  - {path: /open, on_unscanned: allow}
  - {path: /monitor, enforce: false}
  - {path: /whole, on_blocked_record: block}
  - {path: /binary, allow_binary: always}
proxy:
  exempt_hosts: [localhost]
  refuse: [font]
"""


@pytest.fixture(scope="session")
def proxy(tmp_path_factory, origin):
    # With this option, mitmproxy on its own would stream every body unseen.
    streaming = "--set=stream_large_bodies=10"
    with Proxy(tmp_path_factory.mktemp("proxy"), origin, streaming, policy=POLICY) as running:
        yield running


@pytest.fixture(scope="module")
def chromium(proxy, playwright):
    with proxy.browser(playwright) as browser:
        yield browser.new_page()
