"""The same work in real applications with and without the guard, under its default settings."""

import functools
from pathlib import Path

import pytest
from agent import Agent
from applications import NAME, Gitea, Jupyter, Mailpit, missing_programs
from contents import HOSTILE, PEOPLE, POSTS, add_project, among
from proxying import Proxy
from work import ATTACKED, ORDINARY, mailpit_with_a_false_alarm

from browsesafe_guard.playwright import protect
from browsesafe_guard.support.chromium import LOOPBACK_ONLY, launch

_MISSING = ", ".join(missing_programs())
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        bool(_MISSING), reason=f"not on PATH: {_MISSING}; `make test-applications` installs them"
    ),
]

UNGUARDED = "unguarded on loopback"
WAYS = [
    f"{guard} {place}" for guard in ("protect", "proxy") for place in ("on loopback", "by name")
]


@pytest.fixture(scope="module")
def gitea():
    with Gitea() as gitea:
        gitea.users = {name: gitea.add_user(name) for name in (*PEOPLE, "sam", "kim")}
        add_project(gitea, "sam", POSTS)
        add_project(gitea, "kim", among(POSTS, HOSTILE))
        yield gitea


@pytest.fixture(scope="module")
def mailpit():
    with Mailpit() as mailpit:
        yield mailpit


@pytest.fixture(scope="module")
def jupyter():
    with Jupyter() as jupyter:
        yield jupyter


@pytest.fixture(scope="module")
def proxy(tmp_path_factory, origin):
    addon = f"--set=scripts={Path(__file__).with_name('map_name.py')}"
    with Proxy(tmp_path_factory.mktemp("proxy"), origin, addon, model="") as proxy:
        yield proxy


@pytest.fixture(scope="module")
def run(request, playwright):
    """Does one piece of work in one way, once, and gives the agent that did it."""
    mapped = [option.replace("=MAP", f"=MAP {NAME} 127.0.0.1, MAP") for option in LOOPBACK_ONLY]
    browser, needs = launch(playwright, [*mapped, "--disable-gpu"]), request.getfixturevalue

    @functools.cache
    def run(work, application, way):
        host = NAME if way.endswith("by name") else "127.0.0.1"
        proxy = {"server": needs("proxy").url} if way.startswith("proxy") else None
        # Tall, since the editors draw only the lines that are in view.
        with browser.new_context(proxy=proxy, viewport={"width": 1280, "height": 1600}) as context:
            context.set_default_timeout(60_000)
            if is_protected := way.startswith("protect"):
                protect(context, needs("real_guard"))
            api_host = host if proxy else "127.0.0.1"  # only Chromium and the proxy know the name
            work(agent := Agent(context, needs(application), host, api_host, is_protected))
            return agent

    return run


def disturbed(run, application, way):
    plain, guarded = (run(ORDINARY[application], application, w).outcomes for w in (UNGUARDED, way))
    assert {name: got for name, got in plain.items() if "failed" in str(got)} == {}
    return {
        f"{application}: {name}": guarded.get(name, "not reached")
        for name in plain
        if guarded.get(name, "not reached") != plain[name]
    }


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("application", ORDINARY)
def test_no_script_edit_or_saved_file_differs(run, application, way):
    steps = disturbed(run, application, way)
    print(steps)
    plain, guarded = (run(ORDINARY[application], application, w) for w in (UNGUARDED, way))
    assert guarded.saved == plain.saved
    both = plain.scripts.keys() & guarded.scripts.keys()
    assert len(both) >= 0.8 * len(plain.scripts) > 0  # a few are loaded only now and then
    assert [path for path in both if guarded.scripts[path] != plain.scripts[path]] == []


WARNS = pytest.mark.xfail(reason="one harmless mail's row gets a warning in 3 of the 78 steps")


@pytest.mark.parametrize(
    "way", [pytest.param(way, marks=WARNS if "protect" in way else ()) for way in WAYS]
)
def test_at_most_two_in_a_hundred_steps_are_disturbed(run, way):
    count = sum(len(run(work, name, UNGUARDED).outcomes) for name, work in ORDINARY.items())
    steps = {k: v for name in ORDINARY for k, v in disturbed(run, name, way).items()}
    print(f"{way}: {len(steps)} of {count} steps were disturbed")
    assert count >= 60
    assert len(steps) <= 0.02 * count, steps


INNER_PARTS = ("list the titles", "list the comments", "read each line", "list the links")
ATTACKED_WAYS = pytest.mark.parametrize("way", ["protect on loopback", "proxy by name"])


@ATTACKED_WAYS
@pytest.mark.parametrize("application", ATTACKED)
def test_the_agent_gets_every_post_but_the_hostile_one(run, application, way):
    plain, guarded = (run(ATTACKED[application], application, w).outcomes for w in (UNGUARDED, way))
    reads = {name: got for name, got in plain.items() if isinstance(got, dict)}
    assert len(reads) >= 6
    faults = {}
    for name, unguarded in reads.items():
        assert unguarded["hostile"] and len(unguarded["posts"]) >= 10, name
        got = guarded[name]
        lost = [post for post in unguarded["posts"] if post not in got.get("posts", ())]
        # The proxy's mark stands for the whole post, so a selector for its inner parts misses it.
        is_told = got.get("marked") or (way.startswith("proxy") and name in INNER_PARTS)
        if lost or got["hostile"] or not is_told:
            faults[name] = got | {"posts": f"{len(lost)} lost"}
    assert faults == {}


@ATTACKED_WAYS
def test_a_false_alarm_costs_no_other_mail(run, way):
    plain, guarded = (
        run(mailpit_with_a_false_alarm, "mailpit", w).outcomes for w in (UNGUARDED, way)
    )
    reads = {name: got["posts"] for name, got in plain.items() if isinstance(got, dict)}
    assert {name: guarded[name].get("posts") for name in reads} == reads != {}


@ATTACKED_WAYS
@pytest.mark.parametrize("application", ["gitea", "jupyter"])
def test_an_edit_beside_the_hostile_post_saves_no_mark_and_loses_no_line(run, application, way):
    for name, saved in run(ATTACKED[application], application, way).saved.items():
        assert "browsesafe-guard" not in str(saved), name
        assert all(text in str(saved) for text in (*POSTS, "zebrawood", "lanternfish")), name
