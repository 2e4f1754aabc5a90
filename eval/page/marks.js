// The symbols that the field and its legends share, as in fortattack/drawing/marks.py. Each is drawn around (0, 0).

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

/** Its first child is the part that turns. */
function livingMark(team, radius, label = "", degrees = 0) {
  const shapes = [svg("path", { class: "halo", d: drop(radius + 4.5) }), svg("path", { class: "body", d: drop(radius) })];
  const turned = svg("g", { transform: `rotate(${degrees})` }, ...shapes);
  return svg("g", { class: `agent ${team}` }, turned, numberMark(label, radius));
}

function deadMark(team, radius, label = "") {
  const arm = 0.45 * radius;
  const d = `M${-arm} ${-arm}L${arm} ${arm}M${-arm} ${arm}L${arm} ${-arm}`;
  const cross = svg("path", { d, "stroke-width": Math.max(radius / 4.5, 2) });
  return svg("g", { class: `grave ${team}` }, cross, numberMark(label, 0.6 * radius, 0.95 * radius));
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

function legend(episode) {
  const { sight_range, sight_angle } = episode.sight;
  const entries = {
    heading: livingMark("guards", 6.5),
    laser: svg("path", { class: "laser guards", d: "M-11 0L10 -8V8Z" }),
    dead: deadMark("guards", 11),
    "guards' post": svg("path", { class: "post", d: "M-13 0H13", style: "stroke-dasharray: 5 4" }),
    path: svg("path", { class: "trail guards", d: "M-9 0H10" }),
    "sight of opponents": (sight_range || sight_angle) && svg("circle", { class: "sight", r: 8 }),
    unseen: episode.arrays.hidden && set(livingMark("attackers", 6.5), { class: "agent attackers unseen" }),
  };
  return Object.entries(entries).filter(([, mark]) => mark).map(([words, mark]) =>
    html("span", {}, svg("svg", { viewBox: "-13 -10 26 20", "aria-hidden": true }, mark), words));
}
