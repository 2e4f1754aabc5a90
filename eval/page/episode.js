// An episode, unpacked from what data.py wrote. Agents are numbered guards first, and step t's move is made in state t.

const TEAMS = ["guards", "attackers"];
const SIDES = ["teammates", "opponents"];
const SHOOT = 7;
const VERDICTS = { 1: ["guards", "no attacker left"], 2: ["guards", "time up"], 3: ["attackers", "fort reached"] };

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

class Episode {
  static async load(data) {
    const entries = Object.entries(data.arrays).map(async ([name, array]) => [name, await unpack(array)]);
    return Object.assign(new Episode(), data, { arrays: Object.fromEntries(await Promise.all(entries)) });
  }

  get steps() { return this.arrays.actions.shape[0]; }
  get size() { return this.arrays.alive.shape[1]; }

  team(agent) { return TEAMS[+(agent >= this.guards)]; }
  members(team) { return team === "guards" ? range(this.guards) : range(this.size - this.guards, this.guards); }
  name(agent) { return `${capital(this.team(agent)).slice(0, -1)} ${agent}`; }
  player(agent) { return this.standIns[agent] ?? this.players[this.team(agent)] ?? ""; }
  alive(step, agent) { return this.arrays.alive.at(step)[agent] === 1; }
  acts(step, agent) { return step < this.steps && this.alive(step, agent); }
  action(step, agent) { return this.acts(step, agent) ? this.arrays.actions.at(step)[agent] : null; }
  probs(step, agent) { return this.acts(step, agent) ? this.arrays.probs?.at(step, agent) : undefined; }
  isScript(agent) { return "values" in this.arrays && !this.estimates[agent][0]; }

  /** The agent's own return for stream 0, and its team's chance of winning for 1, at each step while it acts. */
  values(agent, stream) {
    const acting = range(this.steps).filter((step) => this.acts(step, agent));
    return acting.map((step) => this.arrays.values.at(step, agent)[stream] / 100);
  }

  /** Whether limited sight hides `other`, who is alive, from `agent`. */
  hides(step, agent, other) {
    if (!this.arrays.hidden || other === agent || !this.acts(step, agent) || !this.alive(step, other)) return false;
    return (this.arrays.hidden.at(step, agent)[other >> 3] & (1 << (other & 7))) !== 0;
  }

  /** [x, y, heading] at any time, so that play glides from one step to the next. */
  pose(time, agent) {
    const step = Math.floor(time);
    const [from, to] = [step, Math.min(step + 1, this.steps)].map((each) =>
      this.poseUnits.map((unit, i) => unit * this.arrays.poses.at(each, agent)[i]));
    to[2] = from[2] + wrap(to[2] - from[2] + Math.PI, 2 * Math.PI) - Math.PI;
    return from.map((start, i) => start + (time - step) * (to[i] - start));
  }

  /** How many rounds there are to choose from, and how many heads. With several heads, head 0 is their mean. */
  layers(agent) {
    const [, rounds, heads] = (this.attends[agent] && this.arrays[`${this.team(agent)}.teammates`]?.shape) || [0, 1, 1];
    return { rounds, heads };
  }

  /** Whom the view's agent attends to on one side: `listed`, and the share of the `rest` if a team is too large. */
  attention({ step, agent, round, head }, side) {
    const team = this.team(agent), table = this.arrays[`${team}.${side}`];
    if (!table || !this.attends[agent]) return { listed: [], rest: null, room: 0 };
    const others = this.members(side === "teammates" ? team : TEAMS.find((each) => each !== team));
    const room = table.shape[4] - 1, slot = agent - this.members(team)[0], many = others.length > room;
    const layer = Math.min(round, table.shape[1] - 1); // opponents are looked at only once
    const acts = this.acts(step, agent);
    const whom = acts ? this.arrays[`${team}.${side}.whom`].at(step, layer, slot) : range(room);
    const shares = acts ? table.at(step, layer, head, slot) : new Uint8Array(room + 1);
    const listed = Array.from(whom, (index, i) => ({ other: others[index], share: shares[i] }))
      .filter(({ other, share }) => share > 0 || !(many || other === agent));
    if (many) listed.sort((a, b) => b.share - a.share);
    return { listed, rest: many ? shares[room] : null, room: many ? room + 1 : listed.length };
  }

  /** In words, one of `kills`. */
  told([, victim, shooters]) {
    if (!shooters.length) return `${this.name(victim)} dies`;
    if (shooters.length === 1) return `${this.name(shooters[0])} shoots ${this.name(victim)}`;
    return `${capital(this.team(shooters[0]))} ${shooters.join(", ")} shoot ${this.name(victim)}`;
  }
}
