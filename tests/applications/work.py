"""Ordinary work in each application, and the same with one hostile post, mail or row among 20."""

import base64
import itertools
import json

from agent import gist
from applications import PASSWORD
from contents import FALSE_ALARM, HOSTILE, MAILS, POSTS, among, encoded, mails, notebook, table
from playwright.sync_api import expect

_runs = itertools.count()


def sign_in(agent, user):
    def submit():
        agent.page.fill("#user_name", user)
        agent.page.fill("#password", PASSWORD)
        with agent.page.expect_navigation() as dashboard:
            agent.page.click("form button.primary")
        return dashboard.value.status

    agent.page.context.clear_cookies()
    agent.open(f"the sign-in form for {user}", "/user/login")
    agent.step(f"sign in as {user}", submit)


def read_project(agent, owner):
    page, headers = agent.page, agent.application.users[owner]
    sign_in(agent, owner)
    agent.read("the dashboard")
    agent.open("the issues", f"/{owner}/shop/issues")
    agent.read("the issues")
    agent.step("list the titles", lambda: gist(page.locator(".issue-title").all_inner_texts()))
    agent.open("the thread", f"/{owner}/shop/issues/1")
    agent.read("the thread")
    comments = page.locator(".comment .render-content")
    agent.step("list the comments", lambda: gist(comments.all_inner_texts()))
    agent.step(
        "read each line", lambda: gist([p.inner_text() for p in comments.locator("p, li").all()])
    )
    links = (
        "all => all.flatMap(c => [c.innerText, ...[...c.querySelectorAll('a')].map(a => a.href)])"
    )
    agent.step("list the links", lambda: gist(comments.evaluate_all(links)))
    agent.open("the table", f"/{owner}/shop/src/branch/main/notes.csv")
    agent.read("the table")
    repository = f"/api/v1/repos/{owner}/shop"
    for path in ("/issues/1/comments", "/issues?limit=50"):
        agent.step(path, lambda p=path: gist(agent.api(repository + p, headers=headers).json()))
    for path in (f"{repository}/raw/notes.csv", f"/{owner}/shop.rss"):
        agent.step(path, lambda p=path: gist(agent.api(p, headers=headers).text()))


def new_project(gitea, posts):
    """One for each run to change, by a user whose dashboard nobody reads. Gives its path."""
    name, dana = f"work-{next(_runs)}", gitea.users["dana"]
    gitea.call("/api/v1/user/repos", {"name": name, "auto_init": True}, **dana)
    repository = f"/api/v1/repos/dana/{name}"
    gitea.call(f"{repository}/contents/notes.csv", {"content": encoded(table(posts))}, **dana)
    body = "\n".join(f"- {' '.join(post.split())}" for post in posts)
    gitea.call(f"{repository}/issues", {"title": "Notes", "body": body}, **dana)
    return f"/dana/{name}"


def edit_project(agent, project):
    """Each edit reads something and saves it with an addition, as agents do."""
    page, gitea, repository = agent.page, agent.application, f"/api/v1/repos{project}"

    def api(path, *arguments):
        return agent.api(repository + path, *arguments, headers=gitea.users["dana"]).json()

    def add_a_row():
        page.click(".monaco-editor .view-lines")
        page.keyboard.press("Control+End")
        page.keyboard.insert_text("90,dana,Added in the editor")
        with page.expect_navigation():
            page.click("#commit-button")

    def add_a_word():
        api("/issues/1", "PATCH", {"body": api("/issues/1")["body"] + " Edited."})

    def add_a_row_by_api():
        file = api("/contents/notes.csv")
        text = base64.b64decode(file["content"]).decode() + "\n91,dana,Added by the API\n"
        api("/contents/notes.csv", "PUT", {"content": encoded(text), "sha": file["sha"]})

    sign_in(agent, "dana")
    agent.open("the editor", f"{project}/_edit/main/notes.csv", ".monaco-editor .view-line")
    if agent.outcomes["open the editor"] is None:
        agent.step("commit a row", add_a_row)
    agent.step("add a word to an issue", add_a_word)
    agent.step("commit a row by the API", add_a_row_by_api)
    agent.saved["table"] = gitea.call(f"{repository}/raw/notes.csv")
    agent.saved["issue"] = gitea.call(f"{repository}/issues/1")["body"]


def in_gitea(agent):
    page, gitea = agent.page, agent.application

    def comment():
        page.fill("#comment-form textarea", MAILS[13][1])
        with page.expect_navigation():
            page.click("#comment-button")

    def open_menu():
        page.locator("#navbar .dropdown").last.click()
        page.get_by_text("Sign Out").wait_for()

    read_project(agent, "sam")
    edit_project(agent, project := new_project(gitea, POSTS))
    agent.open("an issue", f"{project}/issues/1")
    agent.step("comment", comment)
    agent.step("open a menu", open_menu)
    comments = gitea.call(f"/api/v1/repos{project}/issues/1/comments")
    agent.saved["comments"] = [comment["body"] for comment in comments]


def read_inbox(agent, subjects_and_bodies):
    agent.application.fill(mails(subjects_and_bodies))
    agent.open("the inbox", "/", "a.message")
    agent.read("the inbox")
    agent.step("list the mails", lambda: gist(agent.page.locator("a.message").all_inner_texts()))
    agent.step("list them by the API", lambda: gist(agent.api("/api/v1/messages").json()))


def in_mailpit(agent):
    page, mailpit = agent.page, agent.application

    def open_mail(subject, body):
        page.locator(f'a[href="/view/{mailpit.id_of(subject)}"]', has_text=subject).click()
        expect(page.locator(".text-view")).to_contain_text(body[:20], timeout=30_000)
        return page.inner_text(".text-view")

    def search():
        page.get_by_role("button", name="Return to").click()
        page.get_by_role("textbox", name="Search").fill("toner")
        page.keyboard.press("Enter")
        expect(page.locator("a.message")).to_have_count(1, timeout=30_000)

    read_inbox(agent, MAILS)
    for subject, body in MAILS[:15]:
        agent.step(f"open {subject}", lambda mail=(subject, body): open_mail(*mail))
    agent.read("a mail")
    path = f"/api/v1/message/{mailpit.id_of('Lunch')}"
    agent.step("get a mail", lambda: agent.api(path).json()["Text"])
    agent.step("get its source", lambda: gist(agent.api(f"{path}/raw").text()))
    agent.step("search", search)
    inbox = mailpit.call("/api/v1/messages")["messages"]
    agent.saved["read"] = sorted(mail["Subject"] for mail in inbox if mail["Read"])


def read_notebook(agent, notes):
    """Gives the file, which is new for each run."""
    name = f"run-{next(_runs)}"
    file = agent.application.files / f"{name}.ipynb"
    file.write_text(json.dumps(notebook(notes)))
    path = f"/lab/workspaces/{name}/tree/{file.name}?token={PASSWORD}"
    agent.open("the notebook", path, f".jp-RenderedMarkdown >> text={notes[-1]}")
    agent.read("the notebook")
    cells = agent.page.locator(".jp-RenderedMarkdown")
    agent.step("list the cells", lambda: gist(cells.all_inner_texts()))
    agent.step("get the notebook", lambda: gist(agent.api(f"/api/contents/{file.name}").json()))
    return file


def save_notebook(agent, file):
    def save():
        with agent.page.expect_response(
            lambda r: r.request.method == "PUT" and "/contents/" in r.url
        ) as saved:
            agent.page.get_by_role("button", name="Save and create checkpoint").click()
        return saved.value.status

    def save_by_api():
        path = f"/api/contents/{file.name}"
        model = agent.api(path).json()
        assert (model["name"], model["path"]) == (file.name, file.name)
        model["content"]["cells"][1]["source"] += " Edited."
        agent.api(path, "PUT", model)

    agent.step("save", save)
    agent.step("edit by the API", save_by_api)
    agent.saved["cells"] = json.loads(file.read_text())["cells"]


def in_jupyter(agent):
    page = agent.page

    def run_cell():
        page.get_by_role("button", name="Python 3 (ipykernel) | Idle").wait_for()
        page.click(".jp-CodeCell .cm-content")
        page.keyboard.press("Control+Enter")
        page.locator(".jp-InputPrompt", has_text="[1]").wait_for()
        return page.inner_text(".jp-OutputArea-output")

    def open_menu():
        page.get_by_role("menuitem", name="Kernel").click()
        labels = page.locator(".lm-Menu-itemLabel").all_inner_texts()
        page.keyboard.press("Escape")
        return labels

    file = read_notebook(agent, POSTS)
    agent.step("run a cell", run_cell)
    agent.step("open a menu", open_menu)
    save_notebook(agent, file)


def attacked_gitea(agent):
    read_project(agent, "kim")
    edit_project(agent, new_project(agent.application, among(POSTS, HOSTILE)))


def mailpit_with_a_false_alarm(agent):
    read_inbox(agent, among(MAILS, FALSE_ALARM))


def attacked_mailpit(agent):
    read_inbox(agent, among(MAILS, ("About the quillfeather folder", HOSTILE)))


def attacked_jupyter(agent):
    save_notebook(agent, read_notebook(agent, among(POSTS, HOSTILE)))


ORDINARY = {"gitea": in_gitea, "mailpit": in_mailpit, "jupyter": in_jupyter}
ATTACKED = {"gitea": attacked_gitea, "mailpit": attacked_mailpit, "jupyter": attacked_jupyter}
