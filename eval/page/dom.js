// Making elements. Strings only ever become text nodes or attributes, so no name can become markup.

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function filled(element, attributes, children) {
  set(element, attributes).append(...children);
  return element;
}

function set(element, attributes = {}) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** Mark one of a row of buttons as the one in use. */
function press(row, index) {
  row.querySelectorAll("button").forEach((button, i) => set(button, { "aria-pressed": i === index }));
}

const range = (count, first = 0) => Array.from({ length: count }, (_, i) => first + i);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const wrap = (value, count) => ((value % count) + count) % count;
const capital = (word) => word[0].toUpperCase() + word.slice(1);
