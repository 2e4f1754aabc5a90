// An episode, unpacked from what data.py wrote. Agents are numbered team by team, and step t's move is made in state t.

const SIDES = ["teammates", "opponents"];

/** A share is stored as 0 for none at all, and otherwise as 1 + its percentage. */
const fraction = (share) => Math.max(share - 1, 0) / 100;
const percent = (share) => (share === 0 ? "\u2013" : share === 1 ? "<1%" : `${share - 1}%`);

/** Its `at` takes every index but the last, and gives that row. */
async function unpack({ type, shape, bytes }) {
  const packed = Uint8Array.from(atob(bytes), (letter) => letter.charCodeAt(0));
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
  const Numbers = { uint8: Uint8Array, int16: Int16Array, int32: Int32Array }[type];
  const numbers = new Numbers(await new Response(stream).arrayBuffer());
  const at = (...indices) => {
    const row = indices.reduce((offset, index, axis) => offset * shape[axis] + index, 0);
    return numbers.subarray(row * shape.at(-1), (row + 1) * shape.at(-1));
  };
  return { shape, at };
}

const unpackJson = async (packed) => JSON.parse(new TextDecoder().decode((await unpack(packed)).at()));

class Episode {
  static async load(data) {
    const entries = Object.entries(data.arrays).map(async ([name, array]) => [name, await unpack(array)]);
    const scenes = data.scenes && await unpackJson(data.scenes);
    return Object.assign(new Episode(), data, { scenes, arrays: Object.fromEntries(await Promise.all(entries)) });
  }

  get steps() { return this.arrays.alive.shape[0] - 1; }
  get size() { return this.agents.length; }
  /** In a scene, whatever goes this far in one step has jumped, and does not glide. */
  get leap() { return this.scenes ? Math.max(...this.area.half) / 3 : Infinity; }

  team(agent) { return this.teams[this.agents[agent].team]; }
  colour(agent) { return this.team(agent).colour; }
  members(team) { return range(this.size).filter((agent) => this.team(agent) === team); }
  name(agent) { return this.agents[agent].name; }
  badge(agent) { return this.agents[agent].badge; }
  actionNames(agent) { return this.action_names[this.agents[agent].action_names]; }
  alive(step, agent) { return this.arrays.alive.at(step)[agent] === 1; }
  waits(step, agent) { return this.arrays.waiting?.at(step)[agent] === 1; }
  acts(step, agent) { return step < this.steps && this.alive(step, agent) && !this.waits(step, agent); }
  isScript(agent) {
    const { attends, estimates } = this.agents[agent];
    return !!this.table(agent, "values") && !attends && !estimates.includes(true);
  }

  /** One of the arrays of the agent's team, if it has that. */
  table(agent, name) { return this.arrays[`${this.agents[agent].team}.${name}`]; }

  /** The agent's row of "choices", "numbers", "probs", "means" or "values", while it acts and if the game tells. */
  move(step, agent, name) {
    const { slot, built_in } = this.agents[agent];
    return this.acts(step, agent) && !built_in ? this.table(agent, name)?.at(step, slot) : undefined;
  }

  /** "absent" before it first lives, "dead" after, and otherwise "". */
  state(step, agent) {
    if (this.alive(step, agent)) return "";
    return this.lived?.[agent] || range(step).some((each) => this.alive(each, agent)) ? "dead" : "absent";
  }

  /** The agent's own return for stream 0, and its team's expected score for 1, as [step, value] while it acts. */
  values(agent, stream) {
    const acting = range(this.steps).filter((step) => this.acts(step, agent));
    return acting.map((step) => [step, this.move(step, agent, "values")[stream] / 100]);
  }

  /** Whether limited sight hides `other`, who is alive, from `agent`. */
  hides(step, agent, other) {
    if (!this.arrays.hidden || other === agent || !this.acts(step, agent) || !this.alive(step, other)) return false;
    return (this.arrays.hidden.at(step, agent)[other >> 3] & (1 << (other & 7))) !== 0;
  }

  /** [x, y, heading] from the map's middle, or null if unknown. Between steps, play glides from one to the next. */
  pose(time, agent) {
    const step = Math.floor(time);
    const [from, to] = [step, Math.min(step + 1, this.steps)].map((each) => this.located(this.arrays.poses.at(each, agent)));
    if (!from || Math.hypot(to[0] - from[0], to[1] - from[1]) > this.leap) return from;
    to[2] = from[2] + wrap(to[2] - from[2] + Math.PI, 2 * Math.PI) - Math.PI;
    return from.map((start, i) => start + (time - step) * (to[i] - start));
  }

  located([known, ...numbers]) { return known ? numbers.map((number, i) => number * this.area.units[i]) : null; }

  /**
   * How many rounds there are to choose from, and how many heads. With several heads, head 0 is their mean.
   * A stand-in whose network is unlike its team's has only its last round's mean, and so nothing to choose from.
   */
  layers(agent) {
    const shapes = SIDES.map((side) => this.agents[agent].has_layers && this.table(agent, side)?.shape).filter(Boolean);
    return { rounds: Math.max(1, ...shapes.map((shape) => shape[1])), heads: shapes[0]?.[2] ?? 1 };
  }

  /**
   * Whom the view's agent attends to on one side: `listed`, and the share of the `rest` if there are too many.
   * An entry is an `other` agent, or a `row` of the observation, or both. A row may be `empty` or have a `pose`.
   */
  attention({ step, agent, round, head }, side) {
    const table = this.table(agent, side), { slot, team, attends } = this.agents[agent];
    if (!table || !attends) return { listed: [], rest: null, room: 0 };
    const part = (name) => this.table(agent, `${side}.${name}`), acts = this.acts(step, agent);
    const others = range(this.size).filter((other) => (this.agents[other].team === team) === (side === "teammates"));
    const room = table.shape[4] - 1, many = part("count").at()[0] > room;
    const layer = Math.min(round, table.shape[1] - 1); // opponents are looked at only once
    const moment = Math.min(step, this.steps - 1); // the last state lists those of the last move
    const whom = acts ? part("whom").at(step, layer, head, slot) : range(room);
    const shares = acts ? table.at(step, layer, head, slot) : new Uint8Array(room + 1);
    const rowAt = (i) => acts && {
      empty: !part("filled").at(step, layer, head, slot)[i],
      pose: part("poses") && this.located(part("poses").at(step, layer, head, slot, i)),
    };
    const told = (i) => [part("agents")?.at(moment, layer, head, slot)[i]].find((other) => other >= 0);
    const listed = Array.from(whom, (row, i) => ({ share: shares[i], ...(part("filled") ? { row, other: told(i), ...rowAt(i) } : { other: others[row] }) }))
      .filter(({ other, share }) => share > 0 || !(many || other === agent));
    if (many) listed.sort((a, b) => b.share - a.share);
    return { listed, rest: many ? shares[room] : null, room: many ? room + 1 : listed.length };
  }

  /** The agent that stands at a pose, if any does. Stored numbers are rounded, so two that agree can be a unit apart. */
  agentOn(step, [x, y]) {
    const isThere = (pose) => pose && Math.hypot(pose[0] - x, pose[1] - y) < 2 * this.area.units[0];
    return range(this.size).find((agent) => this.alive(step, agent) && isThere(this.pose(step, agent)));
  }

  /** Those of `kills`, each [step, victim, shooters], that happen at a step. Only some games tell the shooters. */
  killsAt(step) { return this.kills.filter(([when]) => when === step); }

  /** One of `kills` as the parts of a sentence, in which `named` stands for each agent. */
  told([, victim, shooters], named = (agent) => this.name(agent)) {
    if (!shooters.length) return [named(victim), " dies"];
    const who = shooters.flatMap((agent) => [", ", named(agent)]).slice(1);
    return [...who, shooters.length > 1 ? " shoot " : " shoots ", named(victim)];
  }

  /** An event's text in parts, with the number of each agent that it names in place of that name. */
  parsed(text) {
    const names = this.agents.map(({ name }) => name), literal = (name) => name.replace(/[^\w\s]/g, "\\$&");
    this.naming ??= new RegExp(`(?<!\\w)(${names.toSorted((a, b) => b.length - a.length).map(literal).join("|")})(?!\\w)`);
    return text.split(this.naming).map((part, i) => (i % 2 ? names.indexOf(part) : part));
  }

  /** The deaths that no event tells of. An event comes with the state after the move. */
  get untold() {
    const isTold = ([step, victim]) => this.events.some(([when, text]) => when === step + 1 && this.parsed(text).includes(victim));
    return (this.untoldKills ??= this.kills.filter((kill) => !isTold(kill)));
  }

  /** Deaths and events in order. Each belongs to a `team`: its victim's, or that of the first agent that it names. */
  get moments() {
    const deaths = this.untold.map((kill) => ({ step: kill[0], team: this.team(kill[1]), words: this.told(kill).join(""), isDeath: true }));
    const events = this.events.map(([step, words]) => ({ step, team: this.team(this.parsed(words)[1] ?? 0), words }));
    return [...deaths, ...events].sort((a, b) => a.step - b.step);
  }

  /** How an agent that is dead at a step came to be so. */
  fate(step, agent) {
    const [when, , shooters] = this.kills.findLast(([when, victim]) => when < step && victim === agent);
    return `${shooters.length ? `shot by ${shooters.map((each) => this.name(each)).join(", ")}` : "died"} at step ${when}`;
  }
}
