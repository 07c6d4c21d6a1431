/** An answer under edit. The server's `shape` says what it holds, so no category is known here. */
import { h, toMillisecond } from "./dom.js";

export class Answer {
  /** `original` is what Undo goes back to. A blind answer starts from null. */
  constructor(shape, duration, original, value = original) {
    Object.assign(this, { shape, duration, original });
    this.many = shape.kind === "records";
    this.rows = this.#rowsOf(value);
    this.selected = 0;
  }

  #rowsOf(value) {
    if (value === null) return [this.#blank()];
    if (this.shape.kind === "json") return [{ value: JSON.stringify(value) }];
    return structuredClone(this.many ? value : [this.shape.kind === "value" ? { value } : value]);
  }

  #blank() {
    const times = this.shape.spans.flatMap(({ start, end }) => [[start, null], [end, null]]);
    return Object.fromEntries([...times, ...this.shape.texts.map((key) => [key, ""])]);
  }

  get edited() {
    return JSON.stringify(this.rows) !== JSON.stringify(this.#rowsOf(this.original));
  }

  /** Throws if a part is missing. */
  get value() {
    const { kind, spans, texts } = this.shape;
    if (kind === "json") return JSON.parse(this.rows[0].value ?? "");
    if (this.spans.some((span) => span.start === null)) {
      throw new Error("mark the time first: drag on the waveform, or press I and O");
    }
    for (const key of texts) {
      if (this.rows.some((row) => !row[key].trim())) throw new Error(`fill in the ${key} first`);
    }
    if (kind === "value" && this.rows[0].value === undefined) throw new Error("choose an answer first");
    if (!this.many) return kind === "value" ? this.rows[0].value : this.rows[0];
    const start = spans[0]?.start;
    return start ? this.rows.toSorted((a, b) => a[start] - b[start]) : this.rows;
  }

  #spansOf(rows) {
    const { spans, texts } = this.shape;
    return rows.flatMap((row, number) =>
      spans.map((field) => {
        const name = this.many ? String(number + 1) : field.name;
        const words = spans.length === 1 && texts.length ? row[texts[0]] : "";
        const text = this.many ? `${name} ${words}`.trim() : words || name;
        return { row, field, name, text, start: row[field.start], end: row[field.end] };
      }),
    );
  }

  get spans() {
    return this.#spansOf(this.rows);
  }

  /** Where the spans were before they were moved. */
  get movedFrom() {
    if (this.original === null) return [];
    const now = this.spans;
    const kept = (was) => now.some(({ start, end }) => start === was.start && end === was.end);
    return this.#spansOf(this.#rowsOf(this.original)).filter((was) => !kept(was));
  }

  #clamped(seconds) {
    return toMillisecond(Math.min(Math.max(seconds, 0), this.duration));
  }

  /** With no index, a span that was drawn anew. */
  setSpan(index, start, end) {
    if (index === null) {
      index = this.spans.findIndex((span) => span.start === null);
      if (index < 0) index = this.many ? this.add() : this.selected;
    }
    const { row, field } = this.spans[index] ?? this.spans[(index = 0)];
    row[field.end] = this.#clamped(end);
    row[field.start] = this.#clamped(start);
    this.selected = index;
  }

  /** The other edge gives way if they would cross. */
  setEdge(edge, seconds, index = this.selected) {
    const span = this.spans[index];
    if (!span) return;
    if (span.field.start === span.field.end) return this.setSpan(index, seconds, seconds);
    const length = span.end - span.start || 1;
    if (edge === "start") this.setSpan(index, seconds, span.end > seconds ? span.end : seconds + length);
    else this.setSpan(index, span.start !== null && span.start < seconds ? span.start : seconds - length, seconds);
  }

  add() {
    if (this.many) this.selected = (this.rows.push(this.#blank()) - 1) * this.shape.spans.length;
    return this.selected;
  }

  remove(row = this.spans[this.selected]?.row) {
    if (!this.many || !row) return;
    this.rows = this.rows.filter((each) => each !== row);
    if (!this.rows.length) this.rows.push(this.#blank());
    this.selected = 0;
  }

  choose(index) {
    if (index in this.shape.options) this.rows[0].value = this.shape.options[index].value;
  }

  chooseNext() {
    const { options } = this.shape;
    this.choose((options.findIndex(({ value }) => value === this.rows[0].value) + 1) % options.length);
  }

  reset() {
    [this.rows, this.selected] = [this.#rowsOf(this.original), 0];
  }

  /** `typed` leaves the form as it is, so that the caret stays. `changed` draws it again. */
  form({ typed, changed, go }) {
    const act = (action) => () => {
      action();
      changed();
    };
    const text = (row, key) =>
      h("textarea", {
        rows: 1,
        value: row[key] ?? "",
        placeholder: this.shape.kind === "json" ? "JSON" : key,
        ariaLabel: key,
        oninput: (event) => typed((row[key] = event.target.value)),
      });
    if (this.shape.kind === "json") return text(this.rows[0], "value");

    const options = this.shape.options.map(({ value, text }, index) =>
      h(
        "button",
        {
          className: value === this.original ? "option original" : "option",
          ariaPressed: String(value === this.rows[0].value),
          onclick: act(() => this.choose(index)),
        },
        h("b", {}, String(value)),
        h("span", {}, text),
        this.original === null && h("kbd", {}, index + 1),
      ),
    );
    const spans = this.spans;
    const time = (span, edge) =>
      h("input", {
        type: "number",
        step: "any",
        value: span[edge] ?? "",
        placeholder: span.field.start === span.field.end ? "time" : edge,
        ariaLabel: `${span.name} ${edge}`,
        oninput: ({ target }) => {
          if (target.value === "") return;
          span.row[span.field[edge]] = this.#clamped(target.valueAsNumber);
          span.row[span.field.start] ??= 0;
          span.row[span.field.end] ??= this.duration;
          typed();
        },
      });
    const line = (span, index) =>
      h(
        "div",
        { className: index === this.selected ? "span selected" : "span" },
        h("button", { className: "name", title: "Play it", onclick: () => go(index) }, span.name),
        time(span, "start"),
        span.field.start !== span.field.end && ["to", time(span, "end")],
        "s",
        this.many && h("button", { ariaLabel: "Remove", onclick: act(() => this.remove(span.row)) }, "×"),
      );
    const records = this.rows.map((row) =>
      h(
        "div",
        { className: "record" },
        spans.map((span, index) => span.row === row && line(span, index)),
        this.shape.texts.map((key) => text(row, key)),
      ),
    );
    const add = h("button", { className: "add", onclick: act(() => this.add()) }, "Add ", h("kbd", {}, "+"));
    const unset = spans.some((span) => span.start === null);
    const hint = unset && h("small", {}, "Drag on the waveform, or press I and O at the playhead.");
    return options.length ? h("div", { className: "options" }, options) : [records, this.many && add, hint];
  }
}
