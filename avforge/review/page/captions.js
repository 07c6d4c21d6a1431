/** In place of a picture: each piece of evidence, with what is heard in it. */
import { $, clock, fill, h } from "./dom.js";
import * as player from "./player.js";

let lines = [];

function lineOf(caption) {
  const onclick = () => (player.seek(caption.start), player.play());
  const line = h("p", { onclick }, h("time", {}, clock(caption.start)), caption.text);
  lines.push([caption, line]);
  return line;
}

export function draw(task, reference, selected, visit) {
  lines = [];
  $("captions").hidden = Boolean(task.clip.fps);
  if (task.clip.fps) return;
  const pieces = (reference?.landmarks ?? []).map((mark) => {
    const heard = reference.captions.filter(({ start, end }) => start < mark.end && mark.start < end);
    const times = h("small", {}, `${clock(mark.start)} to ${clock(mark.end)}`);
    const title = h("h2", { onclick: () => visit(mark) }, mark.text, times);
    return h("li", { ariaCurrent: String(mark === selected) }, title, heard.map(lineOf));
  });
  fill($("captions"), pieces.length ? pieces : h("li", { className: "none" }, "Sound only"));
  $("captions").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
}

export function tick(isNow) {
  for (const [caption, line] of lines) line.classList.toggle("now", isNow(caption));
}
