/** The clip: playing, stepping and looping it, and having the next one ready. */
import * as api from "./api.js";
import { $, clock, fill, h, toMillisecond } from "./dom.js";

const SPEEDS = [1, 0.5, 0.25, 2];
const KEPT = 3;
// A time exactly on a frame's edge can round down to the frame before.
const INSIDE_FRAME = 1e-4;

const loaded = new Map();
let clip, speed = 1, loop = null;
export let media = h("video");

/** Starts fetching a clip. A browser has few connections, so old clips are let go. */
export function load({ path, fps }) {
  const entry = loaded.get(path) ?? {
    element: h(fps ? "video" : "audio", { src: `clips/${path}`, preload: "auto", playsInline: true }),
    peaks: api.peaks(path),
  };
  entry.peaks.then((levels) => (entry.levels = levels)).catch(() => loaded.delete(path));
  loaded.delete(path);
  loaded.set(path, entry);
  for (const [old, { element }] of [...loaded].slice(0, -KEPT)) {
    if (element === media) continue;
    element.removeAttribute("src");
    element.load();
    loaded.delete(old);
  }
  return entry;
}

export function show(next, onError) {
  media.pause();
  clip = next;
  const loading = load(clip);
  const element = (media = loading.element);
  media.playbackRate = speed;
  media.onclick = toggle;
  media.onerror = () => {
    loaded.delete(next.path);
    if (media === element) onError("This browser cannot fetch or play the clip.");
  };
  if (media.error) media.onerror();
  setLoop(null);
  fill($("screen"), media);
  $("screen").hidden = !clip.fps;
  return loading;
}

export const time = () => media.currentTime;
const frame = () => Math.floor((time() + INSIDE_FRAME / 2) * clip.fps);

/** The playhead as an answer would give it. */
export const moment = () => toMillisecond(time() - (clip.fps ? INSIDE_FRAME : 0));

export function seek(seconds) {
  media.currentTime = Math.min(Math.max(seconds, 0), clip.duration);
}

/** Puts a clip at its starting point, unless it is there already. */
export function cue(element, seconds) {
  if (Math.abs(element.currentTime - seconds) > 0.001) element.currentTime = seconds;
}

// A browser refuses until the first click or key, and a later seek may abort it.
export const play = () => media.play().catch(() => {});
export const toggle = () => (media.paused ? play() : media.pause());

export function step(direction) {
  if (!clip.fps) return seek(time() + direction);
  media.pause();
  const last = Math.round(clip.duration * clip.fps) - 1;
  const from = Math.min(frame(), last);
  seek(Math.min(Math.max(from + direction, 0), last) / clip.fps + INSIDE_FRAME);
}

export const jump = (direction) => seek(time() + direction * (clip.fps ? 1 : 10));

export function cycleSpeed() {
  media.playbackRate = speed = SPEEDS[(SPEEDS.indexOf(speed) + 1) % SPEEDS.length];
  $("speed").firstChild.textContent = `${speed}×`;
}

export const isLooping = () => loop !== null;

/** `span` is a function, so that the loop follows a span that is being dragged. */
export function setLoop(span) {
  loop = span;
  $("loop").ariaPressed = String(isLooping());
}

/** Called on every animation frame. */
export function tick() {
  if (!clip) return;
  if (loop && (media.ended || (!media.paused && time() >= loop().end))) {
    seek(loop().start);
    play();
  }
  const place = clip.fps ? `frame ${frame()}` : clock(time());
  const text = `${time().toFixed(3)} of ${clip.duration.toFixed(1)} s · ${place}`;
  const label = media.paused ? "Play" : "Pause";
  if ($("clock").value !== text) $("clock").value = text;
  if ($("play").firstChild.textContent !== label) $("play").firstChild.textContent = label;
}
