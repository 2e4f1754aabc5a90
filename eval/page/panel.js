// The chosen agent: its attention, its action probabilities and its values.

// In the order of the game's actions: a name, a short one, and a symbol 20 wide.
const ACTIONS = [
  ["wait", "wait", "M7.5 6v8M12.5 6v8"],
  ["push right", "right", "M3 10h14M12 5l5 5l-5 5"],
  ["push left", "left", "M17 10H3M8 5l-5 5l5 5"],
  ["push up", "up", "M10 17V3M5 8l5-5l5 5"],
  ["push down", "down", "M10 3v14M5 12l5 5l5-5"],
  ["turn left", "turn L", "M4.5 7a6.5 6.5 0 1 1-.3 6M3.5 3v4.5H8"],
  ["turn right", "turn R", "M15.5 7a6.5 6.5 0 1 0 .3 6M16.5 3v4.5H12"],
  ["shoot", "shoot", "M3 10L17 4v12Z"],
];

const signed = (number) => `${number}`.replace("-", "\u2212");

class Panel {
  /** `change` takes whatever is to change in the view. */
  constructor(element, change, seek) {
    Object.assign(this, { element, change, find: (selector) => element.querySelector(selector) });
    this.find(".who").onchange = ({ target }) => change({ agent: target.value === "" ? null : +target.value });
    const hundredths = (value) => `${Math.round(100 * value)}%`;
    this.charts = [
      new Chart(this.find(".return"), seek, { label: (value) => signed(value.toFixed(2)), tick: signed }),
      new Chart(this.find(".chance"), seek, { label: hundredths, tick: hundredths, levels: [0, 0.5, 1] }),
    ];
    for (const side of SIDES) {
      this.find(`.${side} h3 svg`).append(linkMark(side, [35, 0], [0, 0], 0.3), targetMark(side, [45, 0], 7, 0.25));
      // Not a click: rows are made anew at each step, so during play a press and its release meet different ones.
      this.find(`.${side} .rows`).onpointerup = ({ target, button }) => {
        const row = target.closest("[data-agent]");
        if (row && button === 0) change({ agent: +row.dataset.agent });
      };
    }
  }

  open(episode) {
    this.episode = episode;
    const groups = TEAMS.map((team) => html("optgroup", { label: capital(team) },
      ...episode.members(team).map((agent) => html("option", { value: agent }, episode.name(agent)))));
    this.find(".who").replaceChildren(html("option", { value: "" }, "No agent"), ...groups);
    this.agent = undefined;
  }

  show(view) {
    const { episode } = this, { step, agent } = view;
    if (agent !== this.agent) this.introduce(agent);
    if (agent === null) return;
    const state = !episode.alive(step, agent) ? "is dead" : step === episode.steps ? "survived" : "";
    this.find(".status").textContent = [state, episode.player(agent)].filter(Boolean).join(" \u00b7 ");
    press(this.find(".round"), view.round);
    press(this.find(".head"), view.head);
    for (const side of SIDES) this.showAttention(view, side);
    this.showActions(view);
    for (const chart of this.charts) chart.show(step);
  }

  /** Whatever stays the same from step to step. */
  introduce(agent) {
    const { episode, find } = this, team = agent === null ? "nobody" : episode.team(agent);
    this.agent = agent;
    this.element.className = `panel ${team}`;
    find(".who").value = agent ?? "";
    if (agent === null) {
      find(".portrait").replaceChildren(svg("path", { class: "post", d: drop(17), transform: "rotate(-90)" }));
      find(".status").textContent = "Click one on the field to see why it moves.";
      return;
    }
    find(".portrait").replaceChildren(set(livingMark(team, 15, `${agent}`, -90), { class: `agent ${team} chosen` }));

    const { rounds, heads } = episode.layers(agent);
    this.offer("round", range(rounds, 1));
    this.offer("head", ["mean", ...range(heads - 1, 1)]);
    const absent = (what, otherwise) => (episode.isScript(agent) ? `A script has no ${what}.` : otherwise);
    const recorded = "values" in episode.arrays, attends = episode.attends[agent];
    find(".attention .pair").hidden = !attends;
    find(".attention .absent").textContent =
      attends ? "" : absent("attention", recorded ? "This network attends to nobody." : "None was recorded.");

    const estimates = episode.estimates[agent], dies = !episode.alive(episode.steps, agent);
    find(".values .pair").hidden = !estimates[0];
    find(".values .absent").textContent = estimates[0] ? "" : absent("value", "None was recorded.");
    this.charts.forEach((chart, i) => chart.open(estimates[i] ? episode.values(agent, i) : [], episode.steps, team, dies));
  }

  offer(setting, options) {
    const buttons = options.map((option, index) => Object.assign(
      html("button", { "aria-label": `${capital(setting)} ${option}` }, `${option}`),
      { onclick: () => this.change({ [setting]: index }) }));
    this.find(`.${setting}`).replaceChildren(...(options.length > 1 ? [capital(setting), ...buttons] : []));
  }

  showAttention(view, side) {
    const { episode } = this, { listed, rest, room } = episode.attention(view, side);
    const rows = listed.map(({ other, share }) => {
      const reason = !episode.alive(view.step, other) ? "dead" : episode.hides(view.step, view.agent, other) ? "unseen" : "";
      const title = [episode.name(other), reason].filter(Boolean).join(", ");
      const look = { class: `row ${episode.team(other)} ${reason}`, "data-agent": other, title };
      return row(html("div", look), `${other}`, share, reason);
    });
    if (rest) rows.push(row(html("div", { class: "row rest" }), "rest", rest, ""));
    const list = this.find(`.${side} .rows`);
    set(list, { class: rest === null ? "rows" : "rows many", style: `--count: ${room}` });
    list.replaceChildren(...(rows.length ? rows : [html("p", {}, "none")]));
  }

  showActions({ step, agent }) {
    const probs = this.episode.probs(step, agent), taken = this.episode.action(step, agent);
    this.find(".taken-name").replaceChildren(...(taken === null ? [] : ["took ", html("b", {}, ACTIONS[taken][0])]));
    this.find(".columns").replaceChildren(...ACTIONS.map(([name, short, d], action) => {
      const share = probs?.[action] ?? 0;
      const bar = html("i", { style: `--share: ${fraction(share)}` });
      return html("div", { class: `column ${action === taken ? "taken" : ""} ${share > 1 ? "" : "none"}`, title: name },
        html("div", { class: "well" }, html("span", { class: "share" }, percent(share)), bar),
        svg("svg", { class: "symbol", viewBox: "0 0 20 20", "aria-hidden": true }, svg("path", { d })),
        html("small", {}, short));
    }));
  }
}

/** The published network attends to the dead too, so `reason` replaces the bar only if there is no weight. */
function row(element, label, share, reason) {
  const bar = reason && !share
    ? html("span", { class: "bar reason" }, reason)
    : html("span", { class: "bar" }, html("i", { style: `width: ${100 * fraction(share)}%` }));
  element.classList.toggle("none", !share);
  element.append(html("span", { class: "badge" }, label), bar, html("span", { class: "share" }, percent(share)));
  return element;
}
