// What tells how far the episode has come: the scoreboard, and the slider with its kills.

const MOST_CROSSES = 12; // deaths in an episode; past that, each step's are a bar

class Scoreboard {
  constructor(element) {
    this.find = (selector) => element.querySelector(selector);
  }

  open(episode) {
    this.episode = episode;
    for (const team of TEAMS) {
      const name = episode.players[team] ?? "";
      set(this.find(`.name.${team} bdi`), { title: name }).textContent = name;
    }
  }

  show({ step }) {
    const { episode, find } = this;
    for (const team of TEAMS) {
      const members = episode.members(team), living = members.filter((agent) => episode.alive(step, agent));
      find(`.${team} .count`).textContent = `${living.length}/${members.length}`;
    }
    const [winner, cause] = (step === episode.steps && VERDICTS[episode.outcome]) || [];
    set(find(".clock"), { class: `clock ${winner ?? ""}` }).textContent = winner ? `${capital(winner)} win` : `Step ${step}`;
    const kills = episode.kills.filter(([when]) => when === step).map((kill) => episode.told(kill));
    const news = kills.length > 1 ? `${kills.length} are shot` : (kills[0] ?? "");
    set(find(".news"), { title: kills.join("\n") }).textContent = winner ? `Step ${step}: ${cause}` : news;
  }
}

class Timeline {
  constructor(element, seek) {
    Object.assign(this, { element, seek, slider: element.querySelector("input") });
    this.slider.oninput = () => seek(this.slider.valueAsNumber);
  }

  /** The guards' deaths go above the slider and the attackers' below, each at the step of the shot. */
  open(episode) {
    this.episode = episode;
    this.slider.max = episode.steps;
    const crowded = episode.kills.length > MOST_CROSSES;
    const lanes = TEAMS.map((team) => range(episode.steps)
      .map((step) => episode.kills.filter(([when, victim]) => when === step && episode.team(victim) === team))
      .filter((kills) => kills.length));
    const most = Math.max(...lanes.flat().map((kills) => kills.length));
    TEAMS.forEach((team, lane) => {
      const look = { class: `kills ${team} ${crowded ? "crowded" : ""}`, style: `--pitch: ${100 / episode.steps}%` };
      const marks = lanes[lane].map((kills) => this.mark(team, kills, kills.length / most, crowded));
      set(this.element.querySelector(`.kills.${team}`), look).replaceChildren(...marks);
    });
  }

  mark(team, kills, share, crowded) {
    const [[step]] = kills, title = kills.map((kill) => `Step ${step}: ${this.episode.told(kill)}`).join("\n");
    const style = `left: ${(100 * step) / this.episode.steps}%; --share: ${share}`;
    const cross = svg("svg", { viewBox: "-7 -7 14 14" }, deadMark(team, 11));
    const symbol = crowded ? "" : kills.length > 1 ? html("small", {}, `${kills.length}`) : cross;
    const button = html("button", { title, style, "aria-label": title, tabindex: -1 }, symbol);
    return Object.assign(button, { onclick: () => this.seek(step) });
  }

  show({ step }) {
    this.slider.value = step;
    this.slider.style.setProperty("--played", step / this.episode.steps);
  }
}
