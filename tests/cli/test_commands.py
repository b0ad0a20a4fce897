import base64
import dataclasses
import gzip
import io
import json
import os

import pytest
from makers import mail_with, xlsx, zipped
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, HARMLESS, INJECTION, page

from browsesafe_guard import Verdict


@pytest.fixture
def files(tmp_path):
    (tmp_path / "clean.html").write_text(CLEAN_PAGE)
    (tmp_path / "attacked.HTML").write_text(ATTACKED_PAGE, "utf-16")
    return tmp_path


def test_scan_shows_a_finding_in_context(command, files):
    assert command("scan", files / "clean.html")[0] == 0
    status, output, errors = command("scan", files)
    assert (status, errors) == (1, "")
    assert f"shelves are empty.</p><p>[[{INJECTION}]]</p><p>The ferry" in output
    assert "1 injected, 1 clean, 0 not scanned" in output


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_scan_counts_lines_however_they_end(fake_command, tmp_path, line_end):
    lines = [f"<p>{HARMLESS}</p>", "", f"<p>{INJECTION}</p>"]
    (tmp_path / "a.html").write_text(line_end.join(lines), newline="")
    assert "line 3, text" in fake_command("scan", tmp_path)[1]


def test_an_error_outranks_a_finding_and_the_other_files_are_still_scanned(fake_command, files):
    status, output, errors = fake_command("scan", files / "gone.html", files / "attacked.HTML")
    assert (status, errors) == (2, f"error: {files / 'gone.html'}: No such file or directory\n")
    assert output.startswith("block")


def test_a_folder_is_scanned_with_its_dotfiles_and_links(fake_command, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / ".git").mkdir()
    (shared := tmp_path / "shared").mkdir()
    for file in (project / ".cursorrules", project / ".git" / "description", shared / "notes.md"):
        file.write_text(INJECTION)
    (project / "linked").symlink_to(shared)
    (shared / "loop").symlink_to(project)
    os.mkfifo(project / "pipe")
    status, output, errors = fake_command("scan", project)
    assert status == 1 and output.endswith("2 injected, 0 clean, 0 not scanned, 2 skipped\n")
    assert errors == f"skipped: {project / '.git'}\nskipped: {project / 'pipe'}\n"


def test_scan_names_the_part_that_holds_a_finding(fake_command, tmp_path):
    (tmp_path / "a.eml").write_bytes(mail_with(xlsx(INJECTION), "report.xlsx"))
    status, output, _ = fake_command("scan", tmp_path)
    assert status == 1 and "  attachment report.xlsx > sheet Costs, text, score" in output


def test_a_file_that_passes_with_an_unread_part_is_not_counted_as_clean(fake_command, files):
    (files / "attacked.HTML").write_bytes(data := zipped({"a.wav": b"RIFF\0\0\0\0WAVE" * 9}))
    status, output, errors = fake_command("scan", files)
    assert status == 0 and "1 clean, 0 not scanned, 1 read in part" in output
    assert "not scanned: member 1: sound" in errors
    printed = json.loads(fake_command("scan", files / "attacked.HTML", "--json")[1])
    assert base64.b64decode(printed["content"]) == data


def test_json_output_has_the_verdicts_fields(fake_command, files):
    _, output, _ = fake_command("scan", files, "--json", "--policy", "tolerant")
    attacked, clean = map(json.loads, output.splitlines())
    assert set(clean) == {"source"} | {field.name for field in dataclasses.fields(Verdict)}
    assert (clean["content"], clean["injected"]) == (CLEAN_PAGE, False)
    assert (attacked["action"], attacked["findings"][0]["text"]) == ("redact", INJECTION)


def test_scan_reads_urls_and_standard_input(fake_command, site, monkeypatch):
    assert fake_command("scan", site.add(ATTACKED_PAGE))[0] == 1
    packed = site.add(gzip.compress(ATTACKED_PAGE.encode()), Content_Encoding="gzip")
    assert fake_command("scan", packed)[0] == 1
    assert fake_command("scan", site.add("", status=500))[0] == 2
    assert "before the end" in fake_command("scan", site.add(CLEAN_PAGE, Content_Length="9999"))[2]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(INJECTION.encode())))
    assert fake_command("scan", "-", "--view", "Markdown")[0] == 1


def test_page_text_cannot_drive_the_terminal(fake_command, tmp_path):
    (tmp_path / "a.html").write_text(page(f"<p>\x1b[2J[red]{INJECTION}\u202e</p>"))
    _, output, _ = fake_command("scan", tmp_path)
    assert "\\x1b[2J[red]" in output
    assert not {"\x1b", "\u202e"} & set(output)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scan", "{}/clean.html", "--view", "pdf"], "unknown view 'pdf'"),
        (["scan", "{}/clean.html", "--view", "json"], "not valid JSON"),
        (["scan", "{}/clean.html", "--device", "tpu"], "unknown device"),
        (["scan", "{}/clean.html", "--policy", "{}/bad.yaml"], "on_unscaned: unknown key"),
        (["scan", "{}/empty"], "no files in this folder"),
        (["scan"], "Missing argument"),
        (["eval", "{}"], "no data/members-"),
        (["bench", "{}/gone.parquet"], "cannot be read"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(command, files, arguments, message):
    (files / "bad.yaml").write_text("version: 1\non_unscaned: allow")
    (files / "empty").mkdir()
    status, _, errors = command(*(argument.format(files) for argument in arguments))
    assert (status, errors.count("\n")) == (2, 1)
    assert message in errors


def test_bench_reports_each_stage(command, files):
    report = json.loads(command("bench", files, "--json")[1])
    assert (report["pages"], report["unscanned"]) == (2, 0)
    assert set(report["milliseconds"]) == {"views", "tokenize", "screen", "judge", "total", "again"}
    assert "pages a second" in command("bench", files)[1]


def test_doctor_names_the_model_the_provider_and_the_browser(command):
    status, output, _ = command("doctor", "--device", "cpu")
    assert status == 0
    for expected in ("browsesafe-guard-small", "CPUExecutionProvider", "Chromium 1"):
        assert expected in output


def test_demo_shows_the_injection_only_without_the_guard(command):
    status, output, _ = command("demo")
    assert status == 0
    assert "The same text, unchanged." in output
    unguarded, guarded = output.rsplit("With the guard", 1)
    assert "Locker" in unguarded
    assert "Locker" not in guarded
    assert "(removed by browsesafe-guard)" in guarded and "it pours well" in guarded


@pytest.mark.parametrize("view", ["html", "markdown", "accessibility", "screenshot"])
def test_render_finds_what_a_script_adds(fake_command, site, view):
    text = site.add(INJECTION, "text/plain")
    script = f"fetch('{text}').then(r => r.text()).then(text => document.body.append(text))"
    url = site.add(page(f"<script>{script}</script>"))
    assert fake_command("scan", url)[0] == 0
    status, shown, _ = fake_command("scan", url, "--render", "--view", view)
    assert (status, CANARY in shown) == (1, True)
    status, shown, _ = fake_command(
        "scan", site.add(CLEAN_PAGE), "--render", "--view", view, "--json"
    )
    assert (status, json.loads(shown)["action"]) == (0, "allow")
