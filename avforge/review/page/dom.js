export const $ = (id) => document.getElementById(id);

/** Children become nodes or text, and never markup. */
export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  fill(element, children);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
}

export function clock(seconds) {
  const whole = Math.floor(seconds);
  const two = (number) => String(number).padStart(2, "0");
  const hours = whole >= 3600 ? `${Math.floor(whole / 3600)}:` : "";
  const minutes = Math.floor(whole / 60) % 60;
  return `${hours}${hours ? two(minutes) : minutes}:${two(whole % 60)}`;
}

export const toMillisecond = (seconds) => Math.round(seconds * 1000) / 1000;
