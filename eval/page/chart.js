// One of an agent's values over the episode. Dragging along it scrubs.

const PAD = { left: 32, right: 8, top: 8, bottom: 20 };

class Chart {
  /** `label` writes a value, and `tick` a level. With `levels` the scale is fixed, and values are held within it. */
  constructor(element, seek, { label, tick, levels }) {
    Object.assign(this, { element, label, tick, levels, picture: element.querySelector("svg"), values: new Map() });
    onScrub(this.picture, (x) => {
      const { left, width } = this.picture.getBoundingClientRect();
      seek(Math.round((this.steps * (x - left - PAD.left)) / (width - PAD.left - PAD.right)));
    });
    new ResizeObserver(() => this.draw()).observe(this.picture);
  }

  /** `values` are [step, value] for the steps in which the agent acts. With none, the chart is hidden. */
  open(values, steps, colour, dies) {
    const held = (value) => (this.levels ? clamp(value, this.levels[0], this.levels.at(-1)) : value);
    Object.assign(this, { steps, colour, dies, values: new Map(values.map(([step, value]) => [step, held(value)])) });
    this.element.hidden = !values.length;
    this.draw();
  }

  draw() {
    const { values, steps } = this, { width, height } = this.picture.getBoundingClientRect();
    if (!values.size) return;
    const levels = this.levels ?? roundLevels([...values.values()], 3, 0.03);
    const [low, high] = [levels[0], levels.at(-1)], floor = height - PAD.bottom;
    this.x = (step) => PAD.left + ((width - PAD.left - PAD.right) * step) / steps;
    this.y = (value) => floor - ((floor - PAD.top) * (value - low)) / (high - low);
    const points = [...values].map(([step, value]) => [this.x(step), this.y(value)]);
    this.cursor = svg("line", { class: "cursor", y1: PAD.top - 4, y2: floor + 4 });
    this.dot = svg("circle", { class: "dot", r: 4.5 });
    this.picture.replaceChildren(
      ...levels.flatMap((level) => [
        svg("path", { class: "gridline", d: `M${this.x(0)} ${this.y(level)}H${this.x(steps)}` }),
        svg("text", { class: "level", x: PAD.left - 6, y: this.y(level) }, this.tick(level)),
      ]),
      ...[[0, "0"], [steps / 2, "step"], [steps, `${steps}`]].map(([step, words]) =>
        svg("text", { x: this.x(step), y: floor + 13 }, words)),
      svg("polyline", { class: "curve", points: points.join(" ") }),
      this.dies ? set(deadMark(this.colour, 11), { transform: `translate(${points.at(-1)})` }) : "",
      this.cursor, this.dot,
    );
    this.show(this.step ?? 0);
  }

  show(step) {
    this.step = step;
    if (!this.values.size) return;
    const value = this.values.get(step), known = value !== undefined;
    this.element.querySelector("output").textContent = known ? this.label(value) : percent(0);
    set(this.cursor, { x1: this.x(step), x2: this.x(step) });
    set(this.dot, { cx: this.x(step), cy: this.y(value ?? 0), visibility: known ? "inherit" : "hidden" });
  }
}
