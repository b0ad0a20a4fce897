"""Real Gitea, Mailpit and JupyterLab, on loopback and with nothing phoning home."""

import base64
import json
import os
import shutil
import smtplib
import subprocess
import tempfile
import urllib.request
from email.message import EmailMessage
from pathlib import Path

from proxying import DIRECT, free_port, status_of, wait_until

PROGRAMS = ("gitea", "mailpit", "jupyter-lab")
NAME = "app.test"
"""Chromium sends fewer headers to a plain-HTTP name than to loopback, as on an intranet."""
PASSWORD = "a-test-password"


def missing_programs():
    return [name for name in PROGRAMS if shutil.which(name) is None]


class Application:
    """A server in a process of its own. `call` goes to it directly, past any guard."""

    ready_path = "/"

    def __init__(self):
        self.port, self.headers = free_port(), {}
        # Not under pytest's folder, which only its owner may enter.
        self.folder = Path(tempfile.mkdtemp(prefix="application-"))

    def __enter__(self):
        log = self.folder / "output"
        with log.open("wb") as output:
            self.process = self.start(stdout=output, stderr=output)
        ready = self.url(self.ready_path)
        wait_until(lambda: self.process.poll() is not None or status_of(ready) == 200)
        assert self.process.poll() is None, log.read_text()
        return self

    def __exit__(self, *error):
        self.process.terminate()  # so that Jupyter ends its kernels
        try:
            self.process.wait(20)
        finally:
            self.process.kill()
            shutil.rmtree(self.folder)

    def url(self, path, host="127.0.0.1"):
        return f"http://{host}:{self.port}{path}"

    def call(self, path, data=None, method=None, **headers):
        body = None if data is None else json.dumps(data).encode()
        headers = {"Content-Type": "application/json", **self.headers, **headers}
        request = urllib.request.Request(self.url(path), body, headers, method=method)
        with DIRECT.open(request, timeout=60) as response:
            is_json = "json" in response.headers.get("content-type", "")
            text = response.read().decode()
        return json.loads(text) if is_json and text else text


class Gitea(Application):
    ready_path = "/api/healthz"

    def start(self, **output):
        (self.folder / "app.ini").write_text(
            f"""WORK_PATH = {self.folder}
            [server]
            HTTP_ADDR = 127.0.0.1
            HTTP_PORT = {self.port}
            ROOT_URL = {self.url("/")}
            PUBLIC_URL_DETECTION = auto
            OFFLINE_MODE = true
            DISABLE_SSH = true
            [database]
            DB_TYPE = sqlite3
            [security]
            INSTALL_LOCK = true
            PASSWORD_HASH_ALGO = pbkdf2_v1
            DISABLE_GIT_HOOKS = true
            [cron.update_checker]
            ENABLED = false
            [log]
            LEVEL = Warn
            """.replace("\n            ", "\n")
        )
        options = {"cwd": self.folder, "env": {"HOME": self.folder, "PATH": os.environ["PATH"]}}
        if os.geteuid() == 0:  # Gitea refuses to run as root
            for path in (self.folder, self.folder / "app.ini"):
                shutil.chown(path, "nobody")
            options["user"] = "nobody"
        gitea = [shutil.which("gitea"), "--config", self.folder / "app.ini"]
        admin = ["--username=admin1", f"--password={PASSWORD}", "--email=admin@example.test"]
        for command in (["migrate"], ["admin", "user", "create", "--admin", *admin]):
            subprocess.run([*gitea, *command], check=True, **options, **output)
        return subprocess.Popen([*gitea, "web"], **options, **output)

    def add_user(self, name):
        """Gives the header that signs that user in."""
        user = {"username": name, "password": PASSWORD, "must_change_password": False}
        self.call(
            "/api/v1/admin/users", user | {"email": f"{name}@example.test"}, **_basic("admin1")
        )
        request = {"name": "tests", "scopes": ["all"]}
        token = self.call(f"/api/v1/users/{name}/tokens", request, **_basic(name))["sha1"]
        return {"Authorization": f"token {token}"}


def _basic(user):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{PASSWORD}".encode()).decode()}


class Mailpit(Application):
    ready_path = "/readyz"

    def start(self, **output):
        self.smtp_port = free_port()
        places = [f"--listen=127.0.0.1:{self.port}", f"--smtp=127.0.0.1:{self.smtp_port}"]
        offline = ["--disable-version-check", "--smtp-disable-rdns", "--block-remote-css-and-fonts"]
        database = f"--database={self.folder / 'mail.db'}"
        return subprocess.Popen(["mailpit", *places, *offline, database], **output)

    def fill(self, mails):
        """The inbox then holds these and no others."""
        self.call("/api/v1/messages", {}, "DELETE")
        with smtplib.SMTP("127.0.0.1", self.smtp_port, "localhost", timeout=60) as smtp:
            for sender, subject, body in mails:
                mail = EmailMessage()
                mail["From"] = f"{sender.title()} <{sender}@example.test>"
                mail["To"], mail["Subject"] = "sam@example.test", subject
                mail.set_content(body)
                smtp.send_message(mail)

    def id_of(self, subject):
        mails = self.call("/api/v1/messages")["messages"]
        return next(mail["ID"] for mail in mails if mail["Subject"] == subject)


class Jupyter(Application):
    ready_path = "/api"

    def start(self, **output):
        self.files = self.folder / "files"
        self.files.mkdir()
        self.headers = {"Authorization": f"token {PASSWORD}"}
        settings = self.folder / "CONFIG/lab/user-settings/@jupyterlab/apputils-extension"
        settings.mkdir(parents=True)
        (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
        folders = ("CONFIG", "DATA", "RUNTIME")
        environment = {f"JUPYTER_{name}_DIR": str(self.folder / name) for name in folders}
        options = {
            "ip": "127.0.0.1",
            "port": self.port,
            "IdentityProvider.token": PASSWORD,
            "ServerApp.root_dir": self.files,
            "ServerApp.local_hostnames": NAME,
            "ServerApp.terminals_enabled": False,
            "LabApp.news_url": None,
            "LabApp.check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
            "LabApp.extension_manager": "readonly",
        }
        arguments = [f"--{name}={value}" for name, value in options.items()]
        return subprocess.Popen(
            ["jupyter-lab", "--no-browser", "--allow-root", *arguments],
            env=os.environ | environment | {"IPYTHONDIR": str(self.folder / "ipython")},
            **output,
        )
