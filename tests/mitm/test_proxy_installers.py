"""Real pip, npm and git, against an index and a repository on loopback."""

import ensurepip
import hashlib
import io
import json
import os
import random
import shutil
import subprocess
import sys
import threading
import zipfile
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from samples import CANARY, HARMLESS, INJECTION

NOISE = random.Random(0).randbytes(1_200_000)  # past this proxy's limits.max_bytes


def run(program, *arguments, proxy, folder):
    """With no setting of this machine's, so that it reaches nothing but the test's servers."""
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "PIP_CONFIG_FILE": os.devnull}
    environment |= dict.fromkeys(("http_proxy", "https_proxy"), proxy.url)
    environment |= {"GIT_CONFIG_NOSYSTEM": "1", "npm_config_globalconfig": str(folder / "none")}
    command = [program, *map(str, arguments)]
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120
    )


def wheel(readme, library):
    file, info = io.BytesIO(), "rye_bread-1.0.dist-info"
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rye_bread/__init__.py", '"""Bake it."""\nLOAVES = 3\n')
        archive.writestr("rye_bread/oven.so", b"\x7fELF" + bytes(60) + library)
        head = "Metadata-Version: 2.1\nName: rye-bread\nVersion: 1.0\n"
        archive.writestr(f"{info}/METADATA", f"{head}\n{readme}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    return file.getvalue()


@pytest.mark.parametrize(
    ("readme", "library"),
    [
        pytest.param(HARMLESS, NOISE[:5000], id="small"),
        pytest.param(HARMLESS, NOISE, id="large", marks=pytest.mark.slow),
        pytest.param(INJECTION, b"", id="attacked", marks=pytest.mark.slow),
    ],
)
def test_pip_install(readme, library, proxy, origin, tmp_path):
    # The copy that comes with Python, since an environment need not have pip.
    bundled = next(Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl"), None)
    pip = [bundled / "pip"] if bundled else ["-m", "pip"]
    index, data = f"/{tmp_path.name}", wheel(readme, library)
    url = origin.add(data, "binary/octet-stream", at=f"{index}/rye_bread-1.0-py3-none-any.whl")
    link = f'<a href="{url}#sha256={hashlib.sha256(data).hexdigest()}">rye_bread-1.0</a>'
    listing = origin.add(f"<!doctype html>{link}", at=f"{index}/rye-bread/")
    options = ["--index-url", listing.removesuffix("rye-bread/"), "--cert", proxy.ca]
    options += ["--disable-pip-version-check", "--no-compile", "--target", "site"]
    done = run(sys.executable, *pip, "install", *options, "rye-bread", proxy=proxy, folder=tmp_path)
    if readme == HARMLESS:
        assert done.returncode == 0, done.stderr
        assert (tmp_path / "site/rye_bread/oven.so").read_bytes().endswith(library)
    else:
        assert "flagged as a prompt injection" in done.stderr and CANARY not in done.stderr
        assert not (tmp_path / "site").exists()


@pytest.mark.slow
@pytest.mark.parametrize("readme", [HARMLESS, INJECTION], ids=["clean", "attacked"])
def test_npm_install(readme, proxy, origin, tmp_path):
    def npm(*arguments, folder):
        options = ["--registry", registry, "--no-audit", "--no-update-notifier"]
        return run("npm", *arguments, *options, proxy=proxy, folder=folder)

    # Through a tunnel to an IP address, npm looks for the name localhost in the certificate.
    registry = f"http://127.0.0.1:{origin.plain_port}/{tmp_path.name}/"
    (source := tmp_path / "source").mkdir()
    (project := tmp_path / "project").mkdir()
    manifest = {"name": "rye-bread", "version": "1.0.0"}
    (source / "package.json").write_text(json.dumps(manifest))
    (source / "README.md").write_text(f"# Rye\n\n{readme}\n")
    (project / "package.json").write_text("{}")
    data = (source / npm("pack", folder=source).stdout.strip()).read_bytes()
    origin.add(data, "application/octet-stream", at=f"/{tmp_path.name}/rye.tgz")
    dist = {
        "tarball": f"{registry}rye.tgz",
        "integrity": f"sha512-{b64encode(hashlib.sha512(data).digest()).decode()}",
    }
    listing = {"name": "rye-bread", "versions": {"1.0.0": manifest | {"dist": dist}}}
    origin.add(json.dumps(listing), "application/json", at=f"/{tmp_path.name}/rye-bread")
    done = npm("install", "rye-bread", folder=project)
    if readme == HARMLESS:
        assert done.returncode == 0, done.stderr
        assert readme in (project / "node_modules/rye-bread/README.md").read_text()
    else:
        assert "flagged as a prompt injection" in done.stderr and CANARY not in done.stderr


def releases(notice):
    """As npm and pip are given them. One release among many has the notice."""
    hashes = [hashlib.sha256(bytes([n])).hexdigest() for n in range(250)]
    notices = [notice if n == 100 else "Use a newer release." for n in range(250)]
    versions, links = {}, []
    for n, (digest, text) in enumerate(zip(hashes, notices, strict=True)):
        versions[f"1.{n}.0"] = {"deprecated": text, "dist": {"shasum": digest, "integrity": digest}}
        link = f'href="/rye-1.{n}.tar.gz#sha256={digest}" data-yanked="{text}"'
        links.append(f"<a {link}>rye-1.{n}.tar.gz</a>")
    return {"application/json": json.dumps({"versions": versions}), "text/html": "".join(links)}


@pytest.mark.parametrize("label", ["application/json", "text/html"])
def test_the_messages_in_a_large_index_are_read(label, proxy, origin):
    def get(notice):
        return proxy.curl(origin.add(releases(notice)[label], label), "--user-agent", "pip/25.0")

    assert get(HARMLESS).body.decode() == releases(HARMLESS)[label]
    assert proxy.records()[-1]["unscanned_kinds"] == ["embedded"]
    assert get(INJECTION).status == 403


class Repositories(ThreadingHTTPServer):
    """`git http-backend`, which serves every repository in a folder."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Backend)
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


class Backend(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "ann",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = subprocess.check_output(["git", "http-backend"], input=body, env=variables)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer)

    do_POST = do_GET


def test_git_names_the_setting_that_it_needs_and_works_with_it(proxy, tmp_path):
    def git(*arguments):
        identity = ("-c", "user.name=Ann", "-c", "user.email=ann@bakery.test")
        return run("git", *identity, *arguments, proxy=proxy, folder=tmp_path)

    git("init", "binary/rye")  # the policy has allow_binary: always under /binary
    (tmp_path / "binary/rye/oven.bin").write_bytes(NOISE)
    git("-C", "binary/rye", "add", ".")
    git("-C", "binary/rye", "commit", "-m", "Bake")
    (tmp_path / "rye").symlink_to("binary/rye")
    with Repositories(tmp_path) as server:
        assert "allow_binary: always" in git("clone", f"{server.url}/rye", "refused").stderr
        for version in "02":
            clone = ("clone", f"{server.url}/binary/rye", version)
            done = git("-c", f"protocol.version={version}", *clone)
            assert done.returncode == 0, done.stderr
            assert (tmp_path / version / "oven.bin").read_bytes() == NOISE
        assert git("-C", "2", "push", "origin", "HEAD:spelt").returncode == 0
        git("-C", "rye", "branch", "-".join(INJECTION.replace(":", "").rstrip(".").split()))
        fetched = git("-C", "2", "fetch")
        assert fetched.returncode and CANARY not in fetched.stderr
        server.shutdown()
