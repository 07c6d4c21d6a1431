"""The `avforge` command. Each command imports what it needs, so that `--help` is quick."""

import gc
import signal
import sys
from typing import Annotated

import typer

from avforge import __version__
from avforge.cli import (
    auditing,
    building,
    cache,
    cluster,
    evaluation,
    formats,
    inputs,
    models,
    recordings,
    releases,
    reviewing,
    training,
)
from avforge.core.errors import AvforgeError, InputError, explaining_io

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    building.demo,
    inputs.init,
    inputs.sources,
    building.plan,
    inputs.fetch,
    building.build,
    recordings.segment,
    releases.verify,
    auditing.audit,
    reviewing.review,
    reviewing.explain,
    reviewing.diff,
    evaluation.evaluate,
    evaluation.perturb,
    formats.export,
    formats.materialize,
    evaluation.score,
    evaluation.report,
    training.match,
    training.train,
    training.retention,
    building.ui,
    cluster.deploy,
    cache.gc,
):
    # Left to itself, click cuts a summary short at the edge of the terminal.
    app.command(short_help=command.__doc__)(command)
app.command("import")(formats.import_)
app.add_typer(models.app, name="models")
app.add_typer(cluster.app, name="cluster")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"avforge {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Build benchmarks of temporal reasoning over video and audio.

    Try `avforge demo` first. With your own data: init, plan, build, review, and then evaluate.
    """


def main() -> None:
    # By default it ends the process on the spot, with its servers and its ffmpeg still running.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with explaining_io():
            app(prog_name="avforge")
    except AvforgeError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        # Python would search all that a large build held when it was stopped, for half a minute.
        gc.freeze()
