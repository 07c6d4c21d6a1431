"""Tables as people save them give the clean file's events, or an error with the cause."""

import json
from datetime import time

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avforge.converters.times import parse_time
from avforge.core.clock import Span
from avforge.core.errors import InputError
from avforge.core.source import Link, Question, Unplaced
from tests.converters.samples import HEADER, by_id, converted, lay_out, reasons, table, timed

NAMES = ["video", "start", "end", "label"]
ROWS = [["007", 1.2, 3.25, "狗叫"], ["007", 61.5, 70, "car, racing"]]
EVENTS = [("狗叫", 1.2, 3.25), ("car, racing", 61.5, 70)]
BODY = '007,1.2,3.25,狗叫\n007,61.5,70,"car, racing"\n'
CLEAN = HEADER + BODY
OBJECTS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]

SAVED = {
    "clean.csv": CLEAN,
    "semicolons.csv": "video;start;end;label\n007;1,2;3,25;狗叫\n007;61,5;70;car, racing\n",
    "quoted-commas.csv": HEADER + '007,"1,2","3,25",狗叫\n007,"61,5",70,"car, racing"\n',
    "tabs.tsv": "video\tstart\tend\tlabel\n007\t1.2\t3.25\t狗叫\n007\t61.5\t70\tcar, racing\n",
    "bom-crlf.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "header-case.csv": " Video , START,End ,LABEL\n" + BODY,
    "blank-rows.csv": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "title.csv": "Events of my study, by video\n\n" + CLEAN,
    "joined.csv": CLEAN.replace("狗叫\n", "狗叫\n\ufeffVideo,start,end,label\n"),
    "clock.csv": HEADER + '007,0:01.2,00:00:03.25,狗叫\n007,1\uff1a01.5,70 s,"car, racing"\n',
    "reordered.csv": 'n,label,end,start,video\n1,"car, racing",70,61.5,007\n2,狗叫,3.25,1.2,007\n',
    "file-names.csv": CLEAN.replace("007", "clips\\007.MP4"),
    "lines.jsonl": "\n\n".join(map(json.dumps, OBJECTS)),
    "list.json": OBJECTS,
}


def workbook(file, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file


def assert_clean(conversion):
    [source] = conversion.sources
    assert (source.video_id, timed(source.events), conversion.rejections) == ("007", EVENTS, ())


@pytest.mark.parametrize("name", SAVED)
def test_text_files(tmp_path, name):
    assert_clean(table(tmp_path, SAVED[name], name))


def test_a_workbook_with_a_title_notes_and_zeros_lost_from_its_ids(tmp_path):
    rows = [["My study"], [], NAMES, [7, *ROWS[0][1:]], [7, time(0, 1, 1, 500_000), *ROWS[1][2:]]]
    file = workbook(tmp_path / "t.xlsx", [["Read me first"]], rows)
    assert_clean(converted("table", annotations=file, media=lay_out(tmp_path, {"007.mp4": ""})))


def test_a_merged_cell_counts_in_each_of_its_rows(tmp_path):
    book = openpyxl.load_workbook(workbook(tmp_path / "t.xlsx", [NAMES, *ROWS]))
    book.worksheets[1].merge_cells("A2:A3")
    book.save(tmp_path / "t.xlsx")
    assert_clean(converted("table", annotations=tmp_path / "t.xlsx"))


def test_parquet_with_short_floats(tmp_path):
    types = [pa.string(), pa.float32(), pa.float32(), pa.string()]
    schema = pa.schema(zip(NAMES, types, strict=True))
    pq.write_table(pa.Table.from_pylist(OBJECTS, schema), tmp_path / "t.parquet")
    assert_clean(converted("table", annotations=tmp_path / "t.parquet"))


@pytest.mark.parametrize(
    "columns", [{"video": "Clip", "label": "事件"}, {"Clip": "video", "事件": "label"}]
)
def test_columns_rename_either_way(tmp_path, columns):
    assert_clean(table(tmp_path, "clip,start,end,事件\n" + BODY, columns=columns))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "t.csv is empty"),
        ("t.csv", CLEAN.encode("gbk"), r"not UTF-8 text \(line 2\)"),
        ("t.csv", CLEAN.encode("utf-16"), "not UTF-8 text"),
        ("t.csv", "video,start,end,lable\n" + BODY, "no column 'label'. Did you mean 'lable'"),
        ("t.csv", "video,starts,end,label\n" + BODY, "no column 'start'. Did you mean 'starts'"),
        ("t.csv", "video,start,end,label,Start\n" + BODY, "two columns are called 'start'"),
        ("t.csv", HEADER + 'a,1,2,"dog\nb,1,2,cat\n', "row 2: a quote is out of place"),
        ("t.csv", HEADER + 'a,1.5,"1,234",dog\n', "row 2: .* may mean 1.234 s or 1234 s"),
        ("t.csv", "video;start;end;label\na;1,5;1.234;x\n", "row 2: .* may mean 1.234 s or 1234"),
        ("t.csv", HEADER + "x/a.mp4,1,2,dog\ny/a.mp4,1,2,cat\n", "would both be the video 'a'"),
        ("t.csv", "video,start,end,label,origin_id\na,1,2,x,p\na,3,4,x,q\n", "row 3: .*'q'.*row 2"),
        ("t.jsonl", '{"video": "a"}\n{"video": \n', "row 2 is not valid JSON"),
        ("t.jsonl", '{"video": "a"}\n3\n', "row 2: expected an object"),
        ("t.xlsx", CLEAN, "cannot read .* as a workbook"),
        ("t.parquet", CLEAN, "cannot read .* as parquet"),
    ],
)
def test_errors_name_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=rf"^m\.yaml: sources\[0\]\.annotations: .*{message}"):
        table(tmp_path, content, name)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"vidoe": "clip"}, r"\.columns: a table has no 'vidoe'. Did you mean 'video'"),
        ({"a": "video", "b": "video"}, r"\.columns: two columns are given for 'video'"),
        ({"modality": "track"}, "no column 'track'"),
    ],
)
def test_wrong_renames(tmp_path, columns, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, CLEAN, columns=columns)


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ([[NAMES, *ROWS]] * 2, "both hold annotations"),
        ([[NAMES, ["a", time(1, 30), time(1, 45), "x"]]], "row 2: the time 1:30 may mean 90 s or"),
    ],
)
def test_ambiguous_workbooks(tmp_path, sheets, message):
    with pytest.raises(InputError, match=message):
        converted("table", annotations=workbook(tmp_path / "t.xlsx", *sheets))


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("a,5,4,cat,,", "reversed_span"),
        ("a,4,4,cat,,", "empty_span"),
        ("a,-1,4,cat,,", "negative_time"),
        ("a,,4,cat,,", "unreadable_time"),
        ("a,nan,4,cat,,", "unreadable_time"),
        ("a,1,1e999,cat,,", "unreadable_time"),
        ("a,1,0:75,cat,,", "unreadable_time"),
        ("a,1,4,,,", "no_label"),
        ("a,,,,,question", "no_label"),
        (",1,4,cat,,", "no_video"),
        ("#NAME?,1,4,cat,,", "no_video"),
        ("a.mp4,1.0,0:02,dog,both,event", "duplicate_row"),
        ("a,1,5,2,5,cat,audio,event", "malformed_row"),
        ("a,1,4,cat,smell,", "unknown_modality"),
        ("a,1,4,cat,,scene", "unknown_kind"),
    ],
)
def test_a_bad_row_is_counted_and_the_rest_kept(tmp_path, row, reason):
    conversion = table(tmp_path, f"video,start,end,label,modality,kind\na,1,2,dog,,\n\n{row}\n")
    [rejection] = conversion.rejections
    assert (rejection.reason, rejection.stage) == (reason, "convert")
    assert rejection.detail.startswith("t.csv row 4: ")
    assert timed(by_id(conversion)["a"].events) == [("dog", 1, 2)]


def test_a_nested_value_is_malformed(tmp_path):
    assert reasons(table(tmp_path, [OBJECTS[0] | {"label": ["a"]}], "t.json")) == {
        "malformed_row": 1
    }


def test_a_rejected_event_still_takes_up_time(tmp_path):
    [source] = table(tmp_path, HEADER + "a,5,4,cat\na,?,4,dog\n").sources
    assert source.unplaced == (Unplaced("event", "cat", Span(4, 5)), Unplaced("event", "dog", None))


def test_a_row_with_a_blank_video_casts_doubt_on_the_video_above(tmp_path):
    """A sheet whose cells are merged down is saved so as CSV."""
    found = by_id(table(tmp_path, HEADER + ",1,2,cow\na,5,6,dog\n,2,3,dog\n,8,9,cat\nb,1,2,hen\n"))
    doubts = Unplaced("event", "cat", Span(8, 9)), Unplaced("event", "dog", Span(2, 3))
    assert {name: source.unplaced for name, source in found.items()} == {"a": doubts, "b": ()}


def test_a_rejection_keeps_its_id_when_rows_are_added(tmp_path):
    [before] = table(tmp_path, HEADER + "a,5,4,cat\n").rejections
    first, second = table(tmp_path, CLEAN + "a,5,4,cat\na,5,4,cat\n").rejections
    assert before.id == first.id != second.id


def test_optional_columns(tmp_path):
    content = (
        "video,start,end,label,Modality,kind,Origin ID,answer\n"
        "a,1,2,dog,Audio.,,walk,\n"
        "a,3,4,sit down,,\uff53\uff54\uff45\uff50,,\n"
        "a,,,Who barks?,,Question,,the dog\n"
    )
    [source] = table(tmp_path, content).sources
    assert (source.origin_id, source.events[0].modality) == ("walk", "audio")
    assert timed(source.steps) == [("sit down", 3, 4)]
    assert source.questions == (Question("Who barks?", "the dog"),)


def test_questions_need_no_time_columns(tmp_path):
    [source] = table(tmp_path, "video,label,kind\na,Why?,question\n").sources
    assert (source.questions, source.events_marked) == ((Question("Why?"),), False)


def test_resolution_is_judged_from_each_videos_times(tmp_path):
    conversion = table(tmp_path, HEADER + "a,1,2,x\nb,1,2.5,x\nc,1,2.55,x\n")
    assert [source.resolution_s for source in conversion.sources] == [1, 0.1, 0]


def test_only_one_web_url_makes_a_link(tmp_path):
    rows = ["a,1,2,x,", "a,3,4,x,https://h.invalid/a", "b,1,2,x,file:///b.mp4"]
    rows += ["c,1,2,x,http://h.invalid/1", "c,3,4,x,http://h.invalid/2"]
    conversion = table(tmp_path, "\n".join(["video,start,end,label,url", *rows]))
    assert [s.link for s in conversion.sources] == [Link("https://h.invalid/a"), None, None]
    assert conversion.bad_links == {
        "b": "t.csv row 4: 'file:///b.mp4' is not an http or https URL",
        "c": "t.csv row 6: the URL 'http://h.invalid/2' differs from the one in t.csv row 5",
    }
    assert conversion.kept == 5


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.integers(0, 36_000_000))
def test_every_way_to_write_a_time_agrees(ms):
    minutes, rest = divmod(ms, 60_000)
    seconds = f"{rest / 1000:06.3f}"
    clock = f"{minutes // 60}:{minutes % 60:02d}:{seconds}"
    written = [ms / 1000, f"{ms / 1000}", f"{minutes}:{seconds}", clock, clock.replace(".", ",")]
    assert set(map(parse_time, written)) == {ms / 1000}
