/** Shows one item at a time, and saves what the reviewer says of it. */
import { Answer } from "./answer.js";
import * as api from "./api.js";
import * as captions from "./captions.js";
import { $, clock, fill, h } from "./dom.js";
import { bind } from "./keys.js";
import * as player from "./player.js";
import { Queue } from "./queue.js";
import { trailOf } from "./trail.js";
import * as waveform from "./waveform.js";

const LEAD_IN_S = 2;
const FINDINGS = {
  accepted: { valid: true, correct: true },
  corrected: { valid: true, correct: false },
  wrong: { valid: true, correct: false },
  invalid: { valid: false, correct: null },
  unsure: { valid: null, correct: null },
};

let queue, blind, errorKinds, reviewer;
/** The item on the screen, and the place of the one that is on its way there. */
let item, wanted;
/** By id, the items with edits that the server has not acknowledged. */
const unsaved = new Map();
const ahead = new Map();

function say(text, fault = false) {
  $("status").textContent = text;
  $("status").classList.toggle("fault", fault);
}

function itemOf(index, { task, reference, mine }) {
  const original = reference ? reference.answer : null;
  const answer = new Answer(task.shape, task.clip.duration, original, mine?.answer ?? original);
  const [errors, notes] = [new Set(mine?.errors), mine?.notes ?? ""];
  const landmarks = [...(reference?.edits ?? []), ...(reference?.landmarks ?? []), ...task.mentions];
  const [first] = reference ? [...answer.spans, ...landmarks] : [];
  const cue = first ? Math.max(0, first.start - LEAD_IN_S) : 0;
  const made = { index, task, reference, answer, errors, notes, landmarks, cue, saving: 0 };
  return Object.assign(made, { saved: stateOf(made) });
}

const stateOf = ({ answer, errors, notes }) => JSON.stringify([answer.rows, [...errors].sort(), notes]);
const isDirty = (shown) => stateOf(shown) !== shown.saved;
const outcomeOf = (shown) => queue.done.get(shown.task.id);

/** What can be jumped to and looped. The answer's own spans come first. */
const marks = () => [...item.answer.spans, ...item.landmarks];

function currentSpan() {
  const mark = marks()[item.answer.selected];
  if (!mark || mark.start === null) return { start: 0, end: item.task.clip.duration };
  if (mark.end > mark.start) return mark;
  return { start: Math.max(0, mark.start - 1), end: mark.end + 1 };
}

async function go(index, message = "") {
  if (!(index in queue.ids)) return;
  wanted = index;
  const id = queue.ids[index];
  let slide;
  try {
    slide = (await ahead.get(id)) ?? (await api.slide(id));
  } catch (error) {
    if (wanted === index) wanted = item?.index;
    return say(`Cannot show that item: ${error.message}`, true);
  }
  if (wanted !== index) return;
  ahead.delete(id);
  const shown = (item = unsaved.get(id) ?? itemOf(index, slide));
  const { task, reference } = shown;
  history.replaceState(null, "", `#${id}`);
  say(message);
  const loading = player.show(task.clip, (fault) => say(fault, true));
  describe();
  draw({ spans: false });
  const drawing = waveform.show(task, loading, reference, {
    changed: (...span) => edit(() => item.answer.setSpan(...span)),
    picked: (number) => edit(() => (item.answer.selected = number)),
    drawable: task.shape.spans.length > 0,
  });
  player.cue(player.media, shown.cue);
  if ($("autoplay").checked) player.play();
  await drawing;
  if (item !== shown) return;
  drawSpans();
  if (!blind && marks().length) waveform.bringIntoView(currentSpan());
  document.body.dataset.item = id;
  for (const next of new Set([queue.nextOpen(index), index + 1])) prefetch(queue.ids[next]);
}

function prefetch(id) {
  if (!id || id === item.task.id || ahead.has(id)) return;
  const slide = api.slide(id).catch(() => null);
  ahead.set(id, slide);
  slide.then((found) => {
    const element = found && player.load(found.task.clip).element;
    // Decoding from the last keyframe takes longer than all the rest.
    if (element && element !== player.media) player.cue(element, itemOf(null, found).cue);
  });
}

function describe() {
  const { task, reference, index } = item;
  const { section, number } = queue.placeOf(index);
  const trail = reference?.trail;
  fill(
    $("about"),
    h("b", {}, task.category),
    h("span", {}, `${number} of ${section.items.length.toLocaleString()}`),
    trail && [h("span", { className: trail.status }, trail.status), h("span", {}, `${trail.dataset}/${trail.video_id}`)],
  );
  $("question").textContent = task.question;
  $("answer-title").textContent = blind ? "Your answer" : `Reference · ${trail.facts.answer_origin}`;
  $("notes").value = item.notes;
  fill($("trail"), trail && trailOf(trail, outcomeOf(item)));
  $("details").scrollTop = 0;
}

function drawSpans() {
  const { answer, landmarks } = item;
  waveform.drawSpans(answer.spans, answer.selected, answer.movedFrom, landmarks);
}

function drawMarks() {
  const { answer, reference, task } = item;
  const at = (seconds) => (task.clip.fps ? `${seconds.toFixed(1)} s` : clock(seconds));
  const chips = marks().map(({ start, text }, index) => {
    const properties = { ariaPressed: String(index === answer.selected), onclick: () => visit(index) };
    return start !== null && h("button", properties, h("span", {}, text), h("small", {}, at(start)));
  });
  fill($("marks"), chips, chips.filter(Boolean).length > 1 && [h("kbd", {}, "["), h("kbd", {}, "]")]);

  captions.draw(task, reference, marks()[answer.selected], (mark) => visit(marks().indexOf(mark)));
}

function drawVerdict() {
  const { answer, errors, task } = item;
  const outcome = outcomeOf(item);
  const saving = blind ? "Save answer" : answer.edited ? "Save correction" : "Accept";
  $("save").firstChild.textContent = saving;
  $("save").className = blind ? "answered" : answer.edited ? "corrected" : "accepted";
  for (const button of $("outcomes").children) button.ariaPressed = String(button.classList.contains(outcome));
  $("reset").hidden = !answer.edited;
  const chips = Object.entries(errorKinds).map(([kind, title], index) => {
    const properties = { title, ariaPressed: String(errors.has(kind)), onclick: () => toggleError(index) };
    return h("button", properties, h("kbd", {}, index + 1), kind);
  });
  fill($("errors"), chips);
  if (isDirty(item)) unsaved.set(task.id, item);
  else if (!item.saving) unsaved.delete(task.id);
}

function draw({ spans = true } = {}) {
  const typed = () => (drawSpans(), drawMarks(), drawVerdict());
  fill($("answer"), item.answer.form({ typed, changed: draw, go: visit }));
  if (spans) drawSpans();
  drawMarks();
  drawVerdict();
  queue.draw(item.index);
}

function edit(change) {
  change();
  draw();
}

function visit(index) {
  edit(() => (item.answer.selected = index));
  if (marks()[index].start === null) return;
  waveform.bringIntoView(currentSpan());
  player.seek(currentSpan().start);
  player.play();
}

function cycleMarks(direction) {
  const count = marks().length;
  if (count) visit((item.answer.selected + direction + count) % count);
}

function toggleLoop() {
  player.setLoop(player.isLooping() ? null : currentSpan);
  if (!player.isLooping()) return;
  player.seek(currentSpan().start);
  player.play();
}

/** True once the server has it on its disk. */
async function save(outcome) {
  const shown = item;
  const { task, answer, errors, notes } = shown;
  const state = stateOf(shown);
  unsaved.set(task.id, shown);
  shown.saving++;
  try {
    const value = blind || outcome === "corrected" ? answer.value : null;
    const verdict = { ...FINDINGS[outcome], errors: [...errors], notes, answer: value };
    queue.done.set(task.id, await api.save(task.id, verdict));
    shown.saved = state;
    if (item === shown) say(`Saved as ${outcome}. Enter goes on.`);
    return true;
  } catch (error) {
    say(`Not saved: ${error.message}`, true);
    return false;
  } finally {
    if (!--shown.saving && !isDirty(shown)) unsaved.delete(task.id);
    ahead.delete(task.id);
    drawVerdict();
    queue.draw(item.index);
  }
}

async function saveAndStay(outcome) {
  const shown = item;
  if (wanted !== shown.index || !(await save(outcome))) return;
  const slide = await api.slide(shown.task.id).catch(() => null);
  if (slide && item === shown) fill($("trail"), trailOf(slide.reference.trail, true));
}

/** A key that comes before the next item is on the screen must not judge it. */
async function saveAndGoOn(outcome) {
  const shown = item;
  if (wanted !== shown.index || shown.leaving) return;
  shown.leaving = true;
  const saved = await save(outcome ?? (blind ? "answered" : shown.answer.edited ? "corrected" : "accepted"));
  shown.leaving = false;
  if (saved && wanted === shown.index) goOn(`Saved the last item as ${outcomeOf(shown)}.`);
}

function goOn(message) {
  const next = queue.nextOpen(item.index);
  if (next !== null) return go(next, message);
  player.media.pause();
  say(blind ? "All are answered. Thank you." : "All are judged. The next build applies the verdicts.");
}

/** A rejection stays one. Only A turns it into an acceptance or a correction. */
function confirm() {
  const outcome = outcomeOf(item);
  if (item.saving) return void setTimeout((shown) => item === shown && confirm(), 20, item);
  if (outcome && !isDirty(item)) return goOn();
  const stands = outcome === "invalid" || (["wrong", "unsure"].includes(outcome) && !item.answer.edited);
  saveAndGoOn(stands ? outcome : undefined);
}

/** Kinds of error and notes that come after a verdict are added to it at once. */
function amend() {
  drawVerdict();
  const shown = item;
  if (shown.saving) return void setTimeout(() => item === shown && amend(), 20);
  const outcome = outcomeOf(shown);
  const fits = shown.answer.edited === (outcome === "corrected");
  if (outcome && fits && isDirty(shown)) saveAndStay(outcome);
}

function toggleError(index) {
  const kind = Object.keys(errorKinds)[index];
  if (kind && !item.errors.delete(kind)) item.errors.add(kind);
  amend();
}

function bindKeys() {
  const change = (method, ...given) => () => edit(() => item.answer[method](...given));
  const edge = (name) => () => edit(() => item.answer.setEdge(name, player.moment()));
  const digits = (action) => Object.fromEntries([..."123456789"].map((key) => [key, () => action(key - 1)]));
  const [later, earlier] = [1, -1].map((step) => () => go(wanted + step));
  const field = () => ($("answer").querySelector("textarea") ?? $("answer").querySelector("input"))?.focus();
  const sighted = [
    ["A", "Accept, or save a correction, and go on", { a: () => saveAndGoOn() }],
    ["W", "The answer is wrong", { w: () => saveAndStay("wrong") }],
    ["X", "The task is invalid", { x: () => saveAndStay("invalid") }],
    ["U", "Unsure, which also takes a verdict back", { u: () => saveAndStay("unsure") }],
    ["1–8", "Kinds of error", digits(toggleError)],
    ["T", "Notes. Enter or Esc leaves a field.", { t: () => $("notes").focus() }],
    ["C", "Choose the next option", { c: change("chooseNext") }],
  ];
  // A blind reviewer has no A or C, which would be taken for the letters of options.
  $("save").dataset.key = blind ? "Enter" : "a";
  $("save").lastChild.textContent = blind ? "Enter" : "A";
  bind([
    ["Enter", "Go on, saving first if need be", { Enter: confirm }],
    ...(blind ? [["1–4", "Choose an option", digits((index) => change("choose", index)())]] : sighted),
    ["J K", "Next and previous item", { j: later, k: earlier, ArrowDown: later, ArrowUp: earlier }],
    ["N", "Next item that is not done", { n: () => goOn() }],
    ["space", "Play or pause", { " ": player.toggle }],
    ["← →", "Step a frame, or a second of sound", { ArrowLeft: () => player.step(-1), ArrowRight: () => player.step(1) }],
    ["⇧← ⇧→", "Jump a second, or ten of sound", { ShiftArrowLeft: () => player.jump(-1), ShiftArrowRight: () => player.jump(1) }],
    ["0", "Play from the start", { 0: () => (player.seek(0), player.play()) }],
    ["[ ]", "Play the previous or next span or evidence", { "[": () => cycleMarks(-1), "]": () => cycleMarks(1) }],
    ["L", "Loop the span", { l: toggleLoop }],
    ["S", "Speed", { s: player.cycleSpeed }],
    ["Z", "Zoom on the span, or back out", { z: () => waveform.toggleZoom(currentSpan()) }],
    [", .", "Zoom out and in", { ",": () => waveform.zoomBy(0.5), ".": () => waveform.zoomBy(2) }],
    ["I O", "Move the span's start or end to the playhead", { i: edge("start"), o: edge("end") }],
    ["+ −", "Add or remove a span", { "+": change("add"), "=": change("add"), "-": change("remove") }],
    ["E", "Edit the answer's words", { e: field }],
    ["R", "Undo the edits", { r: change("reset") }],
  ]);
}

function tick() {
  player.tick();
  waveform.tick();
  const time = player.time();
  const isNow = ({ start, end }) => start <= time && time < end;
  captions.tick(isNow);
  const { reference, task } = item ?? {};
  const unseen = reference && reference.given_s < task.clip.duration && time >= reference.given_s;
  const filler = reference?.cuts.some((cut) => cut.track !== "sound" && cut.borrowed && isNow(cut));
  const flag = unseen ? "not given to a model" : (reference?.edits.find(isNow)?.text ?? (filler ? "borrowed footage" : ""));
  if ($("flag").textContent !== flag) Object.assign($("flag"), { textContent: flag, hidden: !flag });
  requestAnimationFrame(tick);
}

async function sitDown(name) {
  let found;
  try {
    found = await api.queue(name);
  } catch (error) {
    $("reviewer").value = reviewer ?? "";
    return say(error.message, true);
  }
  ({ blind, error_kinds: errorKinds } = found.queue);
  $("reviewer").value = reviewer = found.reviewer;
  if (name) history.replaceState(null, "", `?${new URLSearchParams({ reviewer })}${location.hash}`);
  document.title = `${($("title").textContent = found.queue.title)} · avforge review`;
  document.body.classList.toggle("blind", blind);
  ahead.clear();
  unsaved.clear();
  queue = new Queue(found.queue, go);
  if (!queue.ids.length) return say("You have seen the answers of all these items.", true);
  const linked = queue.ids.indexOf(decodeURIComponent(location.hash.slice(1)));
  await go(linked >= 0 ? linked : (queue.nextOpen(-1) ?? 0));
  if (item) bindKeys();
}

async function learnOfOthers() {
  if (!queue || blind || !$("share").checked) return;
  const found = await api.queue().catch(() => null);
  if (found) queue.taken = new Set(found.queue.taken);
}

$("notes").oninput = () => ((item.notes = $("notes").value), drawVerdict());
$("notes").onchange = amend;
$("reviewer").onchange = () => sitDown($("reviewer").value);
for (const id of ["share", "autoplay"]) {
  $(id).checked = JSON.parse(localStorage.getItem(id)) ?? $(id).checked;
  $(id).onchange = () => (localStorage.setItem(id, $(id).checked), learnOfOthers());
}
window.onhashchange = () => go(queue.ids.indexOf(decodeURIComponent(location.hash.slice(1))));
window.onbeforeunload = (event) => void (unsaved.size && event.preventDefault());
setInterval(learnOfOthers, 20_000);
tick();
sitDown(new URLSearchParams(location.search).get("reviewer"));
