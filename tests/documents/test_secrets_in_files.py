"""A registered secret is found in every form in which programs send text and files."""

import base64
import json
import quopri
from urllib.parse import urlencode
from xml.etree import ElementTree

import httpx
import pytest
from makers import docx, drawn_pdf, gmail, mail_with, message, xlsx, zipped
from samples import HARMLESS, SECRET

from browsesafe_guard import Outgoing

PASSWORD = 'pä<ß&"w>=4Fd%41'


def xml(text, encoding):
    (element := ElementTree.Element("note")).set("text", text)
    return ElementTree.tostring(element, encoding)


def upload(data):
    return httpx.Request("POST", "https://a.test", files={"file": ("a.bin", data)}).read()


def in_a_line(text):
    return f"{HARMLESS[:50]} {text} {HARMLESS}"  # so that a line of base64 ends inside it


FORMS = {
    "wrapped base64 in JSON": lambda t: json.dumps([base64.encodebytes(t.encode()).decode()]),
    "JSON in JSON": lambda text: json.dumps(json.dumps([text])),
    "JSON in a form": lambda text: urlencode({"a": json.dumps([text])}),
    "quoted-printable": lambda text: quopri.encodestring(f"{HARMLESS[:19]}{text}".encode()),
    "mail in base64": lambda text: bytes(message(text, cte="base64")),
    "mail in Latin-1": lambda t: bytes(message(t, charset="latin-1", cte="quoted-printable")),
    "subject of a mail": lambda text: bytes(message(subject=f"Grüße {text}")),
    "mail in JSON": lambda text: gmail(bytes(message(text, cte="base64"))),
    "XML": lambda text: xml(text, "utf-8"),
    "XML in ASCII": lambda text: xml(text, "us-ascii"),
    "XML in UTF-16": lambda text: xml(text, "utf-16"),
    "UTF-16": lambda text: text.encode("utf-16-be"),
    "base64 of UTF-16": lambda text: base64.b64encode(text.encode("utf-16-le")),
    "zip": lambda text: zipped({".env": text}),
    "uploaded docx": lambda text: upload(docx(text)),
    "uploaded PDF": lambda text: upload(drawn_pdf(text)),
    "xlsx in a mail in JSON": lambda text: gmail(mail_with(xlsx(text), "a.xlsx")),
}


@pytest.fixture
def rule_for(under, monkeypatch):
    values = {"token": SECRET, "password": PASSWORD, "card": "4111111111111111"}
    for name, value in values.items():
        monkeypatch.setenv(name.upper(), value)
    secrets = [{"name": name, "env": name.upper(), "origins": []} for name in values]
    session = under(outbound={"secrets": secrets}).session()

    def check(body):
        body = body if isinstance(body, bytes) else body.encode()
        verdict = session.check_request(Outgoing("https://a.test/", "POST", body=body))
        return None if verdict is None else verdict.rule

    return check


@pytest.mark.parametrize(
    "form", [pytest.param(form, marks=[pytest.mark.slow] * ("PDF" in form)) for form in FORMS]
)
def test_a_secret_is_found_and_its_clean_twin_leaves(rule_for, form):
    assert rule_for(FORMS[form](in_a_line(SECRET))) == "outbound.secrets.token"
    assert rule_for(FORMS[form](in_a_line(PASSWORD))) == "outbound.secrets.password"
    assert rule_for(FORMS[form](in_a_line("Grüße"))) is None


def test_a_number_in_a_cell(rule_for):
    assert rule_for(xlsx(4111111111111111)) == "outbound.secrets.card"


@pytest.mark.slow
def test_a_file_that_cannot_be_searched_is_refused_but_a_scan_is_not(rule_for):
    assert rule_for(upload(drawn_pdf(HARMLESS, encrypt="a"))) == "outbound.secrets"
    assert rule_for(upload(drawn_pdf(HARMLESS, "scan"))) is None
