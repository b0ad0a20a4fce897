"""Options, output and exit statuses that the commands share."""

import sys
import time
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from rich.console import Console
from rich.progress import Progress

from browsesafe_guard.errors import InputError

FOUND = 1
FAILED = 2

Item = TypeVar("Item")

PolicyOption = Annotated[
    str, typer.Option(help="balanced, strict, tolerant, monitor, or a policy file.")
]
ModelOption = Annotated[
    str | None,
    typer.Option(help="A bundle's folder, hf:org/name@revision or a service's URL."),
]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
AuditOption = Annotated[
    Path | None, typer.Option(help="A file to append a record of each decision to.")
]
ListenOption = Annotated[str, typer.Option(help="HOST:PORT to listen on.")]
ViewOption = Annotated[
    str | None,
    typer.Option(help="html, markdown, accessibility, text, json or screenshot."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_BENCH = ("pyarrow", "matplotlib", "jinja2")
_EXTRAS = {
    "bench": _BENCH,
    "pairs": (*_BENCH, "scrubadub", "PIL"),
    "export": ("torch", "transformers", "onnxscript", "pyarrow"),
    "fleet": ("ray", "starlette"),
    "proxy": ("mitmproxy", "prometheus_client"),
    "serve": ("uvicorn", "starlette", "prometheus_client"),
    "train": ("torch", "transformers", "accelerate", "onnx", "pyarrow", "PIL"),
}


def require_extra(extra: str) -> None:
    if not all(map(find_spec, _EXTRAS[extra])):
        raise InputError(f"this needs the [{extra}] extra: in a checkout, pip install '.[{extra}]'")


def console() -> Console:
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: str) -> str:
    """On one line, with nothing that a terminal would act on or could not encode."""
    shown = "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def print_error(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)


def with_progress(items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
    errors = Console(stderr=True)
    with Progress(
        console=errors,
        transient=True,
        disable=total < 2 or not errors.is_terminal,
        redirect_stdout=sys.stdout.isatty(),  # a pipe must keep getting the results
    ) as progress:
        yield from progress.track(items, total, description=description)


def report_step(message: str) -> None:
    print(time.strftime("%H:%M:%S"), message, flush=True)
