// FortAttack's field, as in fortattack/game/drawing/field.py: the map, with the fort, headings, lasers and sight.

const SHOOT = 7;

class FortView extends MapView {
  name = "Field";

  radiusOf() { return Math.max(this.episode.fort.rules.radius * this.scale, LEAST_RADIUS); }

  scenery(walls) {
    const { post_radius, fort_radius } = this.episode.fort.rules;
    // A nested svg cuts off what lies beyond the walls.
    const inside = (...shapes) => svg("svg", { ...walls, viewBox: Object.values(walls).join(" ") }, ...shapes);
    const around = (name, reach) => svg("circle", { class: name, cy: walls.y, r: reach * this.scale });
    this.beams = inside();
    return [
      inside(around("post", post_radius), around("fort", fort_radius)),
      this.beams,
      svg("rect", { class: "wall", ...walls }),
      ...battlements(walls.y, Math.max(Math.min(fort_radius * this.scale, -walls.x), 36)),
    ];
  }

  legend() {
    const { fort: { sight }, arrays } = this.episode;
    return legend({
      heading: livingMark("guards", 6.5, "", 0),
      laser: svg("path", { class: "laser guards", d: "M-11 0L10 -8V8Z" }),
      hit: shotMark("guards", [-11, 0], [9, 0]),
      dead: deadMark("guards", 11),
      "guards' post": svg("path", { class: "post", d: "M-13 0H13", style: "stroke-dasharray: 5 4" }),
      path: svg("path", { class: "trail guards", d: "M-9 0H10" }),
      "sight of opponents": (sight.sight_range || sight.sight_angle) && svg("circle", { class: "sight", r: 8 }),
      unseen: arrays.hidden && set(livingMark("attackers", 6.5, "", 0), { class: "agent attackers unseen" }),
    });
  }

  move(view) {
    super.move(view);
    const { episode, poses } = this, { step, agent: chosen } = view;
    // A team's lasers are one shape, so where they overlap it gets no darker.
    const lasers = episode.teams.map((team) => {
      const shooters = episode.members(team).filter((agent) => episode.move(step, agent, "choices")?.[0] === SHOOT);
      return svg("path", { class: `laser ${team.colour}`, d: shooters.map((agent) => this.laser(poses[agent])).join("") });
    });
    const looks = chosen !== null && episode.acts(step, chosen) && !episode.isScript(chosen);
    this.beams.replaceChildren(looks ? this.cone(poses[chosen]) : "", ...lasers);
    this.below.append(...episode.killsAt(step).flatMap(([, victim, shooters]) =>
      shooters.map((agent) => shotMark(episode.colour(agent), this.places[agent], this.places[victim], this.radii[victim]))));
  }

  laser([x, y, heading]) {
    const { radius, laser_length, laser_angle } = this.episode.fort.rules;
    const apex = along([x * this.scale, -y * this.scale], heading, radius * this.scale);
    const [left, right] = [1, -1].map((side) => along(apex, heading + (side * laser_angle) / 2, laser_length * this.scale));
    return `M${apex}L${left}L${right}Z`;
  }

  /** Where opponents can be seen. */
  cone(pose) {
    const { sight_range, sight_angle } = this.episode.fort.sight, [cx, cy] = this.place(pose);
    if (!sight_range && !sight_angle) return "";
    const r = sight_range * this.scale || WIDTH + HEIGHT;
    if (!sight_angle || sight_angle > 6.28) return svg("circle", { class: "sight", cx, cy, r });
    const [left, right] = [1, -1].map((side) => along([cx, cy], pose[2] + (side * sight_angle) / 2, r));
    return svg("path", { class: "sight", d: `M${cx} ${cy}L${left}A${r} ${r} 0 ${+(sight_angle > Math.PI)} 1 ${right}Z` });
  }
}

function battlements(wall, halfWidth) {
  const merlon = (2 * halfWidth) / 9;
  const top = range(4).map(() => `h${merlon}v7h${merlon}v-7`).join("");
  return [
    svg("path", { class: "battlements", d: `M${-halfWidth} ${wall + 1.5}v-27${top}h${merlon}v27Z` }),
    svg("text", { y: wall - 8.5 }, "FORT"),
  ];
}
