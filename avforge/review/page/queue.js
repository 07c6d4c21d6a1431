/** The items of a sitting, and their map at the side of the page. */
import { $, fill, h } from "./dom.js";

const CELLS_AT_ONCE = 160;

export class Queue {
  constructor(queue, go) {
    this.go = go;
    this.sections = queue.sections;
    this.ids = queue.sections.flatMap((section) => section.items);
    this.done = new Map(Object.entries(queue.done));
    this.taken = new Set(queue.taken);
  }

  /** The next item with no verdict, going round once. */
  nextOpen(from) {
    const isOpen = (id) => !this.done.has(id) && !($("share").checked && this.taken.has(id));
    for (let step = 1; step <= this.ids.length; step++) {
      const index = (from + step) % this.ids.length;
      if (isOpen(this.ids[index])) return index;
    }
    return null;
  }

  /** An item's section, and its number there. */
  placeOf(index) {
    for (const section of this.sections) {
      if (index < section.items.length) return { section, number: index + 1 };
      index -= section.items.length;
    }
  }

  draw(current) {
    let end = 0;
    const blocks = this.sections.map(({ category, pending, items }) => {
      const first = end;
      end += items.length;
      const inside = first <= current && current < end;
      const from = inside ? current - first - ((current - first) % CELLS_AT_ONCE) : 0;
      const cells = items.slice(from, from + CELLS_AT_ONCE).map((id, offset) => {
        const index = first + from + offset;
        const state = this.done.get(id) ?? (this.taken.has(id) ? "taken" : "open");
        return h("button", {
          className: `cell ${state}`,
          tabIndex: -1,
          title: `${category} ${from + offset + 1}: ${state === "taken" ? "judged by another" : state}`,
          ariaCurrent: String(index === current),
          onclick: () => this.go(index),
        });
      });
      const done = items.reduce((count, id) => count + this.done.has(id), 0);
      const count = h("small", {}, `${done.toLocaleString()}/${items.length.toLocaleString()}`);
      return [h("h2", {}, h("span", {}, category, pending && h("small", {}, " pending")), count), h("div", {}, cells)];
    });
    fill($("queue"), blocks);
    $("queue").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
    Object.assign($("bar"), { max: this.ids.length, value: this.done.size });
    $("progress").textContent = `${this.done.size.toLocaleString()} of ${this.ids.length.toLocaleString()} done`;
  }
}
