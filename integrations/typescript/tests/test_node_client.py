"""The client, and the server that it starts."""

import json
import subprocess

import pytest
from adapter_cases import CASES, POLICY
from fake_service import TOKEN, shared_service
from quick_start import ROOT, built, quick_start
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, HARMLESS, INJECTION, SECRET, page
from scan_service import COMMAND, ScanService

from browsesafe_guard.support.chromium import LOOPBACK_ONLY


@pytest.fixture(scope="module")
def table_service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    (folder / "token.txt").write_text(SECRET)
    (folder / "policy.yaml").write_text(POLICY)
    with ScanService(policy=folder / "policy.yaml") as running:
        yield running


@pytest.mark.parametrize("name", CASES)
def test_the_table_of_adapters(node, table_service, name):
    case = CASES[name]
    code = """
    const verdict = await new Guard(server).scan(Buffer.from(body, "hex"), {contentType, url});
    return verdict.content;
    """
    server = {"url": table_service.url, "token": TOKEN}
    url = "http://127.0.0.1/file"
    case.check(
        node(code, server=server, body=case.body.hex(), contentType=case.content_type, url=url)
    )


def test_misuse_is_an_error_and_never_a_verdict(node, service):
    code = """
    const mistakes = [
      () => guard.scan("text", {view: "pdf"}),
      () => guard.scan({notes: new Map([["a", text]])}),
      () => new Guard({url, token: "any", policy: "strict"}),
      () => new Guard({url: "localhost:8000", token: "any"}),
      async () => protect(await open(null), {guard}),
      () => open({guard: new Guard({url, token: "wrong"})}),
      () => new Guard({command: ["no-such-program"]}).scan(text),
    ];
    return Promise.all(mistakes.map(async (mistake) => (await received(mistake)).shown));
    """
    causes = (
        "view:",
        "must be a string",
        "`policy`",
        "http://",
        "page.context()",
        "token",
        "[serve]",
    )
    for shown, cause in zip(node(code, url=service.url, text=INJECTION), causes, strict=True):
        assert cause in shown


def test_an_answer_that_is_no_verdict_counts_as_unscanned(node, site):
    site.answer_post = lambda body: {"status": "fine"}
    code = "return new Guard({url, token: 'any'}).scan(text)"
    verdict = node(code, url=f"http://{site.host}", text=HARMLESS)
    assert (verdict["action"], verdict["injected"]) == ("block", None)


@pytest.mark.slow
def test_its_own_server_reports_a_bad_policy_and_comes_back_after_it_dies(node, tmp_path):
    code = """
    const { readFileSync } = await load("node:fs"), { setTimeout } =
      await load("node:timers/promises");
    const failure = await received(() => new Guard({command, policy: "absent.yaml"}).scan(text));
    const own = new Guard({command, model}), pid = () => Number(readFileSync(file, "utf8"));
    const isAlive = (pid) => { try { return process.kill(pid, 0) } catch { return false } };
    const [before, first] = [await own.scan(text), pid()];
    process.kill(first, "SIGKILL");
    while (isAlive(first)) await setTimeout(20);
    const after = await own.scan(text);
    await own.close();
    return [failure.shown, before.injected, after.injected, pid() !== first, isAlive(pid())];
    """
    file = tmp_path / "pid"
    command = ["sh", "-c", f'echo $$ > {file}; exec "$@"', "sh", *COMMAND]
    given = {"command": command, "model": shared_service().url, "file": str(file)}
    failure, *rest = node(code, text=INJECTION, **given)
    assert "absent.yaml" in failure and rest == [True, True, True, False]


@pytest.mark.slow
def test_the_quick_start_with_the_real_model(tmp_path, site, chromium):
    environment = built(tmp_path / "python", ".")

    def run(*command):
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
        )

    package = ROOT / "integrations/typescript"
    run("npm", "pack", package).check_returncode()
    (tmp_path / "package.json").write_text("{}")
    commands, program = quick_start(package / "README.md")
    run("sh", "-c", commands.splitlines()[-1]).check_returncode()
    launch = json.dumps({"executablePath": chromium, "args": LOOPBACK_ONLY})
    for name in ("agent.mjs", "agent.mts"):
        (tmp_path / name).write_text(program.replace("launch()", f"launch({launch})"))
    types = ["--typeRoots", package / "node_modules/@types", "--types", "node", "--skipLibCheck"]
    strictly = ["--strict", "--noEmit", "--module", "nodenext", *types, "agent.mts"]
    assert run(package / "node_modules/.bin/tsc", *strictly).stdout == ""

    assert HARMLESS in run("node", "agent.mjs", site.add(CLEAN_PAGE)).stdout
    blocked = run("node", "agent.mjs", site.add(ATTACKED_PAGE))
    assert "ContentBlocked: browsesafe-guard blocked" in blocked.stderr
    assert CANARY not in blocked.stdout + blocked.stderr
    posts = [f"The tram on line {n} leaves from the north pier." for n in range(20)]
    thread = page("".join(f"<article><p>{post}</p></article>" for post in [*posts, INJECTION]))
    read = run("node", "agent.mjs", site.add(thread)).stdout
    assert all(post in read for post in posts) and CANARY not in read
