// An agent's action: a bar for each option of each choice, and a gauge for each continuous number.

const MOST_OPTIONS = 12; // of one choice; past that, the likeliest and the one that was taken are shown

const WAYS = { up: [0, 1], north: [0, 1], down: [0, -1], south: [0, -1], left: [-1, 0], west: [-1, 0], right: [1, 0], east: [1, 0] };
const WAY = Object.keys(WAYS).join("|");
const GOES = new RegExp(`^(?:(?:push|move|go|walk|run|step)[ _-]?)?(${WAY})(?:[ _-]?(${WAY}))?$`, "i");
const IDLES = /^(wait|stay|stop|idle|none|nothing|no[ _-]?(op|action))$/i;
// Symbols 20 wide.
const ARROW = "M3 10h14M12 5l5 5l-5 5";
const SYMBOLS = [
  [IDLES, "M7.5 6v8M12.5 6v8"],
  [/^turn[ _-]?left$/i, "M4.5 7a6.5 6.5 0 1 1-.3 6M3.5 3v4.5H8"],
  [/^turn[ _-]?right$/i, "M15.5 7a6.5 6.5 0 1 0 .3 6M16.5 3v4.5H12"],
  [/^(shoot|fire)$/i, "M3 10L17 4v12Z"],
];

/** [x, y] if an action's name is a direction, as "push left" and "north-east" are. Otherwise null. */
function directionOf(name) {
  const ways = GOES.exec(name ?? "")?.slice(1).filter(Boolean).map((word) => WAYS[word.toLowerCase()]) ?? [];
  const sum = [0, 1].map((axis) => Math.sign(ways.reduce((total, way) => total + way[axis], 0)));
  return sum.some(Boolean) ? sum : null;
}

/** A picture for what an action's name says, or else the number that the name ends in, or else its own. */
function actionSymbol(name, option) {
  const way = directionOf(name), [, d] = SYMBOLS.find(([words]) => words.test(name ?? "")) ?? [];
  const mark = way ? svg("path", { d: ARROW, transform: `rotate(${(-180 / Math.PI) * Math.atan2(way[1], way[0])} 10 10)` })
    : d ? svg("path", { d }) : svg("text", { x: 10, y: 10.5 }, /\d{1,3}$/.exec(name)?.[0] ?? `${option}`);
  return svg("svg", { class: "symbol", viewBox: "0 0 20 20" }, mark);
}

/** An agent's names for the options of each of its choices, and then those of its numbers. They may be empty. */
function namesByPart(episode, agent) {
  const { choices, continuous } = episode.agents[agent], names = [...episode.actionNames(agent)];
  return [...choices, continuous].map((count) => names.splice(0, count));
}

/** In words, what the agent did at this step, or "". */
function actionTaken(episode, { step, agent }) {
  const { choices, continuous } = episode.agents[agent], chosen = episode.move(step, agent, "choices");
  if (!chosen) return "";
  const names = namesByPart(episode, agent), options = choices.map((_, i) => names[i][chosen[i]] ?? chosen[i]);
  const numbers = Array.from(episode.move(step, agent, "numbers").subarray(0, continuous), inHundredths);
  return [...options, ...numbers].join(", ");
}

/** A team's arrays have room for its largest kind of agent, so each agent shows only the part that it has. */
function actionParts(episode, { step, agent }) {
  const { choices, continuous } = episode.agents[agent], move = (name) => episode.move(step, agent, name);
  const kinds = episode.members(episode.team(agent)).map((each) => episode.agents[each].choices);
  const titled = (title, element) => html("div", { class: "part" }, choices.length + continuous > 1 ? html("h3", {}, title) : "", element);
  const names = namesByPart(episode, agent);
  let first = 0;
  const columns = choices.map((count, choice) => {
    const shares = range(count, first).map((option) => move("probs")?.[option] ?? 0);
    first += Math.max(...kinds.map((kind) => kind[choice] ?? 0));
    return set(titled(`Choice ${choice}`, optionColumns(shares, move("choices")?.[choice], names[choice])),
      { style: `--options: ${Math.min(count, MOST_OPTIONS)}` });
  });
  const gauges = range(continuous).map((i) => gauge(names.at(-1)[i] ?? i, move("means")?.[i], move("numbers")?.[i]));
  const numbers = html("div", { class: "part numbers" }, html("h3", {}, "Numbers from \u22121 to 1", html("small", {}, "\u25cf taken  | mean")), ...gauges);
  return continuous ? [...columns, numbers] : columns;
}

function optionColumns(shares, taken, names) {
  const rank = (option) => (option === taken ? Infinity : shares[option]);
  const shown = range(shares.length).sort((a, b) => rank(b) - rank(a) || a - b).slice(0, MOST_OPTIONS).sort((a, b) => a - b);
  return html("div", { class: "columns" }, ...shown.map((option) => {
    const share = shares[option], name = names[option], title = name ?? `option ${option} of ${shares.length}`;
    return html("div", { class: `column ${option === taken ? "taken" : ""} ${share > 1 ? "" : "none"}`, title },
      html("div", { class: "well" }, html("span", { class: "share" }, percent(share)), html("i", { style: `--share: ${fraction(share)}` })),
      actionSymbol(name, option),
      name ? html("small", {}, name.replaceAll("_", " ")) : "");
  }));
}

function gauge(name, mean, taken) {
  const mark = (kind, at) => (at === undefined ? "" : html("i", { class: kind, style: `left: ${50 + at / 2}%` }));
  const words = (at) => (at === undefined ? percent(0) : inHundredths(at));
  return html("div", { class: "gauge" }, html("span", {}, `${name}`),
    html("span", { class: "track" }, mark("mean", mean), mark("took", taken)),
    html("b", {}, words(taken)), html("span", {}, `mean ${words(mean)}`));
}

const inHundredths = (number) => signed((number / 100).toFixed(2));
