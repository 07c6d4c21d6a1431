"""A damaged file gives a result that a release can hold, or one of our errors."""

import io
import json
import math
from collections import Counter
from contextlib import suppress
from importlib.resources import files

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from avforge.converters import CONVERTERS
from avforge.converters.times import parse_time
from avforge.core.errors import InputError
from avforge.core.hashing import digest
from avforge.core.journal import Journal
from avforge.core.limits import MEDIA_SECONDS
from avforge.core.release import Release
from avforge.core.verdict import Verdict
from avforge.prompts import Prompts
from avforge.tasks.evaluation import score
from avforge.tasks.formats import voicegiraffe
from avforge.tasks.pipeline.sources import write_annotations
from avforge.tasks.project import load_project
from avforge.tasks.selection.ledger import Places
from tests.converters.samples import converted, lay_out
from tests.limits.mutations import TEXTS, altered, damaged, spliced
from tests.scoring.releases import write_release

briefly = settings(max_examples=settings().max_examples // 4)

ID = "abcdefghijk"
EVENTS = [
    {"video": "a.mp4", "start": 1.5, "end": "0:04", "label": "dog", "kind": "event", "url": ""},
    {"video": "007", "start": 2.0, "end": "3", "label": "cat", "kind": "step", "url": "http://a/"},
]
SEGMENTS = [{"segment": [1, 4.5], "label": "pour"}]
TIMED = [{"label": "Human:Speech", "timestamps": [1, 2_000_000], "is_visible": 1}]
DENSE = f"filename\tonset\toffset\tevent_labels\n{ID}_0_10\t1\t3\tDog\n"


def saved(write):
    write(content := io.BytesIO())
    return content.getvalue()


def as_workbook(file):
    book = openpyxl.Workbook()
    for row in (EVENTS[0], *(event.values() for event in EVENTS)):
        book.active.append(list(row))
    book.save(file)


SAMPLES = {
    "ave": {"Annotations.txt": f"Bark&{ID}&good&2&8\n"},
    "avsbench": {
        "metadata.csv": f"vid,uid,a_obj,label\n{ID},{ID}_7000_17000,dog_cat,v2\n",
        "s4_meta_data.csv": f"name,category,split\n{ID},dog,val\n",
    },
    "coin": {"COIN.json": {"database": {ID: {"duration": 9, "annotation": SEGMENTS}}}},
    "epic_kitchens_100": {
        "EPIC_100_train.csv": "video_id,start_timestamp,stop_timestamp,narration,verb_class,"
        "noun_class\nP01,00:00:01.05,00:00:09.00,open tap,3,0\n",
        "EPIC_100_video_info.csv": "video_id,duration\nP01,64.0\n",
    },
    "llp": {
        "AVVP_dataset_full.csv": f"filename\tevent_labels\n{ID}_0_10\tDog,Cat\n",
        "AVVP_eval_audio.csv": DENSE,
        "AVVP_eval_visual.csv": DENSE,
    },
    "maverix": {"t.jsonl": {"video": "a", "label": "Who claps?", "answer": "Ann"}},
    "music_avqa": {
        "json/avqa-val.json": [
            {"video_id": "1", "question_content": "<A>?", "templ_values": '["a"]', "anser": "no"}
        ]
    },
    "ov_avebench": {
        "released_ovavel_dataset_anno.json": {ID: {"category": "rain", "label": str([0, 1] * 5)}}
    },
    "perception_test": {
        "sample.json": {
            "video_1": {
                "metadata": {"frame_rate": 30, "num_frames": 600},
                "sound_localisation": TIMED,
                "mc_question": [{"question": "On?", "options": ["no", "yes"], "answer_id": 1}],
            }
        }
    },
    "r_avst": {
        "xml_test_QA.json": [
            {
                "video_name": ID,
                "duration": 30,
                "annotation": [
                    {"AV ST Reasoning": [{"Q": "between 1.39 and 4", "A": "<object>a</object>"}]}
                ],
            }
        ]
    },
    "recordings": {"t.csv": f"file,url,language,domain\na.mp3,https://youtu.be/{ID},en,news\n"},
    "table": {"t.csv": 'video;start;end;label\na.mp4;1,5;0:04;"dog; big"\n007;2;3;cat\n'},
    "table as json": {"t.json": EVENTS},
    "table as parquet": {
        "t.parquet": saved(lambda f: pq.write_table(pa.Table.from_pylist(EVENTS), f))
    },
    "table as xlsx": {"t.xlsx": saved(as_workbook)},
    "unav100": {
        "unav100_annotations.json": {"database": {ID: {"duration": 9, "annotations": SEGMENTS}}},
        "download_video.csv": f"{ID},12,51.0,test\n",
    },
    "wasd": {"wasd_metadata.csv": f"Video,Delayed Speech\n{ID}_0-30,0\n"},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzed")


def convert_sample(name, folder, changed):
    dataset = name.split()[0]
    root = lay_out(folder / name, SAMPLES[name] | changed)
    if CONVERTERS.get(dataset).takes_table:
        conversion = converted(dataset, annotations=root / next(iter(SAMPLES[name])))
    else:
        conversion = converted(dataset, root=root)
    write_annotations({dataset: conversion}, folder / "annotations.parquet")
    digest(conversion.sources, conversion.rejections)
    for source in conversion.sources:
        assert 0 < (source.annotated_s or 1) <= MEDIA_SECONDS.most
        for each in (*source.events, *source.steps):
            assert 0 <= each.span.start < each.span.end <= MEDIA_SECONDS.most
        if source.link and (window := source.link.window):
            assert 0 <= window.start < window.end < math.inf
    return conversion


def retyped(name, folder, old, new):
    texts = {f: s if isinstance(s, str) else json.dumps(s) for f, s in SAMPLES[name].items()}
    assert any(old in text for text in texts.values())
    return convert_sample(name, folder, {f: text.replace(old, new) for f, text in texts.items()})


def test_every_dataset_has_a_sample_that_is_read_whole(folder):
    assert {name.split()[0] for name in SAMPLES} == set(CONVERTERS.entries)
    for name in SAMPLES:
        conversion = convert_sample(name, folder, {})
        assert conversion.rows == conversion.kept > 0, name


@pytest.mark.parametrize("name", SAMPLES)
@briefly
@given(data=st.data())
def test_annotations(folder, name, data):
    file = data.draw(st.sampled_from(list(SAMPLES[name])))
    with suppress(InputError):
        convert_sample(name, folder, {file: data.draw(damaged(SAMPLES[name][file]))})


@pytest.mark.parametrize(
    ("name", "good", "bad", "reasons"),
    [
        ("avsbench", "17000", "9" * 5000, {}),
        ("coin", '"duration": 9', f'"duration": {10**400}', {}),
        ("coin", '"duration": 9', '"duration": 1e9', {"over_limit": 1}),
        ("epic_kitchens_100", "64.0", "-64.0", {}),
        ("perception_test", "2000000", "9" * 400, {"unreadable_time": 1}),
        ("perception_test", "2000000", "true", {"unreadable_time": 1}),
        ("music_avqa", '\\"a', '\\"\\\\ud800', {"malformed_row": 1}),
        ("table", "cat", "cat\0", {"malformed_row": 1}),
        ("unav100", "12,51.0", "51,12", {}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_values_that_once_got_through(folder, name, good, bad, reasons):
    conversion = retyped(name, folder, good, bad)
    assert Counter(each.reason for each in conversion.rejections) == reasons


@pytest.mark.parametrize(
    ("name", "plain", "resaved"),
    [
        ("coin", '"duration": 9', '"duration": "9"'),
        ("epic_kitchens_100", "open tap,3,0", "open\xa0tap,3.0,0e0"),
        ("perception_test", '"answer_id": 1', '"answer_id": 1.0'),
        ("perception_test", '"is_visible": 1', '"is_visible": "1"'),
        ("wasd", ",0\n", ",0.00E+00\n"),
    ],
)
def test_a_number_in_another_form_changes_nothing(folder, name, plain, resaved):
    assert retyped(name, folder, plain, resaved) == convert_sample(name, folder, {})


def test_half_of_a_character_is_refused_and_a_whole_one_is_kept(folder):
    def labelled(label):
        return convert_sample("table as json", folder, {"t.json": [EVENTS[0] | {"label": label}]})

    assert labelled("\U0001f436").sources[0].labels == {"\U0001f436"}
    with pytest.raises(InputError, match=r"t\.json has half of a character, .*dog"):
        labelled("dog \ud83d")


@given(st.text() | spliced("1:02:03.5") | spliced("1 234,5 s") | st.floats())
def test_times(written):
    seconds = parse_time(written)
    assert seconds is None or (math.isfinite(seconds) and parse_time(str(seconds)) == seconds)


MANIFEST = """\
name: mine
workspace: work
seed: 1
categories: [onset]
splits: {validation: 5, test: 0.1}
caps: {per_video: {sync: 4}}
sources: [&first {dataset: table, media: ., columns: {video: clip}}, {<<: *first, name: b}]
models: {omni: {model: m, url: "http://127.0.0.1:1/v1", input: {fps: 2}, extra_body: {a: 1}}}
settings: {onset: {refuse_giveaways: true}, audit: {accept: []}}
"""
YAML_TEXTS = (*TEXTS, "!!bool ", "!!set ", "!!binary ", "!!int ", "!!omap ", "? ", "2027-13-01")


@given(spliced(MANIFEST, YAML_TEXTS) | altered(YAML(typ="safe").load(MANIFEST)).map(json.dumps))
@example(MANIFEST.replace(": work", ": ~nobody-at-all"))
@example(MANIFEST.replace(": work", ': "\\0"'))
@example(MANIFEST.replace(": mine", ": 2027-13-01"))
def test_manifests(folder, text):
    with suppress(InputError):
        project = load_project(lay_out(folder, {"m.yaml": text}) / "m.yaml")
        digest(project.manifest.model_dump_json())


def test_a_name_with_its_accent_apart_is_the_same_name(folder):
    file = lay_out(folder, {"m.yaml": MANIFEST.replace("mine", "cafe\u0301")}) / "m.yaml"
    assert load_project(file).manifest.name == "caf\xe9"


@briefly
@given(spliced((files("avforge") / "prompts/evaluate/question.j2").read_text(encoding="utf-8")))
@example("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}")
@example("{{ " + "(" * 5000)
def test_templates(text):
    values = {"question": "Why?", "response_format": "", "captions": (), "summary": "None."}
    with suppress(InputError):
        Prompts(None, {"mine": text}).render("mine", **values).encode()


QUESTION = {"question": "Who?\nA: a\nB: b\nC: c\nD: d", "answer": "B", "audio": "a.wav"}


@given(damaged(QUESTION | {"qa_type": "AED", "language_type": "en", "id": 1}))
def test_imported_questions(folder, content):
    with suppress(InputError):
        [question] = voicegiraffe.read(lay_out(folder, {"q.jsonl": content}) / "q.jsonl")
        assert digest(question) and len(question.options) == 4 and all(question.options)


@pytest.fixture(scope="module")
def release(folder):
    write_release(folder / "v0001", [{"category": "next_step", "answer": {"action": "stir"}}])
    return folder / "v0001"


@given(damaged({"id": "i0", "response": '{"action": "stir"}', "normalized": "a", "release": ""}))
def test_predictions(folder, release, content):
    with suppress(InputError):
        scores = score(release, lay_out(folder, {"p.jsonl": content}) / "p.jsonl")
        assert scores["next_step"]["valid_rate"] in (0, 1)
        scores.save(folder / "scores")


@briefly
@given(st.data())
def test_the_index_of_a_release(folder, release, data):
    content = data.draw(damaged(json.loads((release / "release.json").read_bytes())))
    with suppress(InputError):
        opened = Release.open(lay_out(folder / "other", {"release.json": content}))
        assert Release.parse(opened.model_dump_json().encode(), "").files == opened.files


VERDICT = {"format_version": 1, "time": "2027-01-01T00:00:00Z", "split": "test", "valid": True}
VERDICT |= dict.fromkeys(("reviewer", "release", "item", "bundle", "category", "dataset"), "a")
VERDICT |= {"posed": "a", "answer": "1", "correct": False, "corrected": "2", "errors": ["timing"]}


@given(damaged(VERDICT), st.sampled_from((b"", b"\n")))
@example(b"[" * 5000, b"")
def test_verdicts(folder, content, ending):
    lay_out(folder, {"verdicts/a.jsonl": json.dumps(VERDICT).encode() + b"\n" + content + ending})
    with suppress(InputError):
        first, *_ = Journal(folder / "verdicts", Verdict).read()
        assert first.outcome == "corrected"


@briefly
@given(damaged({"format_version": 1, "assignments": {"a": {"split": "test", "draw": 1}}}))
def test_the_split_ledger(folder, content):
    with suppress(InputError):
        places = Places(lay_out(folder, {"splits.json": content}) / "splits.json", {"g": {"a"}})
        assert places.split_of("g") in (None, "test")
