"""The examples in the docs of release 0.1.0 still work, as they were printed.

`0.1.0/examples.txt` holds every code block of those docs. Only documented names are used here.
The integrations' examples need their frameworks, so their own suites make those calls.
"""

import ast
import asyncio
import io
import json
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from pictures import picture, saved
from playwright.async_api import async_playwright
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, HARMLESS, INJECTION, SECRET

from browsesafe_guard import ContentBlocked, Guard
from browsesafe_guard.playwright import protect

ROOT = Path(__file__).parents[2]
RELEASE = Path(__file__).parent / "0.1.0"
_, *SECTIONS = re.split(r"^## (\S+)\n", (RELEASE / "examples.txt").read_text("utf-8"), flags=re.M)
BLOCKS = [
    (page, language, text)
    for page, section in zip(SECTIONS[::2], SECTIONS[1::2], strict=True)
    for language, text in re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL)
]
SHELL = "".join(text for _, language, text in BLOCKS if language in ("sh", "text"))
COMMAND_LINES = re.findall(
    r"(?:browsesafe-guard|-m browsesafe_guard) (.*)", SHELL.replace("\\\n", "")
)
POLICIES = [text for _, language, text in BLOCKS if language == "yaml" and "kind:" not in text]


def example(page, language, number=0):
    return [text for *where, text in BLOCKS if where == [page, language]][number]


def run_python(page, number=0, /, **names):
    exec(example(page, "python", number), names)
    return SimpleNamespace(**names)


def arguments_of(start):
    """The first printed command that starts so."""
    return shlex.split(next(x for x in COMMAND_LINES if x.startswith(start)), comments=True)


@pytest.fixture(autouse=True)
def readers_folder(tmp_path, monkeypatch):
    """The files and variables that the examples take for granted."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    Path("card.txt").write_text("4111 1111 1111 1111")
    Path("policy.yaml").write_text(example("docs/outbound.md", "yaml"))
    Path("saved-pages").mkdir()
    for name in ("page.html", "saved.html", "saved-pages/attacked.html"):
        Path(name).write_text(ATTACKED_PAGE)
    Path("shot.png").write_bytes(saved(picture({40: INJECTION})))


def test_scanning_from_python(capsys):
    assert run_python("README.md", 1).verdict.injected
    assert "passwords" not in capsys.readouterr().out
    guard = run_python("docs/python.md").guard
    assert capsys.readouterr().out == "allow <p>Open daily from nine.</p>\n"
    image = Path("shot.png").read_bytes()
    assert run_python("docs/screenshots.md", guard=guard, image_bytes=image).verdict.injected


def test_protecting_and_observing_a_context(context, site):
    run_python("README.md", context=context)
    page = context.new_page()
    with pytest.raises(ContentBlocked):
        page.goto(site.add(ATTACKED_PAGE))
    page.goto(site.add(CLEAN_PAGE))
    assert HARMLESS in run_python("docs/playwright.md", 1, page=page).verdict.content


def test_removing_a_protection(context, site):
    # This example has one line for each of Playwright's two APIs.
    lines = example("docs/playwright.md", "python").splitlines()
    exec("\n".join(line for line in lines if "# async API" not in line), {"target": context})
    assert CANARY in context.new_page().goto(site.add(ATTACKED_PAGE)).text()

    async def with_the_async_api():
        source = "\n".join(line for line in lines if "# sync API" not in line)
        code = compile(source, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(
                executable_path=shutil.which("chromium") or playwright.chromium.executable_path,
                args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
            )
            page = await browser.new_page()
            await eval(code, {"target": page})
            return await (await page.goto(site.add(ATTACKED_PAGE))).text()

    with ThreadPoolExecutor(1) as thread:  # the sync API keeps this thread's event loop busy
        assert CANARY in thread.submit(asyncio.run, with_the_async_api()).result(120)


def test_an_outbound_policy_refuses_an_unlisted_site(context, site):
    run_python("docs/outbound.md", protect=protect, Guard=Guard, context=context)
    with pytest.raises(ContentBlocked, match=r"outbound\.visit"):
        context.new_page().goto(site.add(CLEAN_PAGE))
    assert site.requested == []


def test_a_person_approves_a_refused_request(context, site):
    questions, url = [], site.add(CLEAN_PAGE)

    def agree(question):
        questions.append(question)
        return "y"

    guard = Guard("policy.yaml")
    run_python("docs/outbound.md", 1, protect=protect, guard=guard, context=context, input=agree)
    assert context.new_page().goto(url).status == 200
    assert questions == [f"GET {url!r} (outbound.visit)? "]


def test_the_example_program(site):
    program = [sys.executable, RELEASE / "agent.py", site.add(ATTACKED_PAGE)]
    output = subprocess.check_output(program, text=True, timeout=120)
    assert output.startswith("browsesafe-guard blocked")


@pytest.mark.parametrize("policy", POLICIES, ids=range(len(POLICIES)))
def test_a_printed_policy_is_valid(command, policy):
    Path("printed.yaml").write_text(policy if "version:" in policy else f"version: 1\n{policy}")
    status, output, _ = command("policy", "check", "printed.yaml")
    assert (status, "printed.yaml is valid" in output) == (0, True)


def test_the_printed_recipe_is_valid(command):
    Path("recipe.yaml").write_text(example("docs/full-size.md", "yaml"))
    assert "needs --source" in command("train", "recipe.yaml")[2]


@pytest.mark.parametrize("start", ["scan page.html", "scan saved-pages/", "scan shot.png"])
def test_scanning_files(command, start):
    status, output, _ = command(*arguments_of(start))
    assert (status, CANARY in output) == (1, True)


def test_scanning_standard_input(command, monkeypatch):
    snapshot = f"- paragraph: {json.dumps(INJECTION)}"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(snapshot.encode())))
    status, output, _ = command(*arguments_of("scan - "))
    assert (status, json.loads(output)["injected"]) == (1, True)


def test_scanning_a_rendered_page(command, site):
    scan, _, *options = arguments_of("scan https://")
    with ThreadPoolExecutor(1) as thread:  # it starts a Playwright of its own
        status, output, _ = thread.submit(command, scan, site.add(ATTACKED_PAGE), *options).result()
    assert (status, CANARY in output) == (1, True)


def test_starting_a_policy_and_explaining_a_page(command):
    assert command(*arguments_of("policy init"))[0] == 0
    assert Guard("monitor.yaml").scan(ATTACKED_PAGE, "html").content == ATTACKED_PAGE
    assert 'site: "shop.example"' in command(*arguments_of("explain saved.html"))[1]


def test_a_short_run_of_adapt(command):
    assert command(*arguments_of("adapt --policy"), "--sample", 2, "--attempts", 1)[0] == 0
    assert Path("runs/strict/report.html").stat().st_size


@pytest.mark.parametrize("line", dict.fromkeys(COMMAND_LINES))
def test_every_printed_command_and_option_still_exists(command, line):
    """Most need a network, a GPU or hours. An unknown option is an error even beside --help."""
    status, output, _ = command(*shlex.split(line, comments=True), "--help")
    assert (status, line.split()[0] in output) == (0, True)


def test_what_the_install_commands_name_still_exists():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = {extra for some in re.findall(r"'\.\[(.*?)\]'", SHELL) for extra in some.split(",")}
    assert extras and extras <= project["optional-dependencies"].keys()
    paths = re.findall(r"integrations/[\w-]+|proxy/addon\.py", SHELL)
    assert paths and all((ROOT / path).exists() for path in paths)


def test_the_function_for_the_benchmarks_sdk(monkeypatch):
    monkeypatch.setitem(sys.modules, "browsesafe_pp", SimpleNamespace(Prediction=SimpleNamespace))
    predict = pkgutil.resolve_name(re.search(r"--predict (\S+)", SHELL)[1])
    assert predict(SimpleNamespace(content=ATTACKED_PAGE, view="html")).injected
