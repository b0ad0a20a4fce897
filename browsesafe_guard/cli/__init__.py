"""The `browsesafe-guard` command: one module a subcommand."""

import sys
import traceback
from importlib.metadata import version
from typing import Annotated

import typer

from browsesafe_guard.cli import (
    adapt,
    bench,
    demo,
    doctor,
    evaluate,
    explain,
    export,
    opinions,
    pairs,
    policy,
    predict,
    proxy,
    review,
    scan,
    serve,
    train,
)
from browsesafe_guard.cli.common import FAILED, print_error
from browsesafe_guard.errors import InputError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command()(scan.scan)
app.command()(proxy.proxy)
app.command()(serve.serve)
app.command()(explain.explain)
app.command()(review.review)
app.command()(opinions.opinions)
app.add_typer(policy.app, name="policy")
app.command()(demo.demo)
app.command()(doctor.doctor)
app.command("eval")(evaluate.evaluate)
app.command()(predict.predict)
app.add_typer(pairs.app, name="pairs")
app.add_typer(adapt.app, name="adapt")
app.command()(bench.bench)
app.command()(train.train)
app.command()(export.export)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Find prompt injection in what a browser agent reads."""
    if show_version:
        print(version("browsesafe-guard"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def main(arguments: list[str] | None = None) -> None:
    try:
        status = app(arguments, "browsesafe-guard", standalone_mode=False)
    except typer.TyperException as error:
        print_error(error.format_message())
        status = FAILED
    except (InputError, OSError) as error:
        print_error(str(error))
        status = FAILED
    except Exception:  # Python's own status for a crash is 1, which means "injection found"
        traceback.print_exc()
        status = FAILED
    sys.exit(status or 0)
