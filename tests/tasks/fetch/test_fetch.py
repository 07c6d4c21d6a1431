import sys

import pytest
from filelock import FileLock

from avforge.converters import CONVERTERS, Converter, Row, Tags, convert
from avforge.core.clock import Span
from avforge.core.errors import BuildError, InputError
from avforge.core.manifest import Manifest, SourceEntry
from avforge.core.source import Link
from avforge.tasks.fetch import Refusal, dead_list, fetch
from avforge.tasks.fetch.download import DownloadFailed, Gone, Throttled, failure_of
from tests.converters.samples import lay_out
from tests.tasks.fetch.host import RATE, frame_numbers, make_video, sound_start


def manifest_of(folder, *entries):
    return Manifest(name="t", workspace=folder / "work", sources=entries, run={"workers": 1})


@pytest.fixture
def dataset(tmp_path, host, monkeypatch):
    """Makes the manifest of a dataset of {id: (hosted name, window)}."""

    def make(clips, annotated_s=None):
        rows = [
            Row("row", name, Tags(), link=Link(host.url(file), window), annotated_s=annotated_s)
            for name, (file, window) in clips.items()
        ]
        converter = Converter("web", "", "", lambda _: rows, media_folders=("data/clips",))
        monkeypatch.setitem(CONVERTERS.entries, "web", converter)
        return manifest_of(tmp_path, SourceEntry(dataset="web", root=tmp_path))

    return make


def statuses(report):
    return [outcome.status for outcome in report.outcomes]


def media(manifest):
    return {s.video_id: s.media for s in convert(manifest.sources[0], where="m").sources}


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv"])
def test_clips_hold_exactly_their_windows(dataset, host, tmp_path, name):
    host.files[name] = make_video(tmp_path / name, "-c:a", "aac" if name == "v.mp4" else "flac")
    windows = {"-a": Span(2.5, 4.5), "b": Span(0, 1), "c": Span(7, 8.5)}
    manifest = dataset({clip: (name, window) for clip, window in windows.items()})
    seen = []
    report = fetch(manifest, progress=lambda outcome, done, total: seen.append((done, total)))
    assert (statuses(report), seen) == (["fetched"] * 3, [(1, 3), (2, 3), (3, 3)])
    for clip, (first, end) in {"-a": (75, 135), "b": (0, 30), "c": (210, 240)}.items():
        file = media(manifest)[clip]
        assert frame_numbers(file) == list(range(first, end))
        assert sound_start(file) == pytest.approx(float(first / RATE), abs=0.001)
        assert abs(first / RATE - windows[clip].start) <= 0.5 / RATE

    # One look at the page and one download served all three, and nothing is left over.
    assert len(host.requests) == 2
    assert sorted(p.name for p in (tmp_path / "data/clips").iterdir()) == [
        "-a.mp4",
        "b.mp4",
        "c.mp4",
    ]
    assert not [path for path in (tmp_path / "work/cache").rglob("*") if path.is_file()]
    again = fetch(manifest)
    assert (again.present, again.outcomes, len(host.requests)) == (3, (), 2)


def test_picture_and_sound_hosted_apart_stay_in_step(dataset, host, tmp_path):
    make_video(tmp_path / "v.mpd", "-bf", 0, "-g", 60, "-seg_duration", 2, "-use_editlist", 1)
    host.files = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    manifest = dataset({"a": ("v.mpd", Span(5, 6))})
    # A missing fragment would shift all that follows it.
    held = host.files.pop("chunk-stream0-00002.m4s")
    assert statuses(fetch(manifest)) == ["failed"]
    host.files["chunk-stream0-00002.m4s"] = held
    assert statuses(fetch(manifest)) == ["fetched"]
    assert frame_numbers(media(manifest)["a"]) == list(range(150, 180))
    assert sound_start(media(manifest)["a"]) == pytest.approx(float(150 / RATE), abs=0.001)


def test_a_tables_video_arrives_unchanged(tmp_path, host, video):
    host.files["v"] = video
    rows = f"a.mov,1,2,x,{host.url('v')}\nb,1,2,x,\nc,1,2,x,file:///c.mp4\n"
    lay_out(tmp_path, {"t.csv": "video,start,end,label,url\n" + rows})
    entry = SourceEntry(dataset="table", annotations=tmp_path / "t.csv", media=tmp_path)
    homeless = fetch(manifest_of(tmp_path, entry.model_copy(update={"media": None})))
    assert "no `media` folder" in homeless.refusals[0].reason
    report = fetch(manifest := manifest_of(tmp_path, entry))
    assert media(manifest)["a"].read_bytes() == video
    assert report.refusals == (
        Refusal("table", 1, "the table gives no `url`"),
        Refusal("table", 1, "t.csv row 4: 'file:///c.mp4' is not an http or https URL"),
    )


def test_only_the_videos_asked_for(dataset, host, video):
    host.files["b"] = video
    manifest = dataset({"a": ("a", None), "b": ("b", None)})
    assert fetch(manifest, only=[]).outcomes == ()
    assert [outcome.source_id for outcome in fetch(manifest, only=["web/b"]).outcomes] == ["web/b"]
    assert {name for name, _ in host.requests} == {"b"}


def test_the_dead_are_not_tried_again_unless_asked(dataset, host, video):
    host.files["gone"] = 410
    manifest = dataset({"a": ("lost", None), "b": ("gone", None)})
    assert statuses(fetch(manifest)) == ["dead", "dead"]
    host.files["lost"], host.requests = video, []
    report = fetch(manifest)
    assert (report.count("dead"), host.requests) == (2, [])
    assert "404" in report.outcomes[0].detail
    assert statuses(fetch(manifest, retry_dead=True)) == ["fetched", "dead"]
    stored = dead_list(manifest).read_text()
    assert ("/gone" in stored, "/lost" in stored, '"format_version": 1' in stored) == (
        True,
        False,
        True,
    )


@pytest.mark.parametrize("trouble", [403, 429, 503, b"not a video", "half"])
def test_trouble_is_not_death(dataset, host, video, tmp_path, trouble):
    host.files["v.mp4"] = video[: len(video) // 2] if trouble == "half" else trouble
    manifest = dataset({"a": ("v.mp4", None)})
    assert statuses(fetch(manifest)) == ["failed"]
    assert not dead_list(manifest).exists() and not (tmp_path / "data").exists()
    host.files["v.mp4"] = video
    assert statuses(fetch(manifest)) == ["fetched"]


def test_a_page_of_several_videos_is_not_guessed_at(dataset, host):
    host.files["p.html"] = b'<html><video src="1.mp4"></video><video src="2.mp4"></video></html>'
    [outcome] = fetch(dataset({"a": ("p.html", None)})).outcomes
    assert (outcome.status, "list of videos" in outcome.detail) == ("failed", True)


@pytest.mark.parametrize(("status", "tried"), [(429, 1), (503, 10)])
def test_a_host_in_trouble_is_left_alone(dataset, host, status, tried):
    names = [f"v{number:02d}" for number in range(12)]
    host.files = dict.fromkeys(names, status)
    report = fetch(dataset({name: (name, None) for name in names}))
    assert len({name for name, _ in host.requests}) == tried
    assert report.count("failed") == 12
    assert report.outcomes[-1].detail.startswith("not tried")


def test_a_broken_download_goes_on_where_it_stopped(dataset, host, video):
    host.files["v.mp4"], host.stops_at = video, len(video) // 2
    manifest = dataset({"a": ("v.mp4", None)})
    assert (statuses(fetch(manifest)), media(manifest)) == (["failed"], {"a": None})
    host.stops_at = None
    assert statuses(fetch(manifest)) == ["fetched"]
    assert 0 < host.requests[-1][1] <= len(video) // 2
    assert media(manifest)["a"].read_bytes() == video


def test_an_interrupted_run_keeps_what_it_finished(dataset, host, video):
    def interrupt(*_):
        raise KeyboardInterrupt

    host.files = {"a": video, "b": video}
    manifest = dataset({"a": ("a", None), "b": ("b", None)})
    with pytest.raises(KeyboardInterrupt):
        fetch(manifest, progress=interrupt)
    report = fetch(manifest)
    assert (report.present, statuses(report)) == (1, ["fetched"])


def test_a_video_that_is_not_the_annotated_one_is_dead(dataset, host, video, tmp_path):
    host.files = {"v.mp4": video, "mute.mp4": make_video(tmp_path / "mute.mp4", "-an")}
    clips = {"a": ("v.mp4", Span(5, 15)), "b": ("v.mp4", None), "c": ("mute.mp4", Span(0, 1))}
    report = fetch(dataset(clips, annotated_s=10))
    assert [(outcome.status, outcome.detail) for outcome in report.outcomes] == [
        ("dead", "the video lasts 8.0 s, but its window ends at 15 s"),
        ("dead", "the video lasts 8.0 s, but 10.0 s were annotated"),
        ("dead", "the video has no sound"),
    ]
    assert statuses(fetch(dataset({"a": ("v.mp4", Span(5, 6))}))) == ["fetched"]


def test_a_dataset_with_no_windows_is_refused(tmp_path):
    lay_out(tmp_path, {"Annotations.txt": "Bark&a&good&1&4\nBark&b&good&2&5\n", "AVE/a.mp4": ""})
    report = fetch(manifest_of(tmp_path, SourceEntry(dataset="ave", root=tmp_path)))
    [refusal] = report.refusals
    assert (report.present, report.outcomes, refusal.dataset, refusal.videos) == (1, (), "ave", 1)
    assert "does not record where a clip lies" in refusal.reason


def test_nothing_is_written_outside_the_folder_or_over_a_link(dataset, host, tmp_path):
    (tmp_path / "data/clips").mkdir(parents=True)
    (tmp_path / "data/clips/linked.mp4").symlink_to("elsewhere")
    clips = dict.fromkeys(("../up", ".hidden", "x" * 300, "linked"), ("v.mp4", None))
    report = fetch(dataset(clips | {"back": ("v.mp4", Span(3, 1))}))
    assert (len(report.refusals), report.outcomes, host.requests) == (5, (), [])


def test_two_sources_cannot_claim_one_file(tmp_path, host, video):
    host.files["one"] = video
    entries = []
    for name in ("one", "two"):
        lay_out(tmp_path, {name: f"video,start,end,label,url\na,1,2,x,{host.url(name)}\n"})
        fields = {"name": name, "annotations": tmp_path / name, "media": tmp_path}
        entries.append(SourceEntry(dataset="table", **fields))
    [refusal] = fetch(manifest_of(tmp_path, *entries)).refusals
    assert (refusal.dataset, "one keeps other footage" in refusal.reason) == ("two", True)


def test_errors_that_stop_the_run(dataset, host, video, tmp_path, monkeypatch):
    host.files["v.mp4"] = video
    manifest = dataset({"a": ("v.mp4", None)})
    with pytest.raises(InputError, match="no cookie file"):
        fetch(manifest, cookies=tmp_path / "absent")
    with FileLock(tmp_path / "work/.fetch.lock"), pytest.raises(BuildError, match="another fetch"):
        fetch(manifest)
    (tmp_path / "data").write_text("a file where the folder should be")
    with pytest.raises(BuildError, match=r"cannot go on: .*data"):
        fetch(manifest)
    monkeypatch.setitem(sys.modules, "yt_dlp", None)
    with pytest.raises(InputError, match=r'pip install "\.\[fetch\]"'):
        fetch(manifest)


@pytest.mark.parametrize(
    ("message", "meaning"),
    [
        ("Video unavailable", Gone),
        ("Video unavailable. This video has been removed by the uploader", Gone),
        ("Private video. Sign in if you've been granted access to this video", Gone),
        ("Video unavailable. This content isn't available, try again later.", Throttled),
        ("Video unavailable. This content isn\u2019t available.", Throttled),
        ("Sign in to confirm you\u2019re not a bot.", Throttled),
        ("Sign in to confirm your age.", DownloadFailed),
        ("Video unavailable. Playback on other websites has been disabled", DownloadFailed),
        ("Unable to download webpage: Temporary failure in name resolution", DownloadFailed),
        ("unable to download video data: HTTP Error 404: Not Found", DownloadFailed),
        ("unable to write data: [Errno 28] No space left on device", BuildError),
    ],
)
def test_what_yt_dlp_says(message, meaning):
    assert type(failure_of(f"ERROR: [youtube] abc: {message}")) is meaning


def test_an_excluded_video_is_not_downloaded(dataset, host):
    manifest = dataset({"a": ("a.mp4", None), "b": ("b.mp4", None)})
    report = fetch(manifest.model_copy(update={"exclude": ("web/a",)}))
    assert [outcome.source_id for outcome in report.outcomes] == ["web/b"]
