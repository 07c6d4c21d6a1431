"""Results go to standard output, and progress to standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from avforge.models.costs import Cost


def show_json(result: object) -> None:
    from pydantic_core import to_json

    print(to_json(result, indent=2).decode())


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers are set right. Nothing is cut to fit, so the table can be searched and piped."""
    rows = list(rows)
    numeric = [all(isinstance(row[i], int | float) for row in rows) for i in range(len(header))]
    lines = [header, *([f"{c:,}" if isinstance(c, int) else str(c) for c in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, numeric, strict=True)
        print("  ".join(c.rjust(w) if right else c.ljust(w) for c, w, right in cells).rstrip())


def show_outcome(
    counts: Mapping[str, Mapping[Any, int]],
    rejected: Mapping[str, Mapping[str, int]],
    skipped: Mapping[str, str],
) -> None:
    splits = "train", "validation", "test"
    rows = [(name, *(row.get(split, 0) for split in splits)) for name, row in counts.items()]
    show_table(("category", *splits), rows)
    if rejected or skipped:
        print()
    for name, reasons in rejected.items():
        print(f"Rejected in {name}: {', '.join(f'{n:,} {why}' for why, n in reasons.items())}")
    for name, why in skipped.items():
        print(f"Skipped {name}: {why}")


def show_costs(spent: Mapping[str, "Cost"]) -> None:
    if spent:
        print()
        show_table(
            ("stage", "calls", "prompt tokens", "reply tokens", "s a call"),
            (
                (
                    stage,
                    c.calls,
                    c.prompt_tokens,
                    c.completion_tokens,
                    round(c.seconds / c.calls, 2),
                )
                for stage, c in spent.items()
            ),
        )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    """A model's words may hold escape codes, which a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """On a terminal, bars and a clock, which also runs through work that has no bar.

    In a log, a line at the start and at each quarter.
    """
    if not sys.stderr.isatty():
        quarters: dict[str, int] = {}

        def log(name: str, done: int, total: int) -> None:
            quarter = 4 * done // total if total >= 100 else 0
            if not done or quarter != quarters.get(name):
                print(f"{name}: {done:,} of {total:,}" if done else name, file=sys.stderr)
            quarters[name] = quarter

        yield log
        return

    from rich import progress
    from rich.console import Console, Group
    from rich.live import Live

    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    console = Console(stderr=True)
    bars = progress.Progress(*columns, console=console)
    clock = progress.Progress(
        progress.SpinnerColumn(), progress.TimeElapsedColumn(), console=console
    )
    clock.add_task("", total=None)
    with Live(Group(bars, clock), console=console, transient=True, refresh_per_second=5):
        tasks: dict[str, progress.TaskID] = {}

        def draw(name: str, done: int, total: int) -> None:
            if not done or name not in tasks:
                tasks[name] = bars.add_task(name, total=total)
            bars.update(tasks[name], completed=done, total=total)

        yield draw
