/** Where an item came from, and what was said of it. */
import { h } from "./dom.js";

const SHOWN_ELSEWHERE = ["question", "answer", "answer_origin", "duration", "split", "options", "media"];

const block = (title, children) => children.length > 0 && [h("h2", {}, title), children];

function step({ text, prompt, reply }) {
  if (prompt === null) return h("p", {}, text);
  const asked = h("details", {}, h("summary", {}, text), h("pre", { className: "prompt" }, prompt));
  return [asked, h("pre", {}, reply ?? "(no content)")];
}

function label({ label, start, end }) {
  const times = start !== null && h("small", {}, ` ${start} to ${end} s of the source`);
  return h("p", {}, h("q", {}, label), times);
}

function judgement({ verdict, outcome, lapsed }) {
  const when = `${verdict.release}, ${new Date(verdict.time).toLocaleDateString()}`;
  return h(
    "p",
    { className: "judgement" },
    h("b", { className: outcome }, outcome),
    ` by ${verdict.reviewer} `,
    h("small", {}, lapsed ? `${when}, lapsed` : when),
    verdict.corrected && h("code", {}, verdict.corrected),
    verdict.errors.length > 0 && h("span", {}, verdict.errors.join(", ")),
    verdict.notes && h("span", {}, verdict.notes),
  );
}

/** Verdicts are shown once the reviewer has given one, so that agreement means something. */
export function trailOf(trail, judged) {
  const facts = Object.entries({ id: trail.id, ...trail.facts })
    .filter(([name]) => !SHOWN_ELSEWHERE.includes(name))
    .map(([name, value]) => [h("dt", {}, name), h("dd", {}, String(value))]);
  const verdicts = trail.verdicts.filter((each) => judged || each.lapsed);
  return [
    block("Verdicts", verdicts.map(judgement)),
    block("Source label", trail.labels.map(label)),
    block("Trail", trail.steps.map(step)),
    block("Gates", [h("p", {}, trail.gates)]),
    block("Columns", [h("dl", {}, facts)]),
  ];
}
