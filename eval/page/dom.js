// Making elements, and small sums. Strings only ever become text nodes or attributes, so no name can become markup.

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

const SLOP = 8; // pixels that a finger may stray in a tap

/** Calls `scrub` with each x as a pointer taps or drags. A finger that goes up or down is scrolling the page. */
function onScrub(element, scrub) {
  let start = null, drags = false;
  element.addEventListener("pointerdown", (event) => {
    [start, drags] = [event, event.pointerType === "mouse"];
    element.setPointerCapture(event.pointerId);
    if (drags) scrub(event.clientX);
  });
  const follow = ({ type, clientX, clientY }) => {
    if (!start) return;
    const [across, down] = [clientX - start.clientX, clientY - start.clientY].map(Math.abs), ends = type === "pointerup";
    drags ||= across > Math.max(down, SLOP);
    if (drags || (ends && down <= SLOP)) scrub(clientX);
    if (ends) start = null;
  };
  for (const type of ["pointermove", "pointerup"]) element.addEventListener(type, follow);
  element.addEventListener("pointercancel", () => { start = null; });
}

const range = (count, first = 0) => Array.from({ length: count }, (_, i) => first + i);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const wrap = (value, count) => ((value % count) + count) % count;
const signed = (number) => `${number}`.replace("-", "\u2212");
const capital = (word) => word[0].toUpperCase() + word.slice(1);

/** Round numbers that span `values`, and at least `narrowest`, in about `gaps` steps. */
function roundLevels(values, gaps, narrowest) {
  const [least, most] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  const rough = Math.max(most - least, narrowest) / gaps, power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
  const first = Math.floor(least / gap), count = Math.max(Math.ceil(most / gap) - first, 1) + 1;
  return range(count, first).map((multiple) => +(multiple * gap).toPrecision(10));
}
