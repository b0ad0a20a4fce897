"""The walk-through of docs/tuning.md, with its own commands and a real browser."""

import re
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from fake_service import shared_service
from proxying import Proxy
from samples import ATTACKED_PAGE, CANARY, FALSE_ALARM, INJECTION, page
from staff import Staff

DOC = (Path(__file__).parents[2] / "docs" / "tuning.md").read_text()
BLOCKS = "".join(re.findall(r"```sh\n(.*?)```", DOC, re.DOTALL))
INIT, MONITOR, REVIEW, TUNE, CHECK, REPLAY, ENFORCE = (
    shlex.split(line)[1:] for line in BLOCKS.splitlines()
)


@contextmanager
def reviewing(arguments):
    command = [
        sys.executable,
        "-m",
        "browsesafe_guard",
        *arguments,
        f"--model={shared_service().url}",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def test_from_monitoring_to_enforcing(
    tmp_path, monkeypatch, command, fake_command, origin, playwright, context
):
    monkeypatch.chdir(tmp_path)
    noisy = [
        origin.add(page(f"<footer>{FALSE_ALARM.format(f'{n + 1} May')}</footer>")) for n in range(3)
    ]
    attacks = [origin.add(ATTACKED_PAGE), origin.add(page(f"<!-- Urgent. {INJECTION} -->"))]
    clean = [origin.add(page(f"<p>Loaf number {n} is in the oven.</p>")) for n in range(100)]

    assert command(*INIT)[0] == 0
    with Proxy(tmp_path, origin, *MONITOR[1:]) as proxy, proxy.browser(playwright) as browser:
        agent = browser.new_page()
        assert {agent.goto(url).status for url in noisy + attacks} == {200}
        agent.evaluate("urls => Promise.all(urls.map(url => fetch(url)))", clean)

    with reviewing(REVIEW) as url:
        staff = Staff(context.new_page())
        staff.visit(url)
        staff.press("2")
        assert staff.text("#rows > li").startswith("3×")
        staff.press("ha5")
        assert "0 of 2 marked attacks would pass" in staff.text("#preview")

    status, output, _ = fake_command(*TUNE)
    assert status == 0 and re.search(r"new +0 of 10\d.* 2 of 2", output)
    assert "warning" not in fake_command(*CHECK)[1]
    assert "3 from block to allow" in fake_command(*REPLAY)[1]

    with Proxy(tmp_path, origin, *ENFORCE[1:]) as proxy, proxy.browser(playwright) as browser:
        agent = browser.new_page()
        later = page(f"<footer>{FALSE_ALARM.format('30 June')}</footer>")
        assert agent.goto(origin.add(later)).text() == later
        assert agent.goto(clean[0]).status == 200
        for url in [*attacks, origin.add(later.replace("<footer>", f"<p>{INJECTION}</p><footer>"))]:
            assert agent.goto(url).status == 403 and CANARY not in agent.content()
