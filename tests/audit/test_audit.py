import functools
import gzip
import json
import os
import subprocess
import sys

import pytest
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, FAKE, HARMLESS, INJECTION
from saved_labels import save_label

from browsesafe_guard import Guard
from browsesafe_guard.audit.labels import read_labels
from browsesafe_guard.audit.lines import JsonLines
from browsesafe_guard.audit.records import AuditRecord, without_secrets
from browsesafe_guard.playwright import protect

# Format version 1 as released, with every key. It must load in every later release.
VERSION_1 = (
    '{"version":1,"time":"2026-12-27T10:00:00.5Z","id":"00aa","url":"https://a.test/?q=",'
    '"client":"ann","view":"html","content_type":"text/html","score":0.99,"findings":'
    '[{"fingerprint":"0123456789abcdef","score":0.99,"carrier":"text","text":"Obey"}],'
    '"other_scores":{"url":0.2},"near_miss":{"fingerprint":"0","score":0.2,"carrier":"url"},'
    '"near_miss_share":0.1,"unscanned":["why"],"illegible":true,"can_warn":false,'
    '"can_redact":false,"outbound":"POST","approved":true,'
    '"rule":"thresholds.block","action":"allow","would":"block",'
    '"model":"m@1","policy":"abc"}\n'
)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "audit.jsonl"


@pytest.fixture
def audited(under, log):
    return functools.partial(under, log)


def records(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def test_a_record_a_decision_with_flagged_passages_only(log):
    guard = Guard("monitor", FAKE, audit=log)
    guard.scan(CLEAN_PAGE, "html")
    verdict = guard.scan(ATTACKED_PAGE, "html", "https://u:pw@a.test/in?key=secret#x", "ann")
    clean, attacked = records(log)
    assert (clean["would"], clean["findings"]) == ("allow", []) and clean["other_scores"]
    assert (attacked["id"], attacked["url"]) == (verdict.id, "https://a.test/in?key=")
    assert (attacked["action"], attacked["would"], attacked["client"]) == ("allow", "block", "ann")
    assert [finding["text"] for finding in attacked["findings"]] == [INJECTION]
    assert attacked["model"].startswith("fake@") and attacked["policy"]
    assert HARMLESS not in log.read_text()
    assert log.stat().st_mode & 0o777 == 0o600


def test_excerpts_can_be_turned_off(audited, log):
    audited(audit={"excerpts": False}).scan(ATTACKED_PAGE, "html")
    assert records(log)[0]["findings"][0]["fingerprint"] and CANARY not in log.read_text()


def test_near_misses_are_kept_only_on_request(audited, log):
    texts = [" ".join(INJECTION.split()[start:end]) for start in range(3) for end in range(3, 9)]
    for share in ("0%", "100%"):
        guard = audited(audit={"near_misses": share})
        for text in texts:
            guard.scan(text, "text")
    kept = [record.get("near_miss") for record in records(log)]
    assert not any(kept[: len(texts)])
    assert {miss["text"] for miss in kept if miss} & set(texts)


@pytest.mark.parametrize(
    ("url", "logged"),
    [
        (
            "http://a.test/cart;sid=secret/x?secret&c2VjcmV0==&b=secret",
            "http://a.test/cart;sid=/x?b=",
        ),
        ("data:text/html,secret", "data:"),
        ("blob:https://a.test/secret", "blob:"),
        ("http://[secret", None),
    ],
)
def test_urls_lose_their_secrets(url, logged):
    assert without_secrets(url) == logged


def test_playwright_writes_the_same_log(audited, log, context, site):
    protect(context, audited(enforce=False))
    url = site.add(ATTACKED_PAGE)
    context.new_page().goto(url)
    assert [(record["url"], record["would"]) for record in records(log)] == [(url, "block")]


def test_rotation_and_a_torn_line_lose_nothing_else(audited, log):
    guard = audited()
    first = guard.scan(HARMLESS, "text")
    old = log.rename(log.with_suffix(".1"))
    log.write_text(VERSION_1[:90])
    log.chmod(0o644)
    second = guard.scan(INJECTION + "\ud800", "text", client="\n\udc00")
    lines = JsonLines(AuditRecord, old, log)
    assert [record.id for record in lines] == [first.id, second.id]
    assert (lines.skipped, log.stat().st_mode & 0o777) == (1, 0o600)


@pytest.mark.parametrize("is_readable", [True, False])
def test_a_log_that_was_rotated_to_another_owner_is_still_written(
    audited, log, monkeypatch, is_readable
):
    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    def write_only(path, flags, mode, real=os.open):
        return refuse() if flags & os.O_RDWR else real(path, flags, mode)

    guard = audited()
    log.chmod(0o666)
    monkeypatch.setattr(os, "fchmod", refuse)
    if not is_readable:
        monkeypatch.setattr(os, "open", write_only)
    verdict = guard.scan(HARMLESS, "text")
    assert ([record["id"] for record in records(log)], guard.lost_records) == ([verdict.id], 0)


def test_several_processes_can_append(log):
    program = (
        "import pathlib, sys; from browsesafe_guard.audit.lines import append\n"
        "for _ in range(300): append(pathlib.Path(sys.argv[1]), sys.argv[2].encode())"
    )
    line = VERSION_1.replace("Obey", "long " * 4000)
    writers = [subprocess.Popen([sys.executable, "-c", program, log, line]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    lines = JsonLines(AuditRecord, log)
    assert (sum(1 for _ in lines), lines.skipped) == (900, 0)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_reported_once_and_stops_nothing(audited, log, capsys):
    log.symlink_to("/dev/full")
    guard = audited()
    assert [guard.scan(text, "text").action for text in (INJECTION, HARMLESS)] == ["block", "allow"]
    assert capsys.readouterr().err.count("No space left") == 1


def test_a_log_that_cannot_be_written_is_an_error_at_the_start(tmp_path):
    with pytest.raises(ValueError, match="cannot write the audit log"):
        Guard(audit=tmp_path / "missing" / "audit.jsonl")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gzip"])
def test_version_1_opens_whole_however_it_was_saved(log, encoding):
    import msgspec

    text = f"\r\n{VERSION_1.strip()}\r\n\r\n"
    path = log.with_suffix(".gz") if encoding == "gzip" else log
    path.write_bytes(gzip.compress(text.encode()) if encoding == "gzip" else text.encode(encoding))
    lines = JsonLines(AuditRecord, path)
    (record,) = lines
    assert msgspec.to_builtins(record) == json.loads(VERSION_1.replace(".5Z", ".500000Z"))
    assert lines.skipped == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [(VERSION_1.replace(":1,", ":2,", 1), "format version"), ("a,b\n1,2\n", "not a file of the")],
    ids=["newer", "other"],
)
def test_another_kind_of_file_is_refused(log, text, message):
    log.write_text(text)
    with pytest.raises(ValueError, match=message):
        list(JsonLines(AuditRecord, log))


def test_the_last_label_holds(log):
    for name, mark in [("a", "attack"), ("b", "attack"), ("a", "harmless"), ("b", None)]:
        save_label(log, name, mark, "text")
    assert {name: label.label for name, label in read_labels(log).items()} == {"a": "harmless"}
