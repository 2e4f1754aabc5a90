// The symbols that the map and its legends share, as in fortattack/game/drawing/marks.py. Each is drawn around (0, 0).

const NOSE = 1.42; // in radii, from an agent's centre to the tip that shows its heading

function drop(radius) {
  const x = radius / NOSE, y = radius * Math.sqrt(1 - 1 / NOSE ** 2);
  return `M${NOSE * radius} 0L${x} ${y}A${radius} ${radius} 0 1 1 ${x} ${-y}Z`;
}

/** An agent's index, as large as fits its disc, or nothing where that would be too small to read. */
function numberMark(label, radius, y = 0) {
  const size = Math.min(radius, 26) * [1.1, 0.95, 0.75][clamp(label.length, 1, 3) - 1];
  return size < 6.5 ? "" : svg("text", { y, "font-size": size }, label);
}

/** Its first child is the part that turns. With no heading it is a disc. */
function livingMark(colour, radius, label = "", degrees = null) {
  const shape = (name, r) => (degrees === null ? svg("circle", { class: name, r }) : svg("path", { class: name, d: drop(r) }));
  const turned = svg("g", { transform: `rotate(${degrees ?? 0})` }, shape("halo", radius + 4.5), shape("body", radius));
  return svg("g", { class: `agent ${colour}` }, turned, numberMark(label, radius));
}

function deadMark(colour, radius, label = "") {
  const arm = 0.45 * radius;
  const d = `M${-arm} ${-arm}L${arm} ${arm}M${-arm} ${arm}L${arm} ${-arm}`;
  const cross = svg("path", { d, "stroke-width": Math.max(radius / 4.5, 2) });
  return svg("g", { class: `grave ${colour}` }, cross, numberMark(label, 0.6 * radius, 0.95 * radius));
}

/** An arrow from a shooter to the edge of its victim. */
function shotMark(colour, [x0, y0], [x1, y1], radius = 0) {
  const tip = Math.max(Math.hypot(x1 - x0, y1 - y0) - radius - 3, 0), degrees = (180 / Math.PI) * Math.atan2(y1 - y0, x1 - x0);
  const transform = `translate(${x0} ${y0}) rotate(${degrees})`;
  return svg("path", { class: `shot ${colour}`, d: `M0 0H${tip}l-8 -3.5v7l8 -3.5`, transform });
}

/** Attention as a line whose width shows the weight: solid to a teammate, dashed to an opponent. */
function linkMark(side, from, to, weight) {
  const look = { "stroke-width": 1 + 7 * weight, opacity: Math.min(0.45 + 1.5 * weight, 1) };
  return svg("path", { class: `link ${side}`, d: `M${from}L${to}`, ...look });
}

/** Attention around the one attended to: a ring for a teammate, a gunsight's corners for an opponent. */
function targetMark(side, [x, y], radius, weight) {
  const width = 1.2 + 4.5 * weight, r = radius + width / 2, gap = 0.45 * radius;
  const look = { class: `target ${side}`, "stroke-width": width, transform: `translate(${x} ${y})` };
  if (side === "teammates") return svg("circle", { r, ...look });
  const corners = [[1, 1], [1, -1], [-1, 1], [-1, -1]].map(([a, b]) => `M${a * gap} ${b * r}H${a * r}V${b * gap}`);
  return svg("path", { d: corners.join(""), ...look });
}

/** From a mark, or nothing, for each entry's words. */
function legend(entries) {
  return Object.entries(entries).filter(([, mark]) => mark).map(([words, mark]) =>
    html("span", {}, mark === true ? "" : svg("svg", { viewBox: "-13 -10 26 20", "aria-hidden": true }, mark), words));
}
