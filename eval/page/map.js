// A plain map of where the agents are, with lines for attention. Its middle is (0, 0), and its y points down.

const WIDTH = 720, HEIGHT = 588; // as the viewBox in player.html
const MARGIN = 30; // beyond the walls, since agents poke through them
const LEAST_RADIUS = 3;
const MOST_LINKS = 5; // of each kind: more would bury a large game in lines
const CROWD = 30; // agents, past which the dead are drawn faintly
const FINGER = 18; // pixels on the screen, around an agent, within which a tap finds it

/** Like every view of an episode, it takes the player's picture over at `open`. */
class MapView {
  name = "Map";

  constructor(element, episode, choose) {
    Object.assign(this, { element, episode, choose });
  }

  open() {
    const { element, episode } = this, [halfWidth, halfHeight] = episode.area.half;
    element.onclick = (event) => this.choose(this.agentAt(event));
    element.onpointermove = (event) => { element.style.cursor = this.agentAt(event) === null ? "" : "pointer"; };
    element.classList.toggle("crowded", episode.size > CROWD);
    this.scale = Math.min((WIDTH / 2 - MARGIN) / halfWidth, (HEIGHT / 2 - MARGIN) / halfHeight);
    this.size = [WIDTH, this.height(halfHeight * this.scale)];
    resize(element, ...this.size);
    this.made = new Map();
    const walls = { x: -halfWidth * this.scale, y: -halfHeight * this.scale };
    Object.assign(walls, { width: -2 * walls.x, height: -2 * walls.y });
    [this.below, this.agents, this.above] = [svg("g"), svg("g"), svg("g")];
    element.replaceChildren(svg("rect", { class: "ground", ...walls }), ...this.scenery(walls), this.below, this.agents, this.above);
  }

  height() { return HEIGHT; }

  radiusOf() { return clamp(70 / Math.sqrt(this.episode.size), LEAST_RADIUS, 14); }

  /** It is made once for each look that the agent has. */
  markOf(agent, alive, radius) {
    const { episode, made } = this, key = `${[agent, alive, radius]}`, facing = episode.agents[agent].has_heading ? 0 : null;
    const make = () => (alive ? livingMark : deadMark)(episode.colour(agent), radius, episode.badge(agent), facing);
    if (!made.has(key)) made.set(key, set(make(), { "data-agent": agent }));
    return made.get(key);
  }

  /** Lines at round values of x and y, with their numbers. */
  scenery({ x: left, y: top }) {
    const { middle, half } = this.episode.area;
    return [0, 1].flatMap((axis) => roundLevels([middle[axis] - half[axis], middle[axis] + half[axis]], 6, 0)
      .filter((level) => Math.abs(level - middle[axis]) < half[axis])
      .flatMap((level) => {
        const at = (level - middle[axis]) * this.scale;
        const [d, x, y] = axis ? [`M${left} ${-at}H${-left}`, left - 15, -at] : [`M${at} ${top}V${-top}`, at, 9 - top];
        return [svg("path", { class: "gridline", d }), svg("text", { class: "tick", x, y }, signed(level))];
      }));
  }

  legend() {
    const colour = this.episode.colour(0);
    return legend({ dead: this.episode.kills.length && deadMark(colour, 11), path: svg("path", { class: `trail ${colour}`, d: "M-9 0H10" }) });
  }

  /** Who is alive, chosen or unseen, and who is attended to. These change only from one step to the next. */
  show(view) {
    const { episode } = this, { step, agent: chosen } = view;
    this.attended = chosen === null ? [] : SIDES.flatMap((side) => episode.attention(view, side).listed
      .map((entry) => ({ ...entry, side, weight: fraction(entry.share) }))
      .filter(({ other, pose, empty, weight }) =>
        weight > 0 && other !== chosen && (other === undefined ? pose && !empty : episode.pose(step, other)))
      .sort((a, b) => b.weight - a.weight).slice(0, MOST_LINKS))
      .map((entry) => (entry.pose && entry.other === undefined ? { ...entry, other: episode.agentOn(step, entry.pose) } : entry)); // to follow it as it moves
    this.radii = range(episode.size).map((agent) => this.radiusOf(step, agent));
    this.living = range(episode.size).map((agent) => episode.alive(step, agent));
    this.marks = range(episode.size).map((agent) => {
      const mark = this.markOf(agent, this.living[agent], this.radii[agent]);
      mark.classList.toggle("chosen", agent === chosen);
      mark.classList.toggle("unseen", chosen !== null && episode.hides(step, chosen, agent));
      return mark;
    });
    // In a clump, those who matter most end up on top.
    const weights = new Map(this.attended.map(({ other, weight }) => [other, weight]));
    const rank = (agent) => 4 * episode.alive(step, agent) + 2 * (agent === chosen) + (weights.get(agent) ?? 0);
    const isThere = (agent) => episode.pose(step, agent) && episode.state(step, agent) !== "absent";
    this.order = range(episode.size).filter(isThere).sort((a, b) => rank(a) - rank(b));
    this.agents.replaceChildren(...this.order.map((agent) => this.marks[agent]));
  }

  /** Where everything is at the view's time, which may lie between two steps. */
  move({ time, step, agent: chosen }) {
    this.poses = range(this.episode.size).map((agent) => this.episode.pose(time, agent));
    this.places = this.poses.map((pose, agent) => pose && this.place(pose, this.radii[agent]));
    for (const agent of this.order) {
      set(this.marks[agent], { transform: `translate(${this.places[agent]})` });
      if (this.living[agent]) set(this.marks[agent].firstChild, { transform: `rotate(${(-180 / Math.PI) * this.poses[agent][2]})` });
    }
    const from = this.places[chosen];
    const targets = this.attended.map((each) =>
      ({ ...each, to: this.places[each.other] ?? this.place(each.pose), radius: this.radii[each.other ?? chosen] }));
    this.below.replaceChildren(...(from ? [this.trail(step, chosen), ...targets.map((each) => this.link(from, each))] : []));
    this.above.replaceChildren(...targets.map(({ side, to, weight, radius }) => targetMark(side, to, radius + 3, weight)));
  }

  /** An agent that is thrown out of the picture stays in sight at its edge. */
  place([x, y], radius = LEAST_RADIUS) {
    const inset = Math.min(radius, MARGIN);
    return [x, -y].map((at, axis) => clamp(at * this.scale, inset - this.size[axis] / 2, this.size[axis] / 2 - inset));
  }

  link([x0, y0], { side, to: [x1, y1], weight, radius }) {
    if (Math.hypot(x0 - x1, y0 - y1) <= 2 * radius) return "";
    return linkMark(side, along([x1, y1], Math.atan2(y1 - y0, x0 - x1), radius + 4), [x0, y0], weight);
  }

  /** Since the agent last jumped. */
  trail(step, agent) {
    const before = range(step + 1).map((each) => this.episode.pose(each, agent)).filter(Boolean);
    const jumped = before.findLastIndex(([x, y], i) => i && Math.hypot(x - before[i - 1][0], y - before[i - 1][1]) > this.episode.leap);
    const points = [...before.slice(Math.max(jumped, 0)).map((pose) => this.place(pose, this.radii[agent])), this.places[agent]];
    return svg("polyline", { class: `trail ${this.episode.colour(agent)}`, points: points.join(" ") });
  }

  /** The agent that is drawn on top under a pointer, or else the nearest, or null if none is near. */
  agentAt({ clientX, clientY }) {
    const under = this.element.getRootNode().elementsFromPoint(clientX, clientY).map((each) => each.closest("[data-agent]"));
    const toField = this.element.getScreenCTM().inverse();
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toField);
    const size = (agent) => (this.living[agent] ? this.radii[agent] : 0); // a cross hides under the living
    const gap = (agent) => Math.hypot(this.places[agent][0] - x, this.places[agent][1] - y) - size(agent);
    const near = this.order.filter((agent) => gap(agent) <= FINGER * toField.a).reverse();
    return this.order.findLast((agent) => under.includes(this.marks[agent])) ?? near.sort((a, b) => gap(a) - gap(b))[0] ?? null;
  }
}

function resize(picture, width, height) {
  set(picture, { viewBox: `${-width / 2} ${-height / 2} ${width} ${height}` }).style.aspectRatio = width / height;
}

/** The point at a distance from another, at an angle that turns from x towards the game's y. */
function along([x, y], heading, distance) {
  return [x + distance * Math.cos(heading), y - distance * Math.sin(heading)];
}
