import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.converters.samples import lay_out

PAGE = Path(__file__).parents[2] / "docs/adding-a-dataset.md"
USE = """
from pathlib import Path
from avforge.converters import convert
from avforge.core.manifest import load_manifest
from avforge.tasks.init import write_manifest

[entry] = load_manifest(write_manifest(Path("data"), Path("m.yaml")).file).sources
conversion = convert(entry, where="m.yaml")
[source] = conversion.sources
[event] = source.events
print(source.id, source.origin_id, source.media.name, source.link.window.end)
print(event.label, event.span.start, event.modality, conversion.rejections[0].reason)
"""


def test_the_documented_converter_works_through_an_entry_point(tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL))
    [(group, points)] = tomllib.loads(blocks["toml"])["project"]["entry-points"].items()
    files = {
        "site/birds.py": blocks["python"],
        "site/birds-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: birds\nVersion: 1.0\n",
        "site/birds-1.0.dist-info/entry_points.txt": f"[{group}]\nbirds = {points['birds']}\n",
        "data/set/labels/calls.csv": "clip,youtube_id,offset,species,from,to\n"
        "c1,abc,30,wren,0:02.5,4\nc1,abc,30,owl,19,25\n",
        "data/set/clips/c1.mp4": "",
    }
    done = subprocess.run(
        [sys.executable, "-c", USE],
        cwd=lay_out(tmp_path, files),
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.stdout == "birds/c1 abc c1.mp4 50.0\nwren 2.5 audio past_clip_end\n", done.stderr
