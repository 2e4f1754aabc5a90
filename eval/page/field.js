// The field seen from above, as in fortattack/drawing/field.py. Its middle is (0, 0), and y points down.

const WIDTH = 720, HEIGHT = 588;
const MARGIN = 30; // beyond the walls, since agents poke through them
const MOST_LINKS = 5; // of each kind: more would bury a large game in lines
const CROWD = 30; // agents, past which the dead are drawn faintly
const FINGER = 24; // pixels on the screen within which a tap finds an agent

class Field {
  constructor(element, choose) {
    this.element = set(element, { viewBox: `${-WIDTH / 2} ${-HEIGHT / 2} ${WIDTH} ${HEIGHT}` });
    element.onclick = (event) => choose(this.agentAt(event));
    element.onpointermove = (event) => { element.style.cursor = this.agentAt(event) === null ? "" : "pointer"; };
  }

  open(episode) {
    const { half_width, half_height, radius } = episode.rules;
    this.episode = episode;
    this.element.classList.toggle("crowded", episode.size > CROWD);
    this.scale = Math.min((WIDTH / 2 - MARGIN) / half_width, (HEIGHT / 2 - MARGIN) / half_height);
    this.radius = Math.max(radius * this.scale, 3);
    const marks = (mark) => range(episode.size).map((agent) =>
      set(mark(episode.team(agent), this.radius, `${agent}`), { "data-agent": agent }));
    [this.living, this.dead] = [marks(livingMark), marks(deadMark)];
    const walls = { x: -half_width * this.scale, y: -half_height * this.scale };
    Object.assign(walls, { width: -2 * walls.x, height: -2 * walls.y });
    // A nested svg cuts off what lies beyond the walls.
    const inside = (...shapes) => svg("svg", { ...walls, viewBox: Object.values(walls).join(" ") }, ...shapes);
    const around = (name, reach) => svg("circle", { class: name, cy: walls.y, r: reach * this.scale });
    [this.beams, this.below, this.agents, this.above] = [inside(), svg("g"), svg("g"), svg("g")];
    this.element.replaceChildren(
      svg("rect", { class: "ground", ...walls }),
      inside(around("post", episode.rules.post_radius), around("fort", episode.rules.fort_radius)),
      this.beams,
      svg("rect", { class: "wall", ...walls }),
      ...battlements(walls.y, Math.max(Math.min(episode.rules.fort_radius * this.scale, -walls.x), 36)),
      this.below, this.agents, this.above,
    );
  }

  /** Who is alive, chosen or unseen, and who is attended to. These change only from one step to the next. */
  show(view) {
    const { episode } = this, { step, agent: chosen } = view;
    this.attended = chosen === null ? [] : SIDES.flatMap((side) => episode.attention(view, side).listed
      .map(({ other, share }) => ({ side, other, weight: fraction(share) }))
      .filter(({ other, weight }) => weight > 0 && other !== chosen)
      .sort((a, b) => b.weight - a.weight).slice(0, MOST_LINKS));
    this.marks = range(episode.size).map((agent) => {
      const mark = (episode.alive(step, agent) ? this.living : this.dead)[agent];
      mark.classList.toggle("chosen", agent === chosen);
      mark.classList.toggle("unseen", chosen !== null && episode.hides(step, chosen, agent));
      return mark;
    });
    // In a clump, those who matter most end up on top.
    const weights = new Map(this.attended.map(({ other, weight }) => [other, weight]));
    const rank = (agent) => 4 * episode.alive(step, agent) + 2 * (agent === chosen) + (weights.get(agent) ?? 0);
    this.order = range(episode.size).sort((a, b) => rank(a) - rank(b));
    this.agents.replaceChildren(...this.order.map((agent) => this.marks[agent]));
  }

  /** Where everything is at the view's time, which may lie between two steps. */
  move({ time, step, agent: chosen }) {
    const { episode } = this, poses = range(episode.size).map((agent) => episode.pose(time, agent));
    this.places = poses.map((pose) => this.place(pose));
    this.marks.forEach((mark, agent) => {
      set(mark, { transform: `translate(${this.places[agent]})` });
      if (episode.alive(step, agent)) set(mark.firstChild, { transform: `rotate(${(-180 / Math.PI) * poses[agent][2]})` });
    });
    // A team's lasers are one shape, so where they overlap it gets no darker.
    const lasers = TEAMS.map((team) => {
      const shooters = episode.members(team).filter((agent) => episode.action(step, agent) === SHOOT);
      return svg("path", { class: `laser ${team}`, d: shooters.map((agent) => this.laser(poses[agent])).join("") });
    });
    const links = this.attended.map(({ side, other, weight }) => this.link(side, chosen, other, weight));
    this.below.replaceChildren(chosen === null ? "" : this.trail(step, chosen), ...links);
    this.above.replaceChildren(...this.attended.map(({ side, other, weight }) =>
      targetMark(side, this.places[other], this.radius + 3, weight)));
    const looks = chosen !== null && episode.acts(step, chosen) && !episode.isScript(chosen);
    this.beams.replaceChildren(looks ? this.cone(poses[chosen]) : "", ...lasers);
  }

  /** An agent that is thrown out of the picture stays in sight at its edge. */
  place([x, y]) {
    const inset = Math.min(this.radius, MARGIN);
    return [[x, WIDTH], [-y, HEIGHT]].map(([at, size]) => clamp(at * this.scale, inset - size / 2, size / 2 - inset));
  }

  laser([x, y, heading]) {
    const { radius, laser_length, laser_angle } = this.episode.rules;
    const apex = along([x * this.scale, -y * this.scale], heading, radius * this.scale);
    const [left, right] = [1, -1].map((side) => along(apex, heading + (side * laser_angle) / 2, laser_length * this.scale));
    return `M${apex}L${left}L${right}Z`;
  }

  link(side, from, to, weight) {
    const [[x0, y0], [x1, y1]] = [this.places[from], this.places[to]];
    if (Math.hypot(x0 - x1, y0 - y1) <= 2 * this.radius) return "";
    return linkMark(side, along([x1, y1], Math.atan2(y1 - y0, x0 - x1), this.radius + 4), [x0, y0], weight);
  }

  trail(step, agent) {
    const points = [...range(step + 1).map((each) => this.place(this.episode.pose(each, agent))), this.places[agent]];
    return svg("polyline", { class: `trail ${this.episode.team(agent)}`, points: points.join(" ") });
  }

  /** Where opponents can be seen. */
  cone(pose) {
    const { sight_range, sight_angle } = this.episode.sight, [cx, cy] = this.place(pose);
    if (!sight_range && !sight_angle) return "";
    const r = sight_range * this.scale || WIDTH + HEIGHT;
    if (!sight_angle || sight_angle > 6.28) return svg("circle", { class: "sight", cx, cy, r });
    const [left, right] = [1, -1].map((side) => along([cx, cy], pose[2] + (side * sight_angle) / 2, r));
    return svg("path", { class: "sight", d: `M${cx} ${cy}L${left}A${r} ${r} 0 ${+(sight_angle > Math.PI)} 1 ${right}Z` });
  }

  /** The agent nearest to a pointer, or null if none is near. The living win over a cross that they stand on. */
  agentAt({ clientX, clientY }) {
    const toField = this.element.getScreenCTM().inverse();
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toField);
    const distance = (agent) => Math.hypot(this.places[agent][0] - x, this.places[agent][1] - y);
    const nearest = (agents, within) => agents.filter((agent) => distance(agent) <= within)
      .sort((a, b) => distance(a) - distance(b))[0];
    const living = this.order.filter((agent) => this.marks[agent] === this.living[agent]);
    return nearest(living, this.radius) ?? nearest(this.order, Math.max(NOSE * this.radius, FINGER * toField.a)) ?? null;
  }
}

/** The point at a distance from another, in the direction of one of the game's headings. */
function along([x, y], heading, distance) {
  return [x + distance * Math.cos(heading), y - distance * Math.sin(heading)];
}

function battlements(wall, halfWidth) {
  const merlon = (2 * halfWidth) / 9;
  const top = range(4).map(() => `h${merlon}v7h${merlon}v-7`).join("");
  return [
    svg("path", { class: "battlements", d: `M${-halfWidth} ${wall + 1.5}v-27${top}h${merlon}v27Z` }),
    svg("text", { y: wall - 8.5 }, "FORT"),
  ];
}
