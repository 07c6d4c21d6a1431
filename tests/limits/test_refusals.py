"""Just past each limit, under a memory cap."""

import json
import re
import struct
import wave
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from avforge.core import limits
from avforge.core.errors import Reject
from avforge.core.footage import Footage, MediaRef
from avforge.core.hashing import sha256_of
from avforge.renderers.probe import MediaFile, probe
from avforge.renderers.process import run_ffmpeg
from avforge.renderers.recordings import Decoded, probe_recording
from tests.converters.samples import HEADER, lay_out
from tests.limits.capped import rejected
from tests.modelserver import ModelServer
from tests.scoring.releases import write_lines, write_release
from tests.selftiming import Film, ffmpeg
from tests.test_docs import ROOT, prose


def test_the_page_lists_every_limit_and_no_other():
    stated = re.findall(r"(?m)^\|[^|]+\| (\d[^|]+) \|", prose(ROOT / "docs/limits.md"))
    assert stated == [str(each) for each in vars(limits).values() if type(each) is limits.Limit]


def sparse(limit):
    def write(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("wb") as opened:
            opened.truncate(limit.most + 1)

    return write


def text(content):
    return lambda file: file.write_text(content())


def one_over(limit):
    return f"has {limit.most + 1:,} {limit.unit}, and the limit is {limit.most:,}"


def aliases(first, uses):
    lines = (f"a{n + 1}: &a{n + 1} {uses.replace('*', f'*a{n}')}" for n in range(40))
    return text(lambda: "\n".join([f"a0: &a0 {first}", *lines]))


def workbook(*cells):
    def write(file):
        book = openpyxl.Workbook()
        for cell in cells:
            book.active[cell] = "x"
        book.save(file)

    return write


def swelling_workbook(file):
    workbook("A1")(file)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("xl/worksheets/sheet2.xml", "")
        archive.filelist[-1].file_size = limits.TABLE_BYTES.most


def footer(table, copies):
    """A parquet file that says it has so many copies of the table."""

    def write(file):
        pq.write_table(table(), file, compression="zstd")
        whole, one = pq.read_metadata(file), pq.read_metadata(file)
        for _ in range(copies - 1):
            whole.append_row_groups(one)
        whole.write_metadata_file(file)

    return write


def rows(count, columns=1):
    return lambda: pa.table({f"c{n}": pa.nulls(count, pa.int8()) for n in range(columns)})


def long_text():
    return pa.table({"label": ["x" * 10_000_000]})


def repeated_text(file):
    labels = pa.DictionaryArray.from_arrays([0] * 100_000, ["x" * 50_000])
    pq.write_table(pa.table({"label": labels}), file, store_schema=False)


TOO_DEEP = limits.NESTING.excess()
FILES = {
    "large.yaml": (sparse(limits.MANIFEST_BYTES), one_over(limits.MANIFEST_BYTES)),
    "aliases.yaml": (aliases("x", "[*, *]"), r"written out, has [\d,]+ bytes, and the limit"),
    "merges.yaml": (aliases("{k: v}", "{<<: [*, *]}"), TOO_DEEP),
    "circle.yaml": (text(lambda: "&a [*a]"), TOO_DEEP),
    "deep.yaml": (text(lambda: "[" * 65 + "]" * 65), TOO_DEEP),
    "bottomless.yaml": (text(lambda: "- " * 100_000), TOO_DEEP),
    "prompts/onset/both.j2": (sparse(limits.TEMPLATE_BYTES), one_over(limits.TEMPLATE_BYTES)),
    **{
        f"large.{kind}": (sparse(limits.TABLE_BYTES), one_over(limits.TABLE_BYTES))
        for kind in ("csv", "jsonl", "xlsx")
    },
    "long.csv": (text(lambda: HEADER + "a\n" * 3_000_001), one_over(limits.TABLE_ROWS)),
    "long.jsonl": (text(lambda: "{}\n" * 3_000_001), one_over(limits.TABLE_ROWS)),
    "long.parquet": (footer(rows(1_000_000), 4), "has 4,000,000 rows"),
    "wide.csv": (text(lambda: "," * 99_999 + HEADER + "a\n" * 1000), "has 100,003,000 cells"),
    "wide.json": (text(lambda: json.dumps([{n: 1} for n in range(10_001)])), "100,020,001 cells"),
    "wide.parquet": (footer(rows(10_000, 101), 100), "has 101,000,000 cells"),
    "wide.xlsx": (workbook("A1", "XFD1048576"), "17179869184 cells requested, max 100000000"),
    "far.xlsx": (workbook("XFD1048576"), "has 17,179,869,184 cells"),
    "cell.csv": (text(lambda: f"{HEADER}a,1,2,{'x' * 131_073}"), limits.CELL_CHARACTERS.excess()),
    "cell.jsonl": (
        text(lambda: json.dumps({"video": "a", "label": "x" * 131_073})),
        one_over(limits.CELL_CHARACTERS),
    ),
    "swelling.xlsx": (swelling_workbook, r"unpacked, has 500,0[\d,]+ bytes"),
    "swelling.parquet": (footer(long_text, 51), r"unpacked, has 510,0[\d,]+ bytes"),
    "repeated.parquet": (repeated_text, f"unpacked, {limits.TABLE_BYTES.excess()}"),
    "deep.json": (text(lambda: "[" * 65 + "]" * 65), one_over(limits.NESTING)),
    "bottomless.json": (text(lambda: "[" * 1_000_000), TOO_DEEP),
    "COIN.json": (sparse(limits.DOCUMENT_BYTES), one_over(limits.DOCUMENT_BYTES)),
}


@pytest.mark.parametrize("name", FILES)
def test_a_manifest_template_or_table(tmp_path, refused, name):
    write, message = FILES[name]
    write(file := tmp_path / name)
    source = {"dataset": "table", "annotations": name}
    document = {
        "name": "b",
        "prompts": "prompts" if file.suffix == ".j2" else None,
        "sources": [{"dataset": "coin", "root": "."} if name == "COIN.json" else source],
    }
    manifest = lay_out(tmp_path, {"m.yaml": document}) / "m.yaml"
    said = refused("sources", file if file.suffix == ".yaml" else manifest)
    assert re.search(f"{name}.*{message}", said), said


def test_an_imported_benchmark(tmp_path, refused):
    sparse(limits.TABLE_BYTES)(file := tmp_path / "test.jsonl")
    assert f"{file} {one_over(limits.TABLE_BYTES)}" in refused("import", file, "--out", tmp_path)


@pytest.fixture
def release(tmp_path):
    write_release(tmp_path / "v0001", [{"category": "onset", "answer": 4.0}] * 3)
    return tmp_path / "v0001"


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (sparse(limits.LINES_BYTES), f" {one_over(limits.LINES_BYTES)}"),
        (sparse(limits.DOCUMENT_BYTES), f", line 1 {limits.LINE_CHARACTERS.excess()}"),
    ],
    ids=["file", "line"],
)
def test_predictions(tmp_path, refused, release, write, message):
    write(file := tmp_path / "p.jsonl")
    assert f"{file}{message}" in refused("score", release, file)


def test_one_response_is_invalid_and_the_rest_are_scored(tmp_path, refused, release):
    responses = "4".ljust(250_000), "4".ljust(250_001), "[" * 17 + "]" * 17
    records = [{"id": f"i{n}", "response": each} for n, each in enumerate(responses)]
    file = write_lines(tmp_path / "p.jsonl", records)
    scores = json.loads(refused("score", release, file, "--json", code=0))
    assert scores["invalid"] == {
        "onset": {"longer than 250,000 characters": 1, "nested more than 16 deep": 1}
    }


def test_the_index_of_a_release(refused, release):
    sparse(limits.STORED_BYTES)(index := release / "release.json")
    assert f"{index} {one_over(limits.STORED_BYTES)}" in refused("verify", release)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (footer(rows(1_000_000), 11), "has 11,000,000 rows, and the limit is 10,000,000"),
        (footer(long_text, 1001), r"unpacked, has 10,010,[\d,]+ bytes, and the limit"),
    ],
    ids=["rows", "bytes"],
)
def test_a_table_of_a_release(refused, release, write, message):
    table, index = release / "data/onset/test.parquet", release / "release.json"
    before = sha256_of(table)
    write(table)
    index.write_text(index.read_text().replace(before, sha256_of(table)))
    for arguments in (("score", release, index), ("audit", table)):
        assert re.search(f"{table}.*{message}", refused(*arguments))


def test_verdicts_and_ledgers(refused, bench):
    bench.add(Film(1, 6, events=((4.25, 5),)), "bell")
    bench.build(categories=["onset"], rules="paper", render={"preset": "ultrafast"})
    for name in ("verdicts/a.jsonl", "splits.json"):
        sparse(limits.STORED_BYTES)(file := bench.work / "state" / name)
        assert f"{file} {one_over(limits.STORED_BYTES)}" in refused("plan", bench.manifest())
        file.unlink()


def write_wave(file, *, rate=8000, channels=1, frames=100):
    with wave.open(str(file), "wb") as sound:
        sound.setparams((channels, 1, rate, 0, "NONE", ""))
        sound.writeframes(bytes(frames * channels))
    return file


SOUNDS = {
    "fast": ({"rate": 768_001}, limits.SAMPLE_RATE),
    "wide": ({"channels": 25}, limits.CHANNELS),
    "long": ({"rate": 1, "frames": 86_401}, limits.MEDIA_SECONDS),
}


@pytest.mark.parametrize("name", SOUNDS)
def test_a_recording(tmp_path, refused, name):
    shape, limit = SOUNDS[name]
    file = write_wave(tmp_path / "a.wav", **shape)
    assert f"{file}: over_limit: the file {one_over(limit)}" in refused("segment", file)


def test_ffmpeg_can_be_given_the_time_for_the_longest_file():
    assert run_ffmpeg(["-version"], about="a day", media_s=limits.MEDIA_SECONDS.most)


def test_packets_are_counted_where_no_header_does(tmp_path, monkeypatch):
    ffmpeg("-f", "lavfi", "-i", "color=s=16x16:r=25:d=1", file := tmp_path / "a.mkv")
    monkeypatch.setattr(limits, "PACKETS", limits.Limit(20, "packets"))
    with pytest.raises(Reject, match="more than the limit of 20 packets"):
        probe(file)


def test_channels_that_cannot_be_mixed_down_are_a_rejection(tmp_path):
    file = write_wave(tmp_path / "a.wav", channels=19, frames=8000)
    media = MediaFile(file, Footage(MediaRef("a", ""), probe_recording(file)))
    with pytest.raises(Reject, match="mix down the channels of a"):
        Decoded.of(media, tmp_path / "a.pcm")


def test_videos_and_times_are_rejected_and_the_build_goes_on(bench, capped):
    def film(name, source, *options):
        ffmpeg("-f", "lavfi", "-i", f"color={source}", *options, file := videos / name)
        bench.row(file.stem, 4, 5, "door")
        return file

    bench.add(Film(1, 6, events=((4.25, 5),)), "bell")
    videos = bench.folder / "videos"
    film("large.mp4", "s=8194x16:d=0.1")
    film("stretched.mp4", "s=1000x16:d=0.1", "-vf", "setsar=9")
    film("rapid.mp4", "s=16x16:r=1001:d=0.1")
    film("endless.mp4", "s=16x16:r=1/50:d=86450", "-bf", 0)
    sound = write_wave(bench.folder / "a.wav", rate=768_001)
    film("shrill.mkv", "s=16x16:d=0.1", "-i", sound, "-c:a", "copy")
    content = bytearray((dense := film("dense.avi", "s=16x16:d=0.1")).read_bytes())
    struct.pack_into("<I", content, content.index(b"strh") + 40, limits.PACKETS.most + 1)
    dense.write_bytes(content)
    bench.row("v1", 4, 86_401, "gong")
    bench.settings |= {"categories": ["onset"], "rules": "paper", "render": {"preset": "ultrafast"}}

    found = capped(rejected, bench)
    assert {reason for reason, _ in found.values()} == {"over_limit"}, found
    assert {name: detail.split(", and")[0] for name, (_, detail) in found.items()} == {
        "large": "the file has 8,194 pixels on a side",
        "stretched": "the file has 9,000 pixels on a side",
        "rapid": "the file has 1,001 frames a second",
        "endless": "the file has 86,450 seconds",
        "shrill": "the file has 768,001 samples a second",
        "dense": "the file has 20,000,001 packets",
        "v1": "events.csv row 9: the time up to its end has 86,401 seconds",
    }


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (" " * limits.RESPONSE_BYTES.most, limits.RESPONSE_BYTES.excess()),
        ("{}".ljust(250_001), one_over(limits.REPLY_CHARACTERS)),
        ('{"a":' * 17 + "1" + "}" * 17, one_over(limits.REPLY_NESTING)),
    ],
    ids=["response", "text", "nesting"],
)
def test_a_model_server(bench, refused, reply, message):
    with ModelServer({"check/sum": lambda _: reply}, max_model_len=10**8) as server:
        (bench.folder / "videos").mkdir(parents=True)
        manifest = bench.manifest(models={"text": server.entry(max_tokens=10**7)})
        assert message in " ".join(refused("models", "check", manifest, code=1).split())
