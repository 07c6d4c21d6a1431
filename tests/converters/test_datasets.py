"""Each dataset's format and layout, on a sample of our own making."""

import pytest

from avforge.converters import CONVERTERS, youtube
from avforge.core.clock import Span
from avforge.core.errors import InputError
from avforge.core.source import Question, Unplaced
from tests.converters.samples import by_id, converted, lay_out, official, reasons, timed

ID = "-a_b0000001"
OTHER = "Zz00000_002"


@pytest.mark.parametrize("header", ["", "Category&VideoID&Quality&StartTime&EndTime\n"])
def test_ave(tmp_path, header):
    rows = f"Race car, auto racing&{ID}&good&2&8\nBark&{ID}&good&0&11\nBark&{OTHER}&good&0&10\n"
    clip = f"AVE_Dataset/AVE/{ID}.mp4"
    ave = official("ave", tmp_path, {"AVE_Dataset/Annotations.txt": header + rows, clip: ""})
    first, second = ave.sources
    assert timed(first.events) == [("Race car, auto racing", 2, 8)]
    assert first.unplaced == (Unplaced("event", "Bark", Span(0, 11)),)
    assert (first.media, second.media) == (tmp_path / clip, None)
    assert (first.origin_id, first.annotated_s, first.resolution_s) == (ID, 10, 1)
    assert reasons(ave) == {"past_clip_end": 1}


def llp_files(weak, audio="", visual=""):
    dense = "filename\tonset\toffset\tevent_labels\n"
    return {
        "data/AVVP_dataset_full.csv": "filename\tevent_labels\n" + weak,
        "data/AVVP_eval_audio.csv": dense + audio,
        "data/AVVP_eval_visual.csv": dense + visual,
    }


def test_llp(tmp_path):
    clip = f"{ID}_1.5_11.5"
    files = llp_files(
        f"{clip}\tDog,Speech\n{OTHER}_0_10\tCat\n",
        audio=f"{clip}\t1\t3\tDog\n{ID}_1.5_115\t4\t5\tDog\nlost_0_10\t0\t1\tCat\n",
        visual=f"{clip}\t0\t10\tDog\n",
    )
    videos = {f"data/LLP_dataset/video/{name}.mp4": "" for name in (ID, f"{OTHER}_full_video")}
    llp = official("llp", tmp_path, files | videos)
    dense, weak = llp.sources
    assert [(e.modality, e.span) for e in dense.events] == [
        ("visual", Span(0, 10)),
        ("audio", Span(1, 3)),
    ]
    assert (dense.tags, dense.link) == (("Dog", "Speech"), youtube(ID, Span(1.5, 11.5)))
    assert dense.media.name == f"{ID}.mp4"
    assert (dense.events_marked, weak.events_marked, weak.media) == (True, False, None)
    assert reasons(llp) == {"orphan_row": 2}


def test_llp_refuses_two_clips_of_one_video(tmp_path):
    with pytest.raises(InputError, match=r"row 3: .* would share a media file"):
        official("llp", tmp_path, llp_files(f"{ID}_0_10\tDog\n{ID}_20_30\tDog\n"))


def test_ov_avebench(tmp_path):
    runs = '{"category": "dog barking", "label": "[0, 1, 1, 0, 0, 0, 0, 0, 0, 1]"}'
    never = '{"category": "rain", "label": "[0, 0, 0, 0, 0, 0, 0, 0, 0, 0]"}'
    short = '{"category": "rain", "label": "[1, 1]"}'
    labels = f'{{"a": {runs}, "a": {runs}, "b": {never}, "c": {short}}}'
    clip = "home/x/ovave_dataset/val/dog barking/a.mp4"
    files = {"meta_anno_files/released_ovavel_dataset_anno.json": labels, clip: ""}
    ov = official("ov_avebench", tmp_path, files | {clip.replace("a.mp4", "._a.mp4"): ""})
    a, b, c = ov.sources
    assert timed(a.events) == [("dog barking", 1, 3), ("dog barking", 9, 10)]
    assert a.media == tmp_path / clip
    assert (b.events, b.tags, b.events_marked) == ((), ("rain",), True)
    assert c.unplaced == (Unplaced("event", "rain", None),)
    assert reasons(ov) == {"duplicate_row": 1, "malformed_row": 1}


def test_music_avqa(tmp_path):
    def row(video, values='["acoustic_guitar", "left"]', answer="yes", deleted=0):
        return {
            "video_id": video,
            "question_content": "Is the <Object> on the <LR>\uff1f",
            "templ_values": values,
            "anser": answer,
            "question_deleted": deleted,
        }

    rows = [row("00000028"), row("sa00000028"), row("00000029", "[]"), row("00000030", deleted=1)]
    files = {
        "data/json_update/avqa-val.json": rows,
        "data/json/avqa-val.json": [row("00000028", answer="no")],
        "MUCIS-AVQA-videos-Synthetic/sa00000028.mp4": "",
    }
    music = official("music_avqa", tmp_path, files)
    real, made = by_id(music)["00000028"], by_id(music)["sa00000028"]
    assert real.questions == (Question("Is the acoustic guitar on the left?", "yes"),)
    assert (real.in_sync, real.media, made.in_sync, bool(made.media)) == (True, None, False, True)
    assert reasons(music) == {"malformed_row": 1, "withdrawn_row": 1}


def test_coin(tmp_path):
    steps = [
        {"id": "2", "segment": [30.0, 41.0], "label": "pour  the tea"},
        {"id": "1", "segment": [4, 9], "label": "boil water"},
        {"id": "3", "segment": [50.0], "label": "drink"},
        "a step",
    ]
    database = {
        ID: {"duration": 61.5, "start": 3, "end": 60.0, "annotation": steps},
        "lost": {"duration": 9},
        "none": {"duration": 9, "annotation": []},
    }
    coin = official(
        "coin", tmp_path, {"COIN.json": {"database": database}, f"videos/7/{ID}.mkv": ""}
    )
    tea = coin.sources[0]
    assert timed(tea.steps) == [("boil water", 4, 9), ("pour the tea", 30, 41)]
    assert (tea.annotated_s, tea.link, tea.media.suffix) == (61.5, youtube(ID), ".mkv")
    assert reasons(coin) == {"unreadable_time": 2, "malformed_row": 1}
    assert coin.rejections[0].detail.startswith(f"COIN.json video {ID} row 3: ")
    assert list(by_id(coin)) == [ID, "lost", "none"]


def test_unav100(tmp_path):
    events = [{"segment": [0.25, 39], "label": "sailing"}, {"segment": [1, 40], "label": "rain"}]
    video = {"duration": 39, "annotations": events}
    files = {
        "data/unav100/annotations/unav100_annotations.json": {"database": {ID: video, "b": video}},
        f"data/unav100/raw_videos/{ID}.mp4": "",
        "scripts/download_video.csv": f"{ID},12,51.0,test\nb,soon,later,train\n",
    }
    unav = official("unav100", tmp_path, files)
    first, second = unav.sources
    assert timed(first.events) == [("sailing", 0.25, 39)]
    assert (first.annotated_s, first.resolution_s, bool(first.media)) == (39, 0, True)
    assert (first.link, second.link) == (youtube(ID, Span(12, 51)), None)
    assert reasons(unav) == {"past_clip_end": 2}


def test_epic_keeps_steps_that_start_together_or_overlap(tmp_path):
    header = (
        "narration_id,video_id,start_timestamp,stop_timestamp,narration,verb_class,noun_class\n"
    )
    files = {
        "EPIC_100_train.csv": header
        + "P01_01_10,P01_01,00:01:02.50,00:01:04.01,grab the plate,0,2\n"
        + "P01_01_0,P01_01,00:00:01.05,00:00:09.00,take plate,0,2\n"
        + "P01_01_1,P01_01,00:00:01.05,00:00:09.00,open tap,3,0\n"
        + "P01_01_2,P01_01,00:00:01.05,00:00:02.00,take cup,0,13\n",
        "UDA_annotations/EPIC_100_uda_source_train.csv": header + "x,P02_01,0,1,not read,0,0\n",
        "EPIC_100_video_info.csv": "video_id,duration,fps\nP01_01,64.0,59.94\n",
        "EPIC-KITCHENS/P01/videos/P01_01.MP4": "",
        "EPIC-KITCHENS/P01/rgb_frames/P01_01.mp4": "not looked at",
    }
    [source] = official("epic_kitchens_100", tmp_path, files).sources
    assert timed(source.steps) == [
        ("take cup", 1.05, 2),
        ("open tap", 1.05, 9),
        ("take plate", 1.05, 9),
        ("grab the plate", 62.5, 64),
    ]
    cup, tap, plate, again = (step.action for step in source.steps)
    assert plate == again and len({cup, tap, plate}) == 3
    assert source.media.name == "P01_01.MP4"


def test_perception_test(tmp_path):
    def segment(label, start, end, **more):
        return {"label": label, "timestamps": [start, end], "frame_ids": [0, 1], **more}

    def video(**tasks):
        return {"video_1": {"metadata": {"frame_rate": 30, "num_frames": 600}, **tasks}}

    speech = segment(" Human:Speech", 500_000, 1_500_000, is_visible=0)
    sounds = [
        speech,
        segment("Interaction:hitting", 2_000_000, 2_100_000, is_visible=1),
        segment("Human:other", 3_000_000, 4_000_000, is_visible=1),
        segment("Muted", 5_000_000, 6_000_000),
        segment("Object:sound", "7", "8"),
    ]
    actions = [segment("Opening something", 0, 2_866_667), segment("Other", 3_000_000, 4_000_000)]
    asked = [
        {"question": "Is it on?", "options": ["no", "yes", "unsure"], "answer_id": 1},
        {"question": "What fell?", "options": ["cup", "pen", "box"]},
    ]
    files = {
        "action_localisation_train.json": video(action_localisation=actions),
        "sound_localisation_train.json": video(sound_localisation=sounds),
        "challenge_sound_localisation_train.json": video(sound_localisation=[speech]),
        "mc_question_train.json": video(mc_question=asked),
        "videos/video_1.mp4": "",
    }
    conversion = official("perception_test", tmp_path, files)
    [source] = conversion.sources
    assert timed(source.steps) == [("Opening something", 0, 2.866667)]
    assert timed(source.events) == [("Human:Speech", 0.5, 1.5), ("Interaction:hitting", 2, 2.1)]
    assert [event.modality for event in source.events] == ["audio", "both"]
    assert source.unplaced == (
        Unplaced("event", "Human:other", Span(3, 4)),
        Unplaced("event", "Muted", Span(5, 6)),
        Unplaced("event", "Object:sound", None),
        Unplaced("step", "Other", Span(3, 4)),
    )
    assert source.questions == (Question("Is it on?", "yes"), Question("What fell?"))
    assert (source.annotated_s, bool(source.media)) == (20, True)
    assert reasons(conversion) == {"unreadable_time": 1}


def test_r_avst(tmp_path):
    def when(name, times):
        return {"Q": "When?", "A": f"<answer>\n<object>{name}</object>\n<when>{times}</when>"}

    def where(question, *names):
        boxes = "".join(
            f"<object>{n}</object>\n<where>\n1.4: [1, 2, 3, 4]\n</where>" for n in names
        )
        return {"Q": question, "A": boxes}

    event = {
        "AV Temporal Reasoning": [when("Drum", "[1.4, 4.3]"), when("Bus", "[20.0, 30.1]")],
        "AV ST Reasoning": [when("drum", "[1.4, 4.3]"), when("Cat", "soon")],
        "AV Spatial Reasoning": [
            where("What visible object(s) make sound between 1.39 and 4.319, and", "drum", "A man"),
            where("What silent object(s) can be seen between 8.0 and 9.5, and", "Wall"),
        ],
    }
    videos = [{"video_name": ID, "duration": 30.05, "annotation": [event]}]
    conversion = official("r_avst", tmp_path, {"Annotations/xml_train_QA.json": videos})
    [source] = conversion.sources
    assert timed(source.events) == [
        ("A man", 1.39, 4.319),
        ("Drum", 1.39, 4.319),
        ("Bus", 20, 30.05),
    ]
    assert source.labels == {"A man", "Drum", "Bus", "Cat"}
    assert (source.events_marked, source.annotated_s, source.resolution_s) == (False, 30.05, 0)
    assert reasons(conversion) == {"malformed_row": 1}


def test_wasd(tmp_path):
    rows = f"{ID}_0-30,0\n{ID}_30-55,0\n{ID}_30-55,1\n{ID}_60-90,1\n{ID}_9-9,0\nnameless,0\n"
    files = {
        "eval/wasd_metadata.csv": "Video,Delayed Speech\n" + rows,
        f"WASD/orig_videos/trainval/{ID}_0-30.mp4": "",
    }
    wasd = official("wasd", tmp_path, files)
    assert [(s.origin_id, s.in_sync, s.annotated_s, bool(s.media)) for s in wasd.sources] == [
        (ID, True, 30, True),
        (ID, False, 25, False),
        (ID, False, 30, False),
    ]
    assert wasd.sources[1].link == youtube(ID, Span(30, 55))
    assert reasons(wasd) == {"duplicate_row": 1, "malformed_row": 2}


SEMANTIC = (
    "vid,uid,s_min,s_sec,a_obj,split,label\n"
    f"{ID},{ID}_4000_9000,0,4,h orse,val,v1s\n"
    f"{OTHER}_2,{OTHER}_2,0,0,guitar_violin,val,v1m\n"
    f"{OTHER},{OTHER}_70000_80000,1,10,dog,val,v2\n"
)


def test_avsbench_first_release(tmp_path):
    s4 = f"name,start,category,split\n{ID},4,dog_barking,val\n"
    ms3 = f"anything,split\n{OTHER}_2,val\nbaby_dog_2_1,val\n"
    files = {
        "avsbench_data/Single-source/s4_meta_data.csv": s4,
        "avsbench_data/Multi-sources/ms3_meta_data.csv": ms3,
        f"avsbench_data/Single-source/s4_data/raw_videos/val/dog_barking/{ID}.mp4": "",
        f"avsbench_data/Multi-sources/ms3_data/raw_videos/{OTHER}_2.mp4": "",
        "metadata.csv": SEMANTIC,
    }
    avs = official("avsbench", tmp_path, files)
    assert [(s.video_id, s.origin_id, s.tags, bool(s.media)) for s in avs.sources] == [
        (ID, ID, ("dog_barking",), True),
        (f"{OTHER}_2", OTHER, (), True),
        (f"{OTHER}_70000_80000", OTHER, ("dog",), False),
        ("baby_dog_2_1", "baby_dog_2_1", (), False),
    ]
    assert not avs.rejections


@pytest.mark.parametrize("name", [ID, f"{ID}_4000_9000"])
def test_avsbench_semantic_release(tmp_path, name):
    files = {"avs_released/metadata.csv": SEMANTIC + "a,a,0,0,dog,val,v9\n", f"raw/{name}.mp4": ""}
    avs = official("avsbench", tmp_path, files)
    s4, ms3, later, _ = avs.sources
    assert (s4.video_id, s4.tags, s4.media.stem, s4.link) == (ID, ("horse",), name, None)
    assert (ms3.tags, ms3.link) == (("guitar", "violin"), None)
    assert later.link == youtube(OTHER, Span(70, 80))
    assert reasons(avs) == {"malformed_row": 1}


def test_maverix(tmp_path):
    lines = '{"clip": "0042", "q": "Who claps?", "start": 3}\n{"clip": "0042", "q": ""}\n'
    lay_out(tmp_path, {"test.jsonl": lines, "videos/0042.mp4": ""})
    fields = {"annotations": tmp_path / "test.jsonl", "media": tmp_path / "videos"}
    maverix = converted("maverix", columns={"video": "clip", "label": "q"}, **fields)
    [source] = maverix.sources
    assert (source.questions, source.events) == ((Question("Who claps?"),), ())
    assert (source.media.name, reasons(maverix)) == ("0042.mp4", {"no_label": 1})
    with pytest.raises(InputError, match="no column 'video'"):
        converted("maverix", **fields)
    with pytest.raises(InputError, match=r"\.annotations: maverix needs its file of questions"):
        converted("maverix", root=tmp_path)


DOWNLOADS = [each for each in CONVERTERS.entries.values() if not each.takes_table]


@pytest.mark.parametrize("converter", DOWNLOADS, ids=lambda each: each.name)
@pytest.mark.parametrize("content", ["", "<html>Sign in</html>", '"text"', "[[1], 2]", '{"a": 1}'])
def test_a_wrong_file_is_an_error_or_gives_no_annotation(tmp_path, converter, content):
    with pytest.raises(InputError, match=r"sources\[0\]\.root: .* lacks an annotation file"):
        converted(converter.name, root=tmp_path)
    try:
        conversion = official(converter.name, tmp_path, {converter.known_by[0]: content})
    except InputError as error:
        assert str(tmp_path / converter.known_by[0]) in str(error)
    else:
        assert not conversion.kept


@pytest.mark.parametrize(
    ("dataset", "fields", "message"),
    [
        ("av", {}, r"\.dataset: there is no dataset 'av'. Did you mean 'ave'"),
        ("ave", {}, r"\.root: ave needs the folder"),
        ("ave", {"annotations": "x.csv"}, r"\.annotations: ave does not use this field"),
        ("ave", {"columns": {"a": "b"}}, r"\.columns: ave does not use this field"),
        ("table", {}, r"\.media: table needs"),
        ("table", {"columns": {"a": "b"}}, r"\.columns: there is no `annotations`"),
    ],
)
def test_a_wrong_entry_names_its_field(dataset, fields, message):
    with pytest.raises(InputError, match=message):
        converted(dataset, **fields)


def test_the_manifest_overrides_name_licence_media_and_resolution(tmp_path):
    lay_out(tmp_path, {"Annotations.txt": "Bark&a&good&1&2\n", "AVE/a.mp4": "", "mine/a.mp4": ""})
    assert converted("ave", root=tmp_path).sources[0].license == "none stated"
    fields = {"name": "x", "license": "mine", "media": tmp_path / "mine", "resolution_s": 0}
    [source] = converted("ave", root=tmp_path, **fields).sources
    assert (source.id, source.converter, source.license) == ("x/a", "ave", "mine")
    assert (source.media, source.resolution_s) == (tmp_path / "mine/a.mp4", 0)
