"""The flows that run a model on a release."""

from collections.abc import Sequence
from pathlib import Path

from prefect import flow, get_run_logger

from avforge.core.item import Split
from avforge.flows.scheduler import scheduled
from avforge.tasks.evaluation.conditions import Condition, conditions_named
from avforge.tasks.evaluation.running import Evaluated, evaluate, prepare
from avforge.tasks.evaluation.setup import Options


@flow(name="evaluate model", flow_run_name="evaluate on {split}", persist_result=False)
def evaluate_model(release: Path, options: Options, split: Split = "test") -> Evaluated:
    """Put one split of a release to a model, and score it. A rerun repeats no finished call."""
    return _run(release, split, options, ())


@flow(name="perturb inputs", flow_run_name="perturb on validation", persist_result=False)
def perturb_inputs(release: Path, options: Options, conditions: tuple[str, ...] = ()) -> Evaluated:
    """Take evidence away from a model, on the validation split, and measure what changes."""
    return _run(release, "validation", options, conditions_named(conditions))


def _run(
    release: Path, split: Split, options: Options, conditions: Sequence[Condition]
) -> Evaluated:
    exam, setup = prepare(release, split, options)
    with scheduled(setup.project) as scheduler:
        done = evaluate(exam, setup, scheduler, conditions)
    scheduler.report(
        "scores",
        [
            {"category": name, "metric": metric, "score": e.value, "low": e.low, "high": e.high}
            for name, summary in done.scores.summaries.items()
            for metric, e in summary.metrics.items()
        ],
    )
    get_run_logger().info("The results are in %s", done.folder)
    return done
