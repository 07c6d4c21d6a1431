"""Every command, and the Python API, on a small input and on one ten times as large.

    python -m benchmarks.growth [--seed N] [--cpu] [--part tables|media|alone ...]
    python -m benchmarks.growth --demo

A command's time includes its start-up, and for a flow that of Prefect's server. A call's time has
neither, so its ratio shows how the work grows.
`--demo` times the demo, and the commands on its release.
"""

import argparse
import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from avforge import api
from avforge.cli.output import show_table
from benchmarks import growth_inputs as inputs
from benchmarks.commands import timed
from tests.benches import AVFORGE
from tests.modelserver import ModelServer

SCALES = 1, 10
NOT_TIMED = {
    "needs a GPU": "train, retention, models serve",
    "needs the internet": "cluster prepare",
    "needs a cluster": "cluster join, cluster check",
}


class Stopwatch:
    """Keeps each row's seconds, in the order in which they were taken."""

    def __init__(self, cpu):
        self.cpu, self.rows = cpu, defaultdict(list)

    def command(self, title, *arguments):
        done = timed(*arguments)
        self._note(title, done.wall_s, done.cpu_s)
        return done.output

    def first_line(self, title, *arguments, serves=True):
        """For a server, which prints its address once it is ready, and what has no `--json`."""
        start = time.perf_counter()
        with subprocess.Popen([*AVFORGE, *map(str, arguments)], stdout=subprocess.PIPE) as process:
            said, wall_s = process.stdout.readline(), time.perf_counter() - start
            if serves:
                os.kill(process.pid, signal.SIGTERM)
            _, _, usage = os.wait4(process.pid, 0)
        if not said:
            sys.exit(f"{title} printed nothing")
        self._note(title, wall_s, usage.ru_utime + usage.ru_stime)

    def call(self, function, *arguments, **options):
        start, spent = time.perf_counter(), _cpu_s()
        function(*arguments, **options)
        self._note(f"api.{function.__name__}", time.perf_counter() - start, _cpu_s() - spent)

    def _note(self, title, wall_s, cpu_s):
        self.rows[title].append(cpu_s if self.cpu else wall_s)
        print(f"{title}: {self.rows[title][-1]:.2f} s", file=sys.stderr, flush=True)

    def show(self, heading, sizes):
        def cells(times):
            ratio = [round(times[1] / times[0], 1)] if times[1:] else []
            return *(f"{each:.2f}" for each in times), *ratio

        header = heading, *sizes, *["ratio"] * (len(sizes) - 1)
        show_table(header, [(title, *cells(times)) for title, times in self.rows.items()])
        print(flush=True)


def _cpu_s():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def read_tables(watch, study, item):
    """The commands that run no flow and decode nothing."""
    run, folder, manifest, latest = watch.command, study.folder, study.manifest, study.latest
    run("init", "init", folder, "--out", folder / "found.yaml")
    run("sources", "sources", manifest)
    run("plan", "plan", manifest)
    run("audit", "audit", latest)
    watch.first_line("review, until it serves", "review", latest, "--port", 0)
    run("review --summary", "review", latest, "--summary")
    run("explain", "explain", latest, item)
    run("diff", "diff", study.first, latest)
    for form in ("jsonl", "lmms-eval", "release"):
        run(f"export {form}", "export", latest, "--format", form, "--out", folder / form)
    run("score", "score", latest, study.predictions)
    run("report", "report", latest, study.predictions, "--out", folder / "report.html")
    run("gc", "gc", manifest)


def decode_media(watch, study):
    """The commands that run no flow, and read or write every clip."""
    run, folder, latest = watch.command, study.folder, study.latest
    run("verify", "verify", latest)
    run("verify --deep", "verify", latest, "--deep")
    for form in ("sft", "media-free"):
        run(f"export {form}", "export", latest, "--format", form, "--out", folder / form)
    copies = "--media", folder / "videos", "--out", folder / "again"
    run("materialize", "materialize", folder / "media-free", *copies)


def tables(watch, folder, scale, seed):
    study = inputs.tabled(folder, scale, seed)
    item, latest = study.answer(), study.latest
    built = watch.command("build, nothing changed", "build", study.manifest)
    read_tables(watch, study, item)
    published = inputs.published_questions(folder / "published.jsonl", scale, seed)
    watch.command("import", "import", published, "--out", folder / "imported")
    watch.call(api.plan, study.manifest)
    watch.call(api.questions, latest)
    watch.call(api.score, latest, study.predictions)
    watch.call(api.audit, latest)
    watch.call(api.diff, study.first, latest)
    watch.call(api.explain, latest, item)
    watch.call(api.export, latest, "jsonl", folder / "called")
    return _items(built)


def media(watch, folder, scale, seed):
    study, run = inputs.filmed(folder, scale, seed), watch.command
    built = run("build", "build", study.manifest)
    decode_media(watch, study)
    watch.call(api.verify, study.latest)
    with _scripted_model(folder) as models:
        run("evaluate", "evaluate", study.latest, "--manifest", models)
        run("perturb", "perturb", study.latest, "--manifest", models, "--limit", scale)
        run("match", "match", folder / "sft", "--manifest", models)
    with _hosting(folder / "videos") as url:
        run("fetch, from loopback", "fetch", inputs.linked(study, url))
    minutes = "/".join(str(inputs.RECORDING_S * each // 60) for each in SCALES)
    run(f"segment, {minutes} min", "segment", inputs.recording(folder / "talk.wav", scale, seed))
    return _items(built)


def alone(watch, folder, seed):
    """The commands whose work has no size."""
    manifest = inputs.filmed(folder, 1, seed).manifest
    watch.first_line("--help", "--help", serves=False)
    with _scripted_model(folder, check=True) as models:
        watch.command("models check", "models", "check", models)
    watch.first_line("ui, until it serves", "ui", "--port", 0)
    watch.first_line("deploy, until it serves", "deploy", manifest, "--port", 0)
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"cluster": {"nodes": 2}}))
    watch.first_line("cluster job", "cluster", "job", "slurm", manifest, serves=False)


def demo(watch, folder):
    watch.command("demo", "demo", folder)
    study = inputs.Study(folder / "demo.yaml")
    read_tables(watch, study, study.answer())
    decode_media(watch, study)


def _items(built):
    return f"{sum(sum(each.values()) for each in built['counts'].values()):,} items"


@contextmanager
def _scripted_model(folder, check=False):
    """It answers at once, so what is timed is our own side. Yields its manifest."""
    handlers = {"": lambda _: "yes", "train/correct": lambda _: {"response": "no"}}
    with ModelServer(handlers) as server:
        roles = {role: server.entry(check=check) for role in ("omni", "text")}
        (file := folder / "models.yaml").write_text(json.dumps({"models": roles}))
        yield file


@contextmanager
def _hosting(folder):
    class Files(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=folder)) as server:
        # yt-dlp hangs up once it has seen what kind of file it is.
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu", action="store_true", help="CPU seconds, for a busy machine")
    parser.add_argument("--part", nargs="+", choices=["tables", "media", "alone"])
    parser.add_argument("--demo", action="store_true")
    arguments = parser.parse_args()
    parts = arguments.part or ["alone", "tables", "media"]
    with TemporaryDirectory() as scratch:
        os.environ["PREFECT_HOME"] = f"{scratch}/prefect"
        if arguments.demo:
            demo(watch := Stopwatch(arguments.cpu), Path(scratch, "demo"))
            watch.show("on the demo", ["seconds"])
            return
        # Prefect's first start makes its database, which no command's time should hold.
        Stopwatch(arguments.cpu).first_line("(setting Prefect up)", "ui", "--port", 0)
        for part in parts:
            watch = Stopwatch(arguments.cpu)
            if part == "alone":
                alone(watch, Path(scratch, part), arguments.seed)
                sizes = ["seconds"]
            else:
                work = {"tables": tables, "media": media}[part]
                sizes = [
                    work(watch, Path(scratch, f"{part}{n}"), n, arguments.seed) for n in SCALES
                ]
            watch.show(part, sizes)
    for why, commands in NOT_TIMED.items():
        print(f"Not timed, since it {why}: {commands}")


if __name__ == "__main__":
    main()
