// A game's own scene. Its shapes come laid out by fortattack/game/drawing/stage.py, as they do for a film.

class SceneView extends MapView {
  name = "Scene";

  /** The picture is only as high as the field needs. */
  height(halfHeight) { return 2 * (halfHeight + MARGIN); }

  radiusOf(step, agent) { return Math.max(this.episode.arrays.radii.at(step)[agent] / 10, LEAST_RADIUS); }

  scenery() {
    [this.ground, this.words] = [svg("g"), svg("g")];
    return [this.ground];
  }

  open() {
    super.open();
    this.element.append(this.words);
  }

  legend() {
    const own = this.episode.scenes.legend.map((mark) => [mark.label, shapeMark(mark)]);
    return [...legend(Object.fromEntries(own)), ...super.legend()];
  }

  show(view) {
    super.show(view);
    const { shapes, shows } = this.episode.scenes, now = shows[view.step], next = shows[view.step + 1] ?? now;
    const [stays, stayed] = [new Set(next), new Set(now)];
    const arriving = next.filter((index) => !stayed.has(index)).map((index) => shapes[index]);
    const drawn = now.map((index) => ({ shape: shapes[index], mark: shapeMark(shapes[index]), moves: !stays.has(index) }));
    this.ground.replaceChildren(...drawn.filter(({ shape }) => shape.kind !== "text").map(({ mark }) => mark));
    this.words.replaceChildren(...drawn.filter(({ shape }) => shape.kind === "text").map(({ mark }) => mark));
    this.gliding = drawn.filter(({ moves }) => moves).map((each) => ({ ...each, to: this.successor(each.shape, arriving) }));
  }

  /** Shapes have no identity, so one that moves is taken to become the nearest that looks like it. */
  successor(shape, candidates) {
    const look = ({ kind, colour, filled, label, points }) => `${[kind, colour, filled, label, points.length]}`;
    const gap = ({ points }) => Math.max(...points.map(([x, y], i) => Math.hypot(x - shape.points[i][0], y - shape.points[i][1])));
    const near = candidates.filter((other) => look(other) === look(shape) && gap(other) < this.episode.leap * this.scale);
    return near.sort((a, b) => gap(a) - gap(b))[0] ?? shape;
  }

  move(view) {
    super.move(view);
    const share = Math.max(view.time - view.step, 0);
    for (const { shape, to, mark } of this.gliding) {
      const points = shape.points.map((point, i) => point.map((start, axis) => start + share * (to.points[i][axis] - start)));
      set(mark, shapePlace({ ...shape, points }));
    }
  }
}

function shapeMark(shape) {
  const { kind, colour, filled, opacity, text } = shape;
  const paint = filled ? { fill: colour } : { fill: "none", stroke: colour };
  const tag = { disc: "circle", polygon: "polygon", line: "polyline", text: "text" }[kind];
  return svg(tag, { class: "shape", opacity, ...paint, ...shapePlace(shape) }, text);
}

function shapePlace({ kind, points, radius }) {
  const [x, y] = points[0];
  return kind === "disc" ? { cx: x, cy: y, r: radius } : kind === "text" ? { x, y } : { points: points.join(" ") };
}
