/** One table drives the keyboard, the buttons that name a key, and the help. */
import { $, fill, h } from "./dom.js";

/** Each binding is [how the help shows it, what it does, {key: action}]. */
export function bind(bindings) {
  const actions = Object.assign({ "?": () => $("help").showModal() }, ...bindings.map((each) => each[2]));
  const help = bindings.map(([keys, text]) => [
    h("dt", {}, keys.split(" ").map((key) => h("kbd", {}, key))),
    h("dd", {}, text),
  ]);
  fill($("help").querySelector("dl"), help);
  $("help").onclick = () => $("help").close();

  document.onclick = (event) => {
    const control = event.target.closest("button, summary, [type=checkbox]");
    // Left in focus after a click, it would take the next Space or Enter for itself.
    if (event.detail) control?.blur();
    actions[control?.dataset.key]?.();
  };

  document.onkeydown = (event) => {
    const { key, target } = event;
    // Many keyboards need Alt or AltGr for a bracket.
    const shortcut = event.altKey ? !"[]".includes(key) : event.ctrlKey || event.metaKey;
    if ($("help").open || shortcut || event.isComposing) return;
    if (target.matches("textarea, input:not([type=checkbox])")) {
      if (key === "Escape" || (key === "Enter" && !event.shiftKey)) {
        event.preventDefault();
        target.blur();
      }
      return;
    }
    if (target.matches("button, summary, input") && [" ", "Enter"].includes(key)) return;
    const plain = key.length === 1 ? key.toLowerCase() : key;
    const action = (event.shiftKey && actions[`Shift${plain}`]) || actions[plain];
    if (!action) return;
    event.preventDefault();
    // A key that is held down must not accept item after item unseen.
    if (!event.repeat || key.startsWith("Arrow")) action();
  };
}
