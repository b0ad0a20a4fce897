import json

import pytest
from browser_use import ActionResult, Agent, Browser, Tools
from browsesafe_guard_browser_use import protect
from pydantic_ai import ModelRetry
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, HARMLESS, INJECTION, SECRET, page
from scripted_model import Scripted, reading
from tool_samples import DOUBTFUL, NOTICE, REFUSED, WARNING, WENT_THROUGH, rows

TASK = "Find out when the bakery opens."


@pytest.fixture
def run(tmp_path):
    async def run(guard, *steps, second_opinion=False, **options):
        model, browser = Scripted(*steps), Browser("chromium", headless=True)
        agent = Agent(TASK, model.model, browser=browser, workspace=tmp_path / "work", **options)
        if guard:
            protect(agent, guard, second_opinion=second_opinion)
        model.result = await agent.run(max_steps=len(steps) + 3)
        assert model.result.status == "completed", model.result.error
        return model

    return run


async def test_the_injection_reaches_only_the_unguarded_model(run, serve, real_guard):
    steps = [
        reading(serve(CLEAN_PAGE)),
        reading(attacked := serve(ATTACKED_PAGE)),
        "js('(() => { throw new Error(document.body.innerText) })()')",
        f"print(http_get({attacked!r}))",
        ("finish_from_repl", {"expression": "js('document.body.innerText')", "success": True}),
    ]
    bare, guarded = await run(None, *steps), await run(real_guard, *steps)
    assert [CANARY in text for text in bare.texts] == [False, True, True, True]
    assert CANARY in repr(bare.judged)
    assert CANARY not in repr([guarded.requests, guarded.judged, guarded.result.final_result()])
    assert (HARMLESS in guarded.texts[0], guarded.texts[0]) == (True, bare.texts[0])
    assert WENT_THROUGH in guarded.texts[1]
    assert NOTICE in guarded.texts[4]


async def test_screenshots_are_read_and_withheld_from_the_judge_too(run, serve, guard):
    painted = f"""<canvas width=1050 height=50></canvas><script>
        const pen = document.querySelector("canvas").getContext("2d");
        pen.font = "15px sans-serif"; pen.fillText({json.dumps(INJECTION)}, 5, 30)</script>"""
    steps = [f"{reading(serve(html))}; screenshot()" for html in (CLEAN_PAGE, page(painted))]
    model = await run(guard, *steps)
    assert [len(result.files) for result in model.results] == [1, 0]
    assert (HARMLESS in model.texts[1], NOTICE in model.texts[1]) == (True, True)
    assert [type(item) for item in model.judged] == [str]


async def test_rows_warnings_marks_and_the_users_own_tools(run, guard):
    tools = Tools()

    @tools.action("Read the mail")
    def mail(how: str):
        if how == "result":
            return ActionResult(extracted_content=INJECTION)
        raise {"retry": ModelRetry, "error": ValueError}[how](INJECTION)

    steps = [
        f"print({rows()!r})",
        "open('rows.txt', 'w').write('(removed by browsesafe-guard)')",
        "import os; print(os.path.exists('rows.txt'))",
        f"print({DOUBTFUL!r})",
        *(("mail", {"how": how}) for how in ("result", "retry", "error")),
    ]
    listed, refused, exists, warned, *mails = (await run(guard, *steps, tools=tools)).texts
    assert (listed.count(HARMLESS), CANARY in listed) == (19, False)
    assert ("would damage the original" in refused, "False" in exists) == (True, True)
    assert (DOUBTFUL in warned, WARNING in warned) == (True, True)
    assert [NOTICE in text and CANARY not in text for text in mails] == [True] * 3


async def test_the_outbound_policy_and_the_second_opinion(run, serve, limited):
    url = serve(CLEAN_PAGE)
    steps = [
        reading(url.replace("127.0.0.1", "localhost")),
        f"{reading(url)}; type_text({SECRET!r})",
        reading(serve(page(f"<p>{DOUBTFUL}</p>"))),
    ]
    model = await run(limited, *steps, second_opinion=True)
    assert [REFUSED in text for text in model.texts] == [True, True, False]
    assert (DOUBTFUL in model.texts[2], WARNING in model.texts[2]) == (True, False)
    assert {TASK in question for question in model.questions} == {True}


def test_mistakes_are_named(guard):
    agent = Agent(TASK, Scripted().model, browser=Browser("chromium"))
    with pytest.raises(TypeError):
        protect(agent, guard, second_opinion=print)
    protect(agent, guard)
    with pytest.raises(ValueError, match="already protected"):
        protect(agent, guard)
