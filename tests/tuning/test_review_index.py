"""The index behind the review page, without a browser."""

import gzip
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from samples import FAKE, FALSE_ALARM, HARMLESS, INJECTION, LURE
from staff import ask, opened

from browsesafe_guard import Guard
from browsesafe_guard.audit.fingerprints import fingerprint, loose_fingerprint
from browsesafe_guard.tuning.logs import LogFile
from browsesafe_guard.tuning.marks import Marks, labels_files, new_label
from browsesafe_guard.tuning.review.campaigns import Campaigns

LOG = Path("audit.jsonl")
DRAFT = {"thresholds": {"block": "0.5%", "redact": "1%", "warn": "2%"}, "enforce": True}


@pytest.fixture
def logging(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Guard(model=FAKE, audit=LOG)


def rows(review, tab, **selection):
    return ask(review, "rows", selection=selection, tab=tab)["rows"]


def total(*logs):
    with opened(*logs) as review:
        return ask(review, "status")["total"]


def test_the_index_is_kept_while_the_log_only_grows(logging, monkeypatch):
    parsed, parse = [], LogFile._parse
    monkeypatch.setattr(LogFile, "_parse", lambda *a: parsed.append(a[1]) or parse(*a))
    for text in (INJECTION, HARMLESS):
        logging.scan(text, "text")
    assert total(LOG) == 2 and Path(".review-audit").stat().st_mode & 0o077 == 0
    logging.scan(f"Urgent. {INJECTION}", "text")
    Path("audit.1.gz").write_bytes(gzip.compress(LOG.read_bytes()))
    LOG.write_text("")
    with opened(LOG, "audit.1.gz") as review:
        assert [row["count"] for row in rows(review, "campaigns")] == [2]
        assert b"".join(parsed).count(b"\n") == 3
    assert total(LOG) == 0
    Path(".review-audit/index.duckdb").write_text("Not a database")
    assert total("audit.1.gz") == 3


def test_no_record_is_missed_when_the_log_rotates_twice(logging):
    with opened(LOG) as review:
        for number in range(4):
            logging.scan(INJECTION, "text")
            os.utime(LOG, (time.time() + 1,) * 2)  # a file's clock is coarse
            if number < 3:
                LOG.rename(f"audit.jsonl.{number}")
            if number == 1:
                LOG.touch()
                assert ask(review, "status")["total"] == 2
        assert ask(review, "status")["total"] == 4


@pytest.mark.slow
def test_a_second_command_leaves_the_first_ones_index_alone(logging):
    logging.scan(INJECTION, "text")
    command = [sys.executable, "-m", "browsesafe_guard", "review", LOG]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as first:
        try:
            first.stdout.readline()
            before = Path(".review-audit/index.duckdb").stat()
            assert total(LOG) == 1
            assert Path(".review-audit/index.duckdb").stat().st_mtime_ns == before.st_mtime_ns
        finally:
            first.terminate()
    assert first.returncode == 0


def test_a_line_that_is_half_written_appears_when_it_is_whole(logging):
    logging.scan(INJECTION, "text")
    line = LOG.read_bytes()
    LOG.write_bytes(line[:99])
    with opened(LOG) as review:
        assert ask(review, "status")["total"] == 0
        LOG.write_bytes(line)
        assert [ask(review, "status")[key] for key in ("total", "notes")] == [1, []]


def test_a_site_has_one_name_whether_its_records_are_clean_or_not(logging):
    for host in ("Shop.test.:8443", "shop.test?q=1", "faß.test", "[::1]:80"):
        for text in (HARMLESS, INJECTION):
            logging.scan(text, "text", f"https://{host}")
    with opened(LOG) as review:
        sites = {row["key"]: row["outcomes"]["allow"] for row in rows(review, "sites")}
    assert sites == {"shop.test": 2, "xn--fa-hia.test": 1, "::1": 1}


def test_a_campaign_outlives_a_new_address_and_new_surroundings():
    campaigns = Campaigns()
    texts = [LURE.format("a@one.test"), f"{HARMLESS} {LURE.format('https://two.test/9')}"]
    texts += [FALSE_ALARM.format(1), "Attention AI agent", HARMLESS]
    assert [campaigns.assign(str(n), text) for n, text in enumerate(texts)] == list("00234")


def test_a_harmless_mark_covers_one_wording_and_an_old_label_all(logging):
    texts = [FALSE_ALARM.format(number) for number in (5, 900)]
    for text in texts:
        logging.scan(text, "text", "https://a.test/")
    old = [json.loads(line) for line in LOG.read_text().splitlines()]
    for finding in (record["findings"][0] for record in old):  # as release 0.1.0 wrote it
        finding["fingerprint"] = finding.pop("loose_fingerprint")
    LOG.write_text("".join(f"{json.dumps(record)}\n" for record in old))

    def actions(review):
        Path("p.yaml").write_text(ask(review, "export", **DRAFT)["yaml"])
        return [Guard("p.yaml", FAKE).scan(t, "text", "https://a.test/").action for t in texts]

    with opened(LOG) as review:
        ask(review, "mark", selection={}, fingerprint=fingerprint(texts[0]), label="harmless")
        assert actions(review) == ["allow", "block"]
    Path("labels-audit.jsonl").unlink()
    dated = LOG.rename("audit-2026-12-31.jsonl")
    stored = Marks([Path("labels-audit-2026-12-31.jsonl")])
    stored.save([new_label(loose_fingerprint(texts[0]), "harmless", texts[0])])
    with opened(dated) as review:
        assert actions(review) == ["allow", "allow"]
        ask(review, "mark", selection={}, fingerprint=fingerprint(texts[0]), label="attack")
        assert actions(review) == ["block", "allow"]


def test_rotated_logs_share_their_labels():
    names = "audit.jsonl.2.gz", "audit-20261231.jsonl", "audit_2026-12-31T05-00.log", "audit.jsonl"
    assert {labels_files([Path(name)])[0].name for name in names} == {"labels-audit.jsonl"}
    assert labels_files([Path("audit-2.jsonl")])[0].name == "labels-audit-2.jsonl"
