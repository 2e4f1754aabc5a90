// What tells how far the episode has come: the scoreboard, the slider, and the kills and events of each step.

const MARK = 22; // pixels across the mark of a death or an event, as in player.css
const MOST_SPELLED = 3; // kills in a step whose agents are named in full; in more, they have their numbers
const MOST_NAMED = 24; // agents in a step's kills; past that, shooters are left to the arrows and the tooltips

class Scoreboard {
  constructor(element) {
    this.find = (selector) => element.querySelector(selector);
  }

  /** Teams take turns to go on the left and on the right. */
  open(episode) {
    this.episode = episode;
    this.counts = episode.teams.map(() => html("span", { class: "count" }));
    const cells = episode.teams.map(({ title, player, label, colour }, i) => [
      html("div", { class: `team ${colour}` }, html("i"), html("b", { title }, title), this.counts[i]),
      html("div", { class: `name ${colour}`, title: player }, label),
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
    const kills = episode.untold.filter(([when]) => when === step);
    const named = (agent) => html("b", { class: episode.colour(agent) }, kills.length > MOST_SPELLED ? episode.badge(agent) : episode.name(agent));
    const isCrowded = kills.flatMap(([, victim, shooters]) => [victim, ...shooters]).length > MOST_NAMED;
    const told = (kill) => (isCrowded ? [named(kill[1])] : episode.told(kill, named));
    const news = kills.map((kill) => html("span", { title: episode.told(kill).join("") }, ...told(kill)));
    if (kills.length > MOST_SPELLED) news.unshift(html("span", {}, `${kills.length} deaths:`));
    find(".news").classList.toggle("crowded", isCrowded);
    const ending = html("span", {}, `Step ${step}: `, ...this.worded(episode.cause));
    find(".news").replaceChildren(...(isOver ? [...this.events(step, step), ending] : [...this.events(step, 0), ...news]));
  }

  /** The latest events from step `first` to `step`. They stay until the next ones, so that they can be read in play. */
  events(step, first) {
    const { events } = this.episode, [latest] = events.findLast(([when]) => first <= when && when <= step) ?? [];
    const told = events.filter(([when]) => when === latest).map(([, text]) => this.worded(text));
    if (latest === step) return told.map((parts) => html("span", {}, ...parts));
    return told.map((parts, i) => html("span", { class: "earlier" }, i ? "" : `Step ${latest}: `, ...parts));
  }

  /** With each agent's name in its team's colour. */
  worded(text) {
    const { episode } = this;
    return episode.parsed(text).map((part, i) => (i % 2 ? html("b", { class: episode.colour(part) }, episode.name(part)) : part));
  }
}

class Timeline {
  constructor(element, seek) {
    const slider = element.querySelector("input");
    Object.assign(this, { element, seek, slider });
    // A slider jumps to a finger that is only about to scroll, so it is left to move itself for keys alone.
    for (const type of ["pointerdown", "pointerup", "pointercancel"]) slider.addEventListener(type, () => { this.held = type === "pointerdown"; });
    slider.oninput = () => (this.held ? this.show(this) : seek(slider.valueAsNumber));
    onScrub(slider, (x) => {
      const { left, width } = this.track();
      seek(Math.round((this.episode.steps * (x - left)) / width));
    });
    new ResizeObserver(() => this.episode && this.drawMarks()).observe(slider);
  }

  /** Where the middle of the slider's thumb can be. */
  track() {
    const { left, width } = this.slider.getBoundingClientRect();
    const thumb = parseFloat(getComputedStyle(this.slider).getPropertyValue("--thumb"));
    return { left: left + thumb / 2, width: width - thumb };
  }

  open(episode) {
    this.episode = episode;
    this.slider.max = episode.steps;
    this.drawMarks();
  }

  /** Each team's deaths and events have a lane, by turns above the slider and below it. Those too near to part share a mark. */
  drawMarks() {
    const { episode } = this, apart = (MARK * episode.steps) / this.track().width;
    const lanes = episode.teams.map((team) => {
      const groups = [];
      for (const moment of episode.moments.filter((each) => each.team === team)) {
        if (groups.length && moment.step - groups.at(-1)[0].step < apart) groups.at(-1).push(moment);
        else groups.push([moment]);
      }
      return html("div", { class: `kills ${team.colour}` }, ...groups.map((moments) => this.mark(team.colour, moments)));
    });
    [".above", ".below"].forEach((side, turn) =>
      this.element.querySelector(side).replaceChildren(...lanes.filter((lane, i) => i % 2 === turn && lane.firstChild)));
  }

  /** It stands at the first of its moments, and each click goes to the next. */
  mark(colour, moments) {
    const steps = moments.map(({ step }) => step);
    const title = moments.map(({ step, words }) => `Step ${step}: ${words}`).join("\n");
    const sign = svg("svg", { viewBox: "-7 -7 14 14" }, moments[0].isDeath ? deadMark(colour, 11) : svg("circle", { r: 4.5 }));
    const look = { title, style: `left: ${(100 * steps[0]) / this.episode.steps}%`, "aria-label": title, tabindex: -1 };
    const button = html("button", look, moments.length > 1 ? html("small", {}, `\u00d7${moments.length}`) : sign);
    return Object.assign(button, { onclick: () => this.seek(steps.find((step) => step > this.step) ?? steps[0]) });
  }

  show({ step }) {
    this.slider.value = this.step = step;
    this.slider.style.setProperty("--played", step / this.episode.steps);
  }
}
