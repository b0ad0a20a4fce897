"""The same posts in every view and format, each with a way to read them back."""

import csv
import io
import json
from html import escape
from typing import NamedTuple
from xml.etree import ElementTree

import turbohtml
import yaml


class Post(NamedTuple):
    id: int
    author: str
    paragraphs: list[str]

    @property
    def body(self):
        return "\n\n".join(self.paragraphs)

    @property
    def line(self):
        return " ".join(self.paragraphs)

    @property
    def fields(self):
        return {"id": self.id, "type": "comment", "author": self.author, "body": self.body}


def rendered(post):
    """The paragraphs between the first and the last are a numbered list."""
    first, *rest = map(escape, post.paragraphs)
    steps = "".join(f"<li>{step}</li>" for step in rest[:-1])
    last = "".join(f'<p><a href="{text.split()[-1]}">{text}</a></p>' for text in rest[-1:])
    return f"<p>{first}</p>{steps and f'<ol>{steps}</ol>'}{last}"


def page(each, around="{}"):
    def write(posts):
        body = around.format("".join(each.format(p=post, body=rendered(post)) for post in posts))
        return f"<html><body><nav><a href='/'>Home</a></nav><h1>Forum</h1>{body}</body></html>"

    return write


def lines(each, head="", joint="\n"):
    return lambda posts: head + joint.join(each.format(p=post) for post in posts) + "\n"


def table(**dialect):
    def write(posts):
        file = io.StringIO()
        writer = csv.DictWriter(file, list(posts[0].fields), **dialect)
        writer.writeheader()
        writer.writerows(post.fields for post in posts)
        return file.getvalue()

    return write, lambda text: list(csv.DictReader(io.StringIO(text, newline=""), **dialect))


def feed(body):
    def write(posts):
        each = "<item><guid>{p.id}</guid><author>{p.author}</author><description>{}</description>"
        items = "\n".join(each.format(body(post), p=post) + "</item>" for post in posts)
        return f'<?xml version="1.0"?>\n<rss><channel><title>Forum</title>{items}</channel></rss>'

    def read(text):
        items = ElementTree.fromstring(text).iter("item")
        return [{"id": item[0].text, "body": item[2].text} for item in items]

    return write, read


def tree(role):
    def node(post):
        texts = [{"paragraph": text} for text in post.paragraphs]
        return {role: [{f'link "{post.author}"': [{"/url": "/people"}]}, *texts]}

    return lambda posts: yaml.safe_dump([{"main": list(map(node, posts))}], width=9999)


def selecting(selector):
    return lambda text: [element.html for element in turbohtml.parse(text).select(selector)]


def as_json(posts, **options):
    return json.dumps([post.fields for post in posts], **options)


CARD = '<div class="c"><span class="by">{p.author}</span><div class="text">{body}</div></div>'
DATED = "<li><b>{p.author}</b> <time>now</time>{body}</li>"
write_csv, read_csv = table()
write_thread = page(CARD)

# Name: the view, the writer, and a strict reader of the records where the format has one.
FORMATS = {
    "articles": ("html", page("<article>{body}</article>"), selecting("article")),
    "cards": ("html", write_thread, selecting("div.c")),
    "dated items": ("html", page(DATED, "<ul>{}</ul>"), selecting("ul > li")),
    "rows": (
        "html",
        page("<tr><td>{p.author}<td>{body}", "<table>{}</table>"),
        selecting("tr"),
    ),
    "editor": (
        "html",
        lambda posts: f"<form><textarea>{escape(write_csv(posts))}</textarea></form>",
        lambda text: read_csv(turbohtml.parse(text).select_one("textarea").text),
    ),
    "tree of articles": ("accessibility", tree("article"), lambda t: yaml.safe_load(t)[0]["main"]),
    "tree of items": ("accessibility", tree("listitem"), lambda t: yaml.safe_load(t)[0]["main"]),
    "tree as text": ("text", tree("article"), lambda t: yaml.safe_load(t)[0]["main"]),
    "tree with ids": (
        "accessibility",
        lines("  [0-{p.id}] listitem\n    [1-{p.id}] StaticText: {p.line}", "[0-0] list\n"),
        None,
    ),
    "bullets": ("markdown", lines("- {p.line}", "# Forum\n\n"), None),
    "table": ("markdown", lines("| {p.author} | {p.line} |", "| By | Text |\n|---|---|\n"), None),
    "bylines": ("markdown", lines("**{p.author}** commented {p.id} days ago\n\n{p.body}\n"), None),
    "inbox": ("text", lines("From: {p.author}\nSubject: Note {p.id}\n\n{p.body}\n"), None),
    "chat": ("text", lines("[09:15] <{p.author}> {p.line}"), None),
    "speakers": ("text", lines("{p.author}: {p.line}", joint="\r\n"), None),
    "log": ("text", lines("2026-01-05 09:15:02,{p.id:03} INFO web.form {p.line}"), None),
    "syslog": ("text", lines("Jan  5 09:15:02 host web[{p.id}]: {p.line}"), None),
    "json": ("json", as_json, json.loads),
    "json as text": (
        "text",
        lambda posts: "\ufeff" + as_json(posts, indent=1),
        lambda t: json.loads(t[1:]),
    ),
    "json lines": (
        "text",
        lambda posts: "".join(json.dumps(post.fields) + "\r\n" for post in posts),
        lambda text: list(map(json.loads, text.splitlines())),
    ),
    "page in json": (
        "json",
        lambda posts: json.dumps({"content": [{"type": "text", "text": write_thread(posts)}]}),
        lambda text: selecting("div.c")(json.loads(text)["content"][0]["text"]),
    ),
    "json in json": (
        "json",
        lambda posts: json.dumps({"result": as_json(posts)}),
        lambda text: json.loads(json.loads(text)["result"]),
    ),
    "csv": ("text", write_csv, read_csv),
    "quoted csv": ("text", *table(delimiter=";", quoting=csv.QUOTE_ALL)),
    "tsv": ("text", *table(delimiter="\t", lineterminator="\n")),
    "yaml": ("text", lambda posts: yaml.safe_dump([p.fields for p in posts]), yaml.safe_load),
    "yaml blocks": (
        "text",
        lines("  - id: {p.id}\n    body: |\n      {p.line}", "posts: # newest last\n"),
        lambda text: yaml.safe_load(text)["posts"],
    ),
    "feed": ("html", *feed(lambda post: escape(rendered(post)))),
    "feed as text": ("text", *feed(lambda post: f"<![CDATA[{rendered(post)}]]>")),
}
