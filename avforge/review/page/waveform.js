/** The waveform, with the answer's spans on it and the clip's edit list below. */
import { $, clock, fill, h } from "./dom.js";
import * as player from "./player.js";

const LONG_CLIP_S = 300;
const MOST_PIXELS_A_SECOND = 600;
const RULER_PX = 16;
const TICKS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800];

let surfer, regions, ruler, ghosts, duration, zoom, adding;
const playhead = h("i", { className: "playhead" });

const percent = (seconds) => `${(100 * seconds) / duration}%`;

/** wavesurfer draws in a shadow tree, where only `part` names can be styled. */
function block(part, { start, end }, text = "", title = text) {
  const element = h("div", { title }, text);
  element.part = part;
  Object.assign(element.style, { left: percent(start), width: percent(end - start) });
  return element;
}

function lane(name, blocks) {
  const element = h("div", {}, blocks);
  element.part = "lane";
  element.dataset.name = name;
  return blocks.length ? element : null;
}

function editList({ cuts, labels }) {
  const pieces = (track) =>
    cuts
      .filter((cut) => cut.track === track)
      .map((cut) => {
        const text = `${cut.source} from ${cut.source_start.toFixed(2)} s`;
        return block(cut.borrowed ? "piece borrowed" : "piece", cut, text);
      });
  return [
    ...["both", "picture", "sound"].map((track) => lane(track === "both" ? "source" : track, pieces(track))),
    lane("label", labels.map((label) => block("piece label", label, label.text))),
  ];
}

function overlayOf(reference) {
  const seams = new Set(reference.cuts.map((cut) => cut.start).filter(Boolean));
  const unseen = { start: reference.given_s, end: duration };
  const overlay = h("div", {}, [
    unseen.end > unseen.start && block("area unseen", unseen, "not given to a model"),
    reference.edits.map((edit) => block("area edit", edit, edit.text)),
    reference.landmarks.map((mark) => block("area landmark", mark, mark.text)),
    [...seams].map((time) => block("seam", { start: time, end: time })),
  ]);
  overlay.part = "overlay";
  return overlay;
}

/** `changed(index, start, end)` is told of a dragged span, with no index for a new one. */
export function show({ clip, mentions }, loading, reference, { changed, picked, drawable }) {
  surfer?.destroy();
  [duration, zoom, ruler] = [clip.duration, 1, null];
  const named = lane("named", mentions.map((each) => block("piece label", each, each.text)));
  const lanes = [...(reference && clip.fps ? editList(reference) : []), named].filter(Boolean);
  fill($("lane-names"), lanes.map((each) => h("span", {}, each.dataset.name)));
  // The wave takes what the lanes leave, so that the picture above never moves.
  const height = $("wave").clientHeight - $("lane-names").clientHeight - RULER_PX;
  $("tracks").style.setProperty("--wave-height", `${height}px`);
  $("zoom").ariaPressed = "false";

  const { color } = getComputedStyle($("wave"));
  const own = (surfer = WaveSurfer.create({
    container: $("wave"),
    media: player.media,
    peaks: [loading.levels ?? [0]],
    duration,
    height,
    waveColor: color,
    progressColor: color,
    cursorColor: getComputedStyle(document.body).color,
    cursorWidth: 2,
    barHeight: 0.72,
    hideScrollbar: true,
    autoCenter: false,
  }));
  ghosts = h("div");
  own.getWrapper().append(ghosts, ...(reference ? [overlayOf(reference)] : []), ...lanes);
  own.on("scroll", showView);
  own.on("ready", () => (document.body.dataset.waveform = loading.levels && player.media.src));
  // An hour takes a moment to measure, and the rest can be used meanwhile.
  const redraw = (levels) => own === surfer && own.load(player.media.src, [levels], duration);
  if (!loading.levels) loading.peaks.then(redraw).catch(() => {});

  regions = own.registerPlugin(WaveSurfer.Regions.create());
  regions.on("region-update", (region, side) => player.seek(region[side ?? "start"]));
  regions.on("region-updated", ({ id, start, end }) => changed(Number(id), start, end));
  regions.on("region-clicked", ({ id }) => picked(Number(id)));
  regions.on("region-created", (region) => {
    if (!adding) queueMicrotask(() => changed(null, region.start, region.end));
  });
  if (drawable) regions.enableDragSelection({ color: "var(--answer-fill)" }, 8);
  return new Promise((ready) => own.once("ready", () => ready(showRuler())));
}

export function drawSpans(spans, selected, original, others) {
  adding = true;
  regions.clearRegions();
  spans.forEach(({ start, end, text }, index) => {
    if (start === null) return;
    const content = h("span", {}, text);
    const color = start === end ? "var(--answer)" : "var(--answer-fill)";
    const minLength = start === end ? 0 : 0.01;
    const region = regions.addRegion({ id: String(index), start, end, content, color, minLength });
    if (index === selected) region.element?.part.add("selected");
  });
  adding = false;
  fill(ghosts, original.map((span) => block("ghost", span)));
  const dots = [...spans, ...others].filter((span) => span.start !== null);
  fill($("overview"), h("b"), dots.map((span) => block(others.includes(span) ? "landmark" : "", span)), playhead);
  showView();
}

function showRuler() {
  if (ruler) surfer.unregisterPlugin(ruler);
  const perSecond = (surfer.getWidth() * zoom) / duration;
  const every = TICKS_S.find((seconds) => seconds * perSecond >= 70) ?? TICKS_S.at(-1);
  const label = (seconds) => (duration > LONG_CLIP_S && every >= 1 ? clock(seconds) : +seconds.toFixed(1));
  ruler = surfer.registerPlugin(
    WaveSurfer.Timeline.create({
      height: RULER_PX,
      timeInterval: every,
      primaryLabelSpacing: 1,
      formatTimeCallback: (seconds) => String(label(seconds)),
    }),
  );
}

function showView() {
  const start = (surfer.getScroll() / (surfer.getWidth() * zoom)) * duration;
  const view = $("overview").querySelector("b");
  if (view) Object.assign(view.style, { left: percent(start), width: `${100 / zoom}%` });
}

function zoomTo(factor, centre) {
  if (!surfer.getDecodedData()) return;
  const width = surfer.getWidth();
  const most = Math.min(MOST_PIXELS_A_SECOND * duration, 400_000) / width;
  zoom = Math.max(1, Math.min(factor, most));
  surfer.zoom(zoom > 1 ? (width * zoom) / duration : 0);
  surfer.setScroll((centre / duration) * width * zoom - width / 2);
  $("zoom").ariaPressed = String(zoom > 1);
  showRuler();
  showView();
}

export const zoomBy = (factor) => zoomTo(zoom * factor, player.time());

function zoomOn({ start, end }) {
  zoomTo(duration / Math.max(2 * (end - start), 4), (start + end) / 2);
}

export const toggleZoom = (span) => (zoom > 1 ? zoomTo(1, 0) : zoomOn(span));

/** In a long clip, a span is a sliver until it is zoomed on. */
export function bringIntoView(span) {
  if (zoom > 1 || duration > LONG_CLIP_S) zoomOn(span);
}

export function tick() {
  if (duration) playhead.style.left = percent(player.time());
}

$("overview").onclick = (event) => {
  const { left, width } = $("overview").getBoundingClientRect();
  player.seek(((event.clientX - left) / width) * duration);
  zoomTo(zoom, player.time());
};
