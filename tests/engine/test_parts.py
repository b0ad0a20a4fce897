"""One verdict on all the parts of a container."""

import mailbox
from email.message import EmailMessage

import pytest
from makers import zipped
from samples import SECRET
from threads import Listening, post

from browsesafe_guard import Guard, Outgoing, Policy
from browsesafe_guard.verdict import REMOVED

ANY_FILE = "application/octet-stream"
OPAQUE, DAMAGED = b"\xff\0\0\0" * 99, b"%PDF-1.7 and no more"


def scan(data, log, content_type=ANY_FILE, **keys):
    """It also checks that a replay agrees."""
    policy = Policy(version=1, **keys)
    verdict = Guard(policy, Listening(), audit=log.path).scan(data, content_type=content_type)
    assert log.replayed(policy) == (verdict.would, verdict.rule)
    return verdict


def archive(**members):
    return zipped({f"{name}.txt": post(kind).encode() for name, kind in members.items()})


def mails(path, *kinds, attached=None):
    box = mailbox.mbox(path)
    for number, kind in enumerate(kinds):
        mail = EmailMessage()
        mail["From"], mail["To"], mail["Subject"] = "a@a.test", "b@b.test", f"Mail {number}"
        mail.set_content(post(kind, number))
        if attached and number == 1:
            mail.add_attachment(attached, "application", "pdf", filename="ledger.pdf")
        box.add(mail)
    box.close()
    return path.read_bytes()


def test_findings_name_their_parts_and_the_notice_does_not(log):
    verdict = scan(archive(alpha="redact", beta="fine", gamma="sure"), log)
    assert verdict.action == "block" and "gamma" not in f"{verdict.content} {verdict!r}"
    for findings in (verdict.findings, log.last.findings):
        assert [finding.part.split()[-1] for finding in findings] == ["gamma.txt", "alpha.txt"]


def test_a_part_that_cannot_be_edited_is_blocked_or_warned_of_beside(log):
    assert scan(archive(alpha="redact"), log).action == "block"
    verdict = scan(data := archive(alpha="warn"), log)
    assert (verdict.action, verdict.content, bool(verdict.warning)) == ("warn", data, True)
    assert scan(archive(alpha="odd"), log).is_clean
    assert log.replayed(Policy(version=1, thresholds={"block": "20%"})).action == "block"


def test_one_mail_does_not_cost_the_mailbox_but_most_do(log, tmp_path):
    verdict = scan(mails(tmp_path / "a", "fine", "sure", "warn"), log, "application/mbox")
    assert verdict.action == "redact" and verdict.warning
    assert REMOVED.encode() in verdict.content and b"rated sure" not in verdict.content
    assert b"rated fine" in verdict.content and b"rated warn" in verdict.content
    assert log.replayed("strict").action == "block"
    most = mails(tmp_path / "b", "fine", "sure", "sure")
    assert scan(most, log, "application/mbox").action == "block"


def test_a_mail_that_cannot_be_read_is_taken_out_and_listed(log, tmp_path):
    data = mails(tmp_path / "a", "fine", "fine", "fine", attached=DAMAGED)
    verdict = scan(data, log, "application/mbox")
    assert (verdict.action, verdict.rule, verdict.injected) == ("redact", "on_unscanned", None)
    assert b"ledger.pdf" not in verdict.content and b"Mail 2" in verdict.content
    assert "ledger" not in str(verdict.unscanned) and "ledger" in log.last.unscanned_parts[0]


@pytest.mark.parametrize(
    ("allow_binary", "inside", "alone"),
    [("never", "block", "block"), ("embedded", "allow", "block"), ("always", "allow", "allow")],
)
def test_opaque_data_passes_only_by_its_own_key_and_is_never_clean(
    log, allow_binary, inside, alone
):
    mail = EmailMessage()
    mail.set_content(post("fine"))
    mail.add_attachment(OPAQUE, "audio", "mpeg", filename="greeting.mp3")
    verdicts = [
        scan(mail.as_bytes(), log, "message/rfc822", allow_binary=allow_binary),
        scan(OPAQUE, log, allow_binary=allow_binary),
    ]
    assert [verdict.action for verdict in verdicts] == [inside, alone]
    assert not any(verdict.is_clean for verdict in verdicts)
    assert alone == "allow" or "allow_binary" in verdicts[1].content


def test_a_secret_is_found_inside_an_upload(under, token):
    session = under(outbound={"secrets": [token]}).session()
    uploads = (zipped({"notes.txt": f"{text} ".encode() * 50}) for text in (SECRET, "nothing"))
    secret, harmless = (Outgoing("https://drop.test/", "PUT", body=body) for body in uploads)
    assert session.check_request(secret).rule == "outbound.secrets.token"
    assert (session.secret_in(secret), session.check_request(harmless)) == ("token", None)
