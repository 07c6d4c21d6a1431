"""Other programs' views of a clip, each compared with PyAV's reading of it from start to end."""

import base64
import shutil
import subprocess
from contextlib import contextmanager

import av
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from avforge.renderers import h264
from tests.renderers.cases import in_order

THUMBNAIL = 40, 24

_WATCH = """async ([data, rate, numbers, [width, height]]) => {
    const video = Object.assign(document.createElement("video"), {muted: true});
    const canvas = new OffscreenCanvas(width, height).getContext("2d");
    canvas.imageSmoothingQuality = "high";
    const failed = new Promise((_, fail) => video.onerror = () => fail(video.error.message));
    const next = event => Promise.race([failed, new Promise(go => video["on" + event] = go)]);
    const shown = () => {
        const frame = new VideoFrame(video);
        canvas.drawImage(frame, 0, 0, width, height);
        const green = canvas.getImageData(0, 0, width, height).data.filter((_, n) => n % 4 == 1);
        const seen = [Math.round(frame.timestamp * rate / 1e6), [...green]];
        frame.close();
        return seen;
    };
    document.body.replaceChildren(video);
    video.src = "data:video/mp4;base64," + data;
    await next("loadeddata");
    const played = [], sought = [];
    video.ontimeupdate = () => played.push(shown());
    await Promise.all([next("ended"), video.play()]);
    video.ontimeupdate = null;
    const decoded = video.getVideoPlaybackQuality().totalVideoFrames;
    for (const number of numbers) {
        const presented = new Promise(go => video.requestVideoFrameCallback(go));
        video.currentTime = (number + 0.5) / rate;
        await next("seeked");
        await Promise.race([presented, new Promise(go => setTimeout(go, 5000))]);
        sought.push(shown());
    }
    return {decoded, played, sought};
}"""


def around_seams(path):
    """The first and last frames, and those on both sides of each change of encoder, backwards."""
    with av.open(path) as container:
        ids = [h264.set_id_of(bytes(each)) for each in container.demux(video=0) if each.size]
    seams = [n for n in range(1, len(ids)) if ids[n] != ids[n - 1]]
    near = {0, len(ids) - 1, *(seam + step for seam in seams for step in (-1, 0, 1))}
    return sorted(near & set(range(len(ids))), reverse=True)


def rate_of(path):
    with av.open(path) as container:
        return float(container.streams.video[0].average_rate)


def thumbnail(rgb):
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24")
    return frame.reformat(*THUMBNAIL, interpolation="AREA").to_ndarray()[..., 1].astype(float)


def thumbnails(path):
    with av.open(path) as container:
        return [thumbnail(each.to_ndarray(format="rgb24")) for each in container.decode(video=0)]


def assert_shows(shown, expected):
    """No expected frame is more like a shown one than that of its number.

    Levels are left out, since readers convert colours, and HDR above all, each in its own way.
    """

    def standardised(picture):
        return (np.ravel(picture) - np.mean(picture)) / max(np.std(picture), 16)

    candidates = np.array([standardised(each) for each in expected])
    for number, picture in shown:
        errors = np.abs(candidates - standardised(picture)).mean(axis=1)
        assert errors[number] < min(0.25, 1.1 * errors.min() + 0.01), (number, errors.argmin())


def assert_same_in_ffmpeg(program, path):
    def decode(*arguments):
        command = [program, "-nostdin", "-v", "warning", "-xerror", *map(str, arguments)]
        done = subprocess.run([*command, "-f", "rawvideo", "-"], capture_output=True, check=True)
        assert done.stderr == b""
        return done.stdout

    frames, rate = in_order(path), rate_of(path)
    assert decode("-i", path) == b"".join(frames)
    for number in around_seams(path):
        time = f"{max(0, number - 0.25) / rate:.6f}"
        assert decode("-ss", time, "-i", path, "-frames:v", 1) == frames[number], number


def assert_same_by_index(path, count, frames, sought):
    expected = thumbnails(path)
    assert count == len(frames) == len(expected)
    assert_shows(enumerate(map(thumbnail, frames)), expected)
    for number in around_seams(path):
        assert np.array_equal(sought(number), frames[number]), number


@contextmanager
def chromium_page():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page()
        browser.close()


def assert_plays(page, path):
    """A loaded machine may drop frames from the screen, but must show no wrong one."""
    expected, numbers = thumbnails(path), around_seams(path)
    data = base64.b64encode(path.read_bytes()).decode()
    watched = page.evaluate(_WATCH, [data, rate_of(path), numbers, THUMBNAIL])
    assert watched["decoded"] >= len(expected)
    assert [number for number, _ in watched["sought"]] == numbers
    assert_shows(watched["played"] + watched["sought"], expected)
