"""Times cold rendering, with its checks, beside one ffmpeg for each clip.

    python benchmarks/rendering.py DATA FOLDER [--workload epic] [--seed 1] [--ssim]

docs/rendering.md has the method. DATA holds `upstream/` and `media/video/`. The videos are made
once, in FOLDER. smartcut is timed too if it is on PATH.
"""

import argparse
import json
import re
import resource
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, astuple, dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from rendering_workloads import WORKLOADS, Studio, ffmpeg

from avforge.core.clock import SAMPLE_RATE
from avforge.core.hashing import digest
from avforge.core.measurements import ClipFacts
from avforge.core.release import Release
from avforge.core.timeline import Timeline
from avforge.gates import check_clips
from avforge.renderers.muxing import AAC_OPTIONS
from avforge.tasks.clips.rendering import clip_path, render_clips
from avforge.tasks.pipeline.building import build
from avforge.tasks.pipeline.intake import Intake, measured, media_file, take_in
from avforge.tasks.pipeline.sources import convert_all
from avforge.tasks.project import Project, load_project
from avforge.tasks.release.tables import read_items
from avforge.tasks.scheduling import Threads, usable_cores

Bundle = tuple[Timeline, ...]
METHODS = "ours", "baseline"
SSIM_CLIPS = 3


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    megabytes: float
    files: list[str]


@dataclass(frozen=True)
class Bench:
    project: Project
    intake: Intake

    def ours(self, bundles: Sequence[Bundle], folder: Path) -> list[Path]:
        project = replace(
            self.project, manifest=self.project.manifest.model_copy(update={"workspace": folder})
        )
        with project.workspace.claimed():
            clips = render_clips(bundles, project, self.intake, Threads())
        for bundle in bundles:
            facts = {clip: each for clip in bundle if isinstance(each := clips[clip], ClipFacts)}
            if len(facts) < len(set(bundle)) or any(each.splice_failure for each in facts.values()):
                raise RuntimeError([clips[clip] for clip in bundle])
            check_clips(facts)
        cache, profile = project.workspace.cache, project.manifest.render
        return [clip_path(cache, clip, profile) for clip in clips_of(bundles)]

    def baseline(self, bundles: Sequence[Bundle], folder: Path) -> list[Path]:
        profile = self.project.manifest.render

        def render(clip: Timeline) -> Path:
            inputs, graph = self._graph(clip, sound=True)
            ffmpeg(
                *(*inputs, "-filter_complex", graph, "-map", "[picture]", "-map", "[sound]"),
                *("-r", clip.rate, "-preset", profile.preset, "-crf", profile.crf),
                *("-b:a", f"{profile.audio_kbps}k"),
                *(word for name, value in AAC_OPTIONS.items() for word in (f"-{name}", value)),
                out := folder / f"{digest(clip)}.mp4",
            )
            return out

        return on_all_cores(render, clips_of(bundles))

    def smartcut(self, bundles: Sequence[Bundle], folder: Path) -> list[Path]:
        def cut(clip: Timeline) -> Path:
            span, out = clip.picture[0].span(clip.rate), folder / f"{digest(clip)}.mp4"
            command = ["smartcut", self._path(clip.lead.id), out, "-k", f"{span.start},{span.end}"]
            subprocess.run(command, check=True, capture_output=True)
            return out

        return on_all_cores(cut, clips_of(bundles))

    def ssim(self, clip: Timeline, files: Sequence[Path]) -> list[float]:
        """Of each file, to the source's frames as they are before they are encoded."""
        inputs, graph = self._graph(clip, sound=False)
        first, numbered = inputs.count("-i"), f"settb={1 / clip.rate},setpts=N"
        graph += f";[picture]{numbered},split={len(files)}"
        graph += "".join(f"[source{n}]" for n in range(len(files)))
        for n, file in enumerate(files):
            inputs += "-i", file
            graph += f";[{first + n}:v]{numbered}[clip{n}];[clip{n}][source{n}]ssim@n{n}"
        log = ffmpeg(*inputs, "-filter_complex", graph, "-an", "-f", "null", "-")
        return [float(each) for _, each in sorted(re.findall(r"n(\d) @.* All:([\d.]+)", log))]

    def _graph(self, clip: Timeline, *, sound: bool) -> tuple[list[object], str]:
        lead = self.intake.videos[clip.lead.id].footage.streams.picture
        size = "{}:{}".format(*self.project.manifest.render.size_for(lead.width, lead.height))
        inputs: list[object] = ["-copyts"]
        chains = []
        for n, piece in enumerate(clip.picture):
            span = piece.span(clip.rate)
            inputs += "-ss", max(0, span.start - 0.05), "-t", span.length + 0.2
            inputs += "-i", self._path(piece.source.id)
            chains.append(
                f"[{n}:v]fps={clip.rate},trim=start_pts={piece.start}:end_pts={piece.end},"
                f"setpts=PTS-STARTPTS,scale={size}:force_original_aspect_ratio=increase,"
                f"crop={size},setsar=1[v{n}]"
            )
        count = len(clip.picture)
        chains.append(f"{''.join(f'[v{n}]' for n in range(count))}concat={count}[picture]")
        if sound:
            heard = list(clip.placements("sound"))
            for n, (source, span, _) in enumerate(heard):
                inputs += "-ss", span.start, "-t", span.length, "-i", self._path(source.id)
                chains.append(f"[{count + n}:a]aresample={SAMPLE_RATE},asetpts=N/SR/TB[a{n}]")
            joined = "".join(f"[a{n}]" for n in range(len(heard)))
            chains.append(f"{joined}concat={len(heard)}:v=0:a=1[sound]")
        return inputs, ";".join(chains)

    def _path(self, source_id: str) -> Path:
        return media_file(self.intake.videos[source_id]).path


def clips_of(bundles: Iterable[Bundle]) -> list[Timeline]:
    return list(dict.fromkeys(clip for bundle in bundles for clip in bundle))


def on_all_cores(work: Callable[[Timeline], Path], clips: Sequence[Timeline]) -> list[Path]:
    with ThreadPoolExecutor(usable_cores()) as pool:
        return list(pool.map(work, clips))


def timed(work: Callable[[], list[Path]]) -> Cost:
    def cpu_s() -> float:
        both = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in both)

    wall, cpu = time.perf_counter(), cpu_s()
    files = work()
    wall, cpu = time.perf_counter() - wall, cpu_s() - cpu
    return Cost(wall, cpu, sum(file.stat().st_size for file in files) / 1e6, [*map(str, files)])


def prepared(manifest: Path) -> tuple[Bench, dict[str, list[Bundle]]]:
    """The clips of a real build, by category."""
    project = load_project(manifest)
    with project.workspace.claimed():
        folder = build(project, Threads()).release
    release, categories = Release.open(folder), {}
    for name in release.counts:
        bundles: dict[str, Bundle] = {}
        for item in read_items(folder, release, name):
            bundles[item.bundle_id] = *bundles.get(item.bundle_id, ()), *item.draft.clips.values()
        categories[name] = list(bundles.values())
    return Bench(project, take_in(project, convert_all(project), measured, Threads())), categories


def paths_of(bundles: Sequence[Bundle], files: Sequence[str]) -> dict[Timeline, Path]:
    return dict(zip(clips_of(bundles), map(Path, files), strict=True))


@dataclass(frozen=True)
class Run:
    """Each result is kept as it comes, so a run that was stopped goes on where it was."""

    bench: Bench
    folder: Path

    def kept(self, name: str, measure: Callable[[], object]) -> Any:
        if not (file := self.folder / f"{name}.json").exists():
            file.write_text(json.dumps(measure()))
        return json.loads(file.read_text())

    def cost(self, method: str, name: str, bundles: Sequence[Bundle]) -> Cost:
        def measure() -> object:
            shutil.rmtree(out := self.folder / f"{name}-{method}", ignore_errors=True)
            out.mkdir()
            return asdict(timed(partial(getattr(self.bench, method), bundles, out)))

        return Cost(**self.kept(f"{name}-{method}", measure))

    def ssim(self, name: str, bundles: Sequence[Bundle]) -> list[float]:
        """Of the shortest clips, of which the least is copied."""
        both = [paths_of(bundles, self.cost(each, name, bundles).files) for each in METHODS]
        scores = [
            self.kept(digest(clip), partial(self.bench.ssim, clip, [files[clip] for files in both]))
            for clip in sorted(clips_of(bundles), key=lambda clip: clip.frames)[:SSIM_CLIPS]
        ]
        return [fmean(column) for column in zip(*scores, strict=True)]


def show(name: str, bundles: Sequence[Bundle], ours: Cost, theirs: Cost) -> None:
    clips = clips_of(bundles)
    print(
        f"{name:12}{len(clips):3} clips,{sum(clip.duration for clip in clips):5.0f} s of video:"
        f"{ours.wall_s:6.1f} s against{theirs.wall_s:6.1f},"
        f"{theirs.wall_s / ours.wall_s:5.1f}x (CPU{theirs.cpu_s / ours.cpu_s:5.1f}x),"
        f"{ours.megabytes:5.0f} MB against{theirs.megabytes:5.0f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workload", choices=WORKLOADS, default="web")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ssim", action="store_true", help="compare picture quality too")
    parser.add_argument("--resume", action="store_true", help="keep what the last run timed")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    studio = Studio(options.data.resolve(), options.folder.resolve())
    bench, categories = prepared(manifest := WORKLOADS[options.workload](studio, options.seed))
    run = Run(bench, manifest.with_name("timed"))
    if not options.resume:
        shutil.rmtree(run.folder, ignore_errors=True)
    run.folder.mkdir(exist_ok=True)

    parts = []
    for name, bundles in categories.items():
        parts.append(run.cost("baseline", name, bundles))
        show(name, bundles, run.cost("ours", name, bundles), parts[-1])
    # Our categories share work. The baseline's do not, so its costs add up.
    total = Cost(*map(sum, zip(*(astuple(part)[:3] for part in parts), strict=True)), files=[])
    everything = [bundle for bundles in categories.values() for bundle in bundles]
    show("all", everything, run.cost("ours", "all", everything), total)
    if options.workload == "web" and shutil.which("smartcut"):
        plain = [*categories["next_step"], *categories["chain"]]
        show("smartcut", plain, *(run.cost(each, "plain", plain) for each in ("ours", "smartcut")))
    for name, bundles in categories.items() if options.ssim else ():
        print("{:12}SSIM {:.4f} against {:.4f}".format(name, *run.ssim(name, bundles)), flush=True)


if __name__ == "__main__":
    main()
