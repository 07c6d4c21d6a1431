"""Commands for model servers."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from avforge.cli.arguments import AsJson
from avforge.cli.output import progress_bars, show_json, show_table
from avforge.core.errors import InputError

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Check or start a model server."
)

_Manifest = Annotated[Path | None, typer.Argument(metavar="[MANIFEST]", show_default=False)]


@app.command()
def check(
    manifest: _Manifest = None,
    role: Annotated[str | None, typer.Option(help="Only this one. With --url, omni.")] = None,
    url: Annotated[str | None, typer.Option(help="A server that no manifest names.")] = None,
    model: Annotated[str | None, typer.Option(help="The model at --url.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find out whether each endpoint sees, hears and tells time."""
    from avforge.tasks.asking import endpoints

    with progress_bars():
        if manifest and not (url or model):
            findings = endpoints.check_manifest(manifest, role)
        elif url and model and not manifest:
            findings = endpoints.check_address(role or "omni", url=url, model=model)
        else:
            raise InputError("give either a MANIFEST, or both --url and --model")
    if as_json:
        show_json(findings)
    else:
        rows = [(f.role, f.url, f.test, "yes" if f.passed else "NO", f.detail) for f in findings]
        show_table(("role", "url", "test", "passed", "detail"), rows)
    if not all(finding.passed for finding in findings):
        raise typer.Exit(1)


@app.command()
def serve(
    role: Annotated[str, typer.Argument(metavar="ROLE")],
    manifest: _Manifest = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="By default that of the role's url, or 8000."),
    ] = None,
) -> None:
    """Run vLLM for a role until Ctrl-C. With no manifest, omni and text are AVTrace's models."""
    from avforge.tasks.asking.endpoints import serve_role

    print(f"Starting vLLM for {role}. Loading a model can take minutes.", file=sys.stderr)
    try:
        with serve_role(role, manifest, port) as server:
            print(f"{role} is at {server.url} (log: {server.log}; Ctrl-C stops it)", flush=True)
            server.process.wait()
            raise server.failure()
    except KeyboardInterrupt:
        return
