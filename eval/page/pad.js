// A person's controls: a key and a button for each of the agent's options, chosen by what the option is called.

const ARROWS = [{ "-1": "arrowleft", 1: "arrowright" }, { "-1": "arrowdown", 1: "arrowup" }];
const CAPS = { arrowleft: "\u2190", arrowright: "\u2192", arrowup: "\u2191", arrowdown: "\u2193", " ": "Space" };
const USUAL_KEYS = [[IDLES, "."], [/^turn[ _-]?left$/i, "a"], [/^turn[ _-]?right$/i, "d"], [/^(shoot|fire|attack|jump)$/i, " "]];
const SPARE_KEYS = [..."1234567890qwertyuioasdfghjklzxcvbnm"]; // P pauses
const MOST_BUTTONS = 40; // past that, those that the mask forbids are hidden

class Pad {
  /** `pressed` is called when a key or a button goes down. */
  constructor(element, episode, agent, pressed) {
    const names = namesByPart(episode, agent), { choices } = episode.agents[agent];
    this.choices = choices.map((count, choice) => range(count).map((option) => ({ choice, option, name: names[choice][option] })));
    this.options = this.choices.flat();
    // An input is a key, or the option of a button. One that is tapped between two moves counts for the next.
    Object.assign(this, { pressed, held: new Set(), tapped: new Set(), order: [], allowed: [] });
    this.bindKeys();
    const cells = new Set();
    for (const each of this.options) {
      each.button = this.button(each, choices.length > 1);
      const [x, y] = each.way ?? (each.idles && this.options.some(({ way }) => way) ? [0, 0] : []), cell = `${2 - y} / ${2 + x}`;
      const isInGrid = x !== undefined && !cells.has(cell);
      if (isInGrid) cells.add(each.button.style.gridArea = cell);
      element.querySelector(isInGrid ? ".ways" : ".others").append(each.button);
    }
  }

  /** Arrows for directions, the usual keys for the usual actions, an option's own number, and then any key that is left. */
  bindKeys() {
    const taken = new Set();
    const bind = (each, keys) => {
      if (!each.keys && keys.length && keys.every(Boolean) && !taken.has(`${keys}`)) taken.add(`${(each.keys = keys)}`);
    };
    for (const each of this.options) {
      Object.assign(each, { way: directionOf(each.name), idles: IDLES.test(each.name ?? "") });
      bind(each, each.way?.map((sign, axis) => ARROWS[axis][sign]).filter(Boolean) ?? []);
      bind(each, [USUAL_KEYS.find(([words]) => words.test(each.name ?? ""))?.[1]]);
    }
    for (const each of this.options) bind(each, [/(?<!\d)\d$/.exec(each.name ?? each.option)?.[0]]);
    for (const each of this.options) bind(each, [SPARE_KEYS.find((key) => !taken.has(key))]);
    this.keys = new Set(this.options.flatMap(({ keys }) => keys ?? []));
    this.hasChords = this.choices.length > 1 || this.options.some(({ keys }) => keys?.length > 1);
  }

  button(each, namesChoice) {
    const words = each.name?.replaceAll("_", " ") ?? (namesChoice ? `choice ${each.choice}` : "");
    const caps = (each.keys ?? []).map((key) => html("kbd", {}, CAPS[key] ?? key.toUpperCase()));
    const button = html("button", { "aria-label": each.name ?? `${words} option ${each.option}`.trim(), tabindex: -1 },
      actionSymbol(each.name, each.option), html("small", {}, words), html("span", { class: "caps" }, ...caps));
    button.onpointerdown = (event) => {
      event.preventDefault();
      if (!button.disabled) this.press(each);
    };
    for (const type of ["pointerup", "pointercancel", "pointerleave"]) button.addEventListener(type, () => this.release(each));
    button.oncontextmenu = (event) => event.preventDefault(); // which a long touch would open
    return button;
  }

  press(input) {
    this.held.add(input);
    this.tapped.add(input);
    this.order = [...this.order.filter((each) => each !== input), input];
    this.light();
    this.pressed();
  }

  release(input) {
    this.held.delete(input);
    this.light();
  }

  releaseAll() { [...this.held].forEach((input) => this.release(input)); }

  /** `allowed` has a list for each choice, or none while the person has no say. */
  allow(allowed) {
    this.allowed = allowed;
    for (const each of this.options) {
      each.button.disabled = !this.allows(each);
      if (allowed.length) each.button.hidden = each.button.disabled && this.options.length > MOST_BUTTONS;
      if (each.button.disabled) this.held.delete(each); // a disabled button hears of no release
    }
    this.light();
  }

  allows({ choice, option }) { return !!this.allowed[choice]?.[option]; }

  /** For each choice, the option that the inputs ask for, if any. The latest input wins, and two arrows win over one. */
  wanted(inputs) {
    const inputsOf = (each) => (inputs.has(each) ? [each] : each.keys?.every((key) => inputs.has(key)) ? each.keys : []);
    const rank = (each) => Math.max(...inputsOf(each).map((input) => this.order.indexOf(input))) + inputsOf(each).length / 4;
    return this.choices.map((options) =>
      options.filter((each) => this.allows(each) && inputsOf(each).length).sort((a, b) => rank(b) - rank(a))[0]);
  }

  light() {
    const wanted = this.wanted(this.held);
    for (const each of this.options) each.button.classList.toggle("down", wanted.includes(each));
  }

  /** Whether anything that is allowed has been pressed since the last move. */
  get hasMove() { return this.tapped.size > 0 && this.wanted(new Set([...this.held, ...this.tapped])).some(Boolean); }

  /** The move to send. Where nothing is pressed, a choice takes its idle option, or else the first that is allowed. */
  take() {
    const wanted = this.wanted(new Set([...this.held, ...this.tapped]));
    this.tapped.clear();
    return this.allowed.map((_, choice) => {
      const open = this.choices[choice].filter((each) => this.allows(each));
      return (wanted[choice] ?? open.find(({ idles }) => idles) ?? open[0]).option;
    });
  }
}
