// What tells how far the episode has come: the scoreboard, and the slider with its kills.

const MOST_CROSSES = 12; // deaths in an episode; past that, each step's are a bar

class Scoreboard {
  constructor(element) {
    this.find = (selector) => element.querySelector(selector);
  }

  /** Teams take turns to go on the left and on the right. */
  open(episode) {
    this.episode = episode;
    this.counts = episode.teams.map(() => html("span", { class: "count" }));
    const cells = episode.teams.map(({ title, player, colour }, i) => [
      html("div", { class: `team ${colour}` }, html("i"), html("b", { title }, title), this.counts[i]),
      html("div", { class: `name ${colour}` }, html("bdi", { title: player }, player)),
    ]);
    [".left", ".right"].forEach((side, turn) => this.find(side).replaceChildren(...cells.filter((_, i) => i % 2 === turn).flat()));
  }

  show({ step }) {
    const { episode, find } = this, isLast = step === episode.steps, isOver = isLast && episode.headline;
    episode.teams.forEach((team, i) => {
      const members = episode.members(team), living = members.filter((agent) => episode.alive(step, agent));
      this.counts[i].textContent = isLast && !episode.tells_survivors ? "" : `${living.length}/${members.length}`;
    });
    const look = isOver ? `clock over ${episode.teams[episode.winner]?.colour ?? ""}` : "clock";
    set(find(".clock"), { class: look }).textContent = isOver ? episode.headline : `Step ${step}`;
    const kills = episode.kills.filter(([when]) => when === step).map((kill) => episode.told(kill));
    const many = `${kills.length} ${episode.fort ? "are shot" : "die"}`;
    const news = isOver ? `Step ${step}: ${episode.cause}` : kills.length > 1 ? many : (kills[0] ?? "");
    set(find(".news"), { title: kills.join("\n") || news }).textContent = news;
  }
}

class Timeline {
  constructor(element, seek) {
    Object.assign(this, { element, seek, slider: element.querySelector("input") });
    this.slider.oninput = () => seek(this.slider.valueAsNumber);
  }

  /** Each team's deaths have a lane, by turns above the slider and below it. They go at the last step of the life. */
  open(episode) {
    this.episode = episode;
    this.slider.max = episode.steps;
    const crowded = episode.kills.length > MOST_CROSSES;
    const lanes = episode.teams.map((team) => range(episode.steps)
      .map((step) => episode.kills.filter(([when, victim]) => when === step && episode.team(victim) === team))
      .filter((kills) => kills.length));
    const most = Math.max(...lanes.flat().map((kills) => kills.length));
    const elements = episode.teams.map(({ colour }, lane) => {
      const look = { class: `kills ${colour} ${crowded ? "crowded" : ""}`, style: `--pitch: ${100 / episode.steps}%` };
      return html("div", look, ...lanes[lane].map((kills) => this.mark(colour, kills, kills.length / most, crowded)));
    });
    [".above", ".below"].forEach((side, turn) =>
      this.element.querySelector(side).replaceChildren(...elements.filter((_, i) => i % 2 === turn && lanes[i].length)));
  }

  mark(colour, kills, share, crowded) {
    const [[step]] = kills, title = kills.map((kill) => `Step ${step}: ${this.episode.told(kill)}`).join("\n");
    const style = `left: ${(100 * step) / this.episode.steps}%; --share: ${share}`;
    const cross = svg("svg", { viewBox: "-7 -7 14 14" }, deadMark(colour, 11));
    const symbol = crowded ? "" : kills.length > 1 ? html("small", {}, `${kills.length}`) : cross;
    const button = html("button", { title, style, "aria-label": title, tabindex: -1 }, symbol);
    return Object.assign(button, { onclick: () => this.seek(step) });
  }

  show({ step }) {
    this.slider.value = step;
    this.slider.style.setProperty("--played", step / this.episode.steps);
  }
}
