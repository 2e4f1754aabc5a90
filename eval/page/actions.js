// An agent's action: a bar for each option of each choice, and a gauge for each continuous number.

const MOST_OPTIONS = 12; // of one choice; past that, the likeliest and the one that was taken are shown

// In the order of FortAttack's actions: a name, a short one, and a symbol 20 wide.
const FORT_ACTIONS = [
  ["wait", "wait", "M7.5 6v8M12.5 6v8"],
  ["push right", "right", "M3 10h14M12 5l5 5l-5 5"],
  ["push left", "left", "M17 10H3M8 5l-5 5l5 5"],
  ["push up", "up", "M10 17V3M5 8l5-5l5 5"],
  ["push down", "down", "M10 3v14M5 12l5 5l5-5"],
  ["turn left", "turn L", "M4.5 7a6.5 6.5 0 1 1-.3 6M3.5 3v4.5H8"],
  ["turn right", "turn R", "M15.5 7a6.5 6.5 0 1 0 .3 6M16.5 3v4.5H12"],
  ["shoot", "shoot", "M3 10L17 4v12Z"],
];

/** In words, what the agent did at this step, or "". */
function actionTaken(episode, { step, agent }) {
  const { choices, continuous } = episode.agents[agent], chosen = episode.move(step, agent, "choices");
  if (!chosen) return "";
  if (episode.fort) return FORT_ACTIONS[chosen[0]][0];
  const numbers = Array.from(episode.move(step, agent, "numbers").subarray(0, continuous), inHundredths);
  return [...chosen.subarray(0, choices.length), ...numbers].join(", ");
}

/** A team's arrays have room for its largest kind of agent, so each agent shows only the part that it has. */
function actionParts(episode, { step, agent }) {
  const { choices, continuous } = episode.agents[agent], move = (name) => episode.move(step, agent, name);
  const kinds = episode.members(episode.team(agent)).map((each) => episode.agents[each].choices);
  const titled = (title, element) => html("div", { class: "part" }, choices.length + continuous > 1 ? html("h3", {}, title) : "", element);
  let first = 0;
  const columns = choices.map((count, choice) => {
    const shares = range(count, first).map((option) => move("probs")?.[option] ?? 0);
    first += Math.max(...kinds.map((kind) => kind[choice] ?? 0));
    return set(titled(`Choice ${choice}`, optionColumns(shares, move("choices")?.[choice], episode.fort && FORT_ACTIONS)),
      { style: `--options: ${Math.min(count, MOST_OPTIONS)}` });
  });
  const gauges = range(continuous).map((i) => gauge(i, move("means")?.[i], move("numbers")?.[i]));
  const numbers = html("div", { class: "part numbers" }, html("h3", {}, "Numbers from \u22121 to 1", html("small", {}, "\u25cf taken  | mean")), ...gauges);
  return continuous ? [...columns, numbers] : columns;
}

function optionColumns(shares, taken, known) {
  const rank = (option) => (option === taken ? Infinity : shares[option]);
  const shown = range(shares.length).sort((a, b) => rank(b) - rank(a) || a - b).slice(0, MOST_OPTIONS).sort((a, b) => a - b);
  return html("div", { class: "columns" }, ...shown.map((option) => {
    const share = shares[option], [name, short, d] = known?.[option] ?? [`option ${option} of ${shares.length}`];
    const symbol = d ? svg("path", { d }) : svg("text", { x: 10, y: 10.5 }, `${option}`);
    return html("div", { class: `column ${option === taken ? "taken" : ""} ${share > 1 ? "" : "none"}`, title: name },
      html("div", { class: "well" }, html("span", { class: "share" }, percent(share)), html("i", { style: `--share: ${fraction(share)}` })),
      svg("svg", { class: "symbol", viewBox: "0 0 20 20" }, symbol),
      short ? html("small", {}, short) : "");
  }));
}

function gauge(index, mean, taken) {
  const mark = (name, at) => (at === undefined ? "" : html("i", { class: name, style: `left: ${50 + at / 2}%` }));
  const words = (at) => (at === undefined ? percent(0) : inHundredths(at));
  return html("div", { class: "gauge" }, html("span", {}, `${index}`),
    html("span", { class: "track" }, mark("mean", mean), mark("took", taken)),
    html("b", {}, words(taken)), html("span", {}, `mean ${words(mean)}`));
}

const inHundredths = (number) => signed((number / 100).toFixed(2));
