// The chosen agent: its attention, its action probabilities and its values.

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
    const groups = episode.teams.map((team) => html("optgroup", { label: team.title },
      ...episode.members(team).map((agent) => html("option", { value: agent }, episode.name(agent)))));
    this.find(".who").replaceChildren(html("option", { value: "" }, "No agent"), ...groups);
    this.find(".chance h3 span").textContent = episode.fort ? "Chance of winning" : "Expected score"; // the fort has no draws
    this.agent = undefined;
  }

  show(view) {
    const { episode } = this, { step, agent } = view;
    if (agent !== this.agent) this.introduce(agent);
    if (agent === null) return;
    const survived = step === episode.steps && episode.tells_survivors ? "in play at the end" : "";
    const state = episode.state(step, agent), { player, label } = episode.agents[agent];
    const words = state === "dead" ? episode.fate(step, agent) : state === "absent" ? "has not joined" : survived;
    set(this.find(".status"), { title: player }).textContent = [words, label].filter(Boolean).join(" \u00b7 ");
    press(this.find(".round"), view.round);
    press(this.find(".head"), view.head);
    for (const side of SIDES) this.showAttention(view, side);
    this.showActions(view);
    for (const chart of this.charts) chart.show(step);
  }

  /** Whatever stays the same from step to step. */
  introduce(agent) {
    const { episode, find } = this, colour = agent === null ? "nobody" : episode.colour(agent);
    this.agent = agent;
    this.element.className = `panel ${colour}`;
    find(".who").value = agent ?? "";
    if (agent === null) {
      find(".portrait").replaceChildren(svg("path", { class: "post", d: drop(17), transform: "rotate(-90)" }));
      find(".status").textContent = "Choose one to see why it moves.";
      return;
    }
    const portrait = livingMark(colour, 15, episode.badge(agent), episode.agents[agent].has_heading ? -90 : null);
    find(".portrait").replaceChildren(set(portrait, { class: `agent ${colour} chosen` }));

    const { rounds, heads } = episode.layers(agent);
    this.offer("round", range(rounds, 1));
    this.offer("head", ["mean", ...range(heads - 1, 1)]);
    const who = episode.agents[agent].player === "human" ? "person's agent" : "script";
    const absent = (what, otherwise) => (episode.isScript(agent) ? `A ${who} has no ${what}.` : otherwise);
    const recorded = episode.table(agent, "values"), { attends, estimates } = episode.agents[agent];
    find(".attention .pair").hidden = !attends;
    find(".attention .absent").textContent =
      attends ? "" : absent("attention", recorded ? "This network attends to nobody." : "None was recorded.");

    const dies = !episode.alive(episode.steps, agent);
    const shown = [estimates[0], estimates[1] && episode.teams.length > 1]; // a lone team has nobody to beat
    find(".values .pair").hidden = !shown.includes(true);
    find(".values .absent").textContent = shown.includes(true) ? "" : absent("value", "None was recorded.");
    this.charts.forEach((chart, i) => chart.open(shown[i] ? episode.values(agent, i) : [], episode.steps, colour, dies));
  }

  offer(setting, options) {
    const buttons = options.map((option, index) => Object.assign(
      html("button", { "aria-label": `${capital(setting)} ${option}` }, `${option}`),
      { onclick: () => this.change({ [setting]: index }) }));
    this.find(`.${setting}`).replaceChildren(...(options.length > 1 ? [capital(setting), ...buttons] : []));
  }

  showAttention(view, side) {
    const { episode } = this, { listed, rest, room } = episode.attention(view, side);
    const rows = listed.map(({ other, row: index, empty, share }) => {
      if (other === undefined) {
        const look = { class: "row observed", "data-row": index, title: `${side.slice(0, -1)} row ${index}` };
        return row(html("div", look), `row ${index}`, share, empty ? "nobody" : "");
      }
      const reason = episode.state(view.step, other) || (empty || episode.hides(view.step, view.agent, other) ? "unseen" : "");
      const title = [episode.name(other), reason].filter(Boolean).join(", ");
      const look = { class: `row ${episode.colour(other)} ${reason === "absent" ? "dead" : reason}`, "data-agent": other, title };
      return row(html("div", look), episode.badge(other), share, reason);
    });
    if (rest) rows.push(row(html("div", { class: "row rest" }), "rest", rest, ""));
    const list = this.find(`.${side} .rows`);
    set(list, { class: rest === null ? "rows" : "rows many", style: `--count: ${room}` });
    list.replaceChildren(...(rows.length ? rows : [html("p", {}, "none")]));
  }

  showActions(view) {
    const taken = actionTaken(this.episode, view), { built_in } = this.episode.agents[view.agent];
    const idle = this.episode.waits(view.step, view.agent) ? ["waits for its turn"] : [];
    this.find(".taken-name").replaceChildren(...(taken ? ["took ", html("b", {}, taken)] : idle));
    const untold = html("p", { class: "absent" }, "The game runs this bot itself, and does not tell its moves.");
    this.find(".parts").replaceChildren(...(built_in ? [untold] : actionParts(this.episode, view)));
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
