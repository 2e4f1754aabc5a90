// Holds the view (the time, the agent, the round and the head), and changes it as the user asks.

const STEPS_PER_SECOND = 10; // FortAttack's own pace

class Player {
  /** With an `address`, the episode, step and agent are kept there. */
  constructor(element, { episodes, notes }, address) {
    const find = (selector) => element.querySelector(selector);
    Object.assign(this, { element, episodes, address, find, playing: false, speed: find(".speed") });
    const seek = (step) => this.seek(step), change = (changes) => this.change(changes);
    this.parts = [
      new Scoreboard(find(".stage")),
      new Timeline(find(".timeline"), seek),
      new Panel(find(".panel"), change, seek),
    ];
    find(".play").onclick = () => this.play(!this.playing);
    find(".back").onclick = () => seek(this.view.step - 1);
    find(".forward").onclick = () => seek(this.view.step + 1);
    find(".notes").append(...notes.map((note) => html("div", {}, note)));
    if (episodes.length > 1 || episodes[0].label) find(".episodes").append(...episodes.map((data, i) => this.tab(data, i)));
    // After a click, Space should play and not press that button again.
    element.onclick = ({ detail, target }) => detail && !target.closest("select") && element.focus({ preventScroll: true });
  }

  tab({ label, teams, winner, headline, arrays }, index) {
    const steps = arrays.alive.shape[0] - 1, result = headline ? `${headline} at step ${steps}` : `${steps} steps`;
    const parts = [html("i"), html("b", { title: label }, label || `${index + 1}`), html("span", {}, result)];
    return Object.assign(html("button", { class: teams[winner]?.colour ?? "" }, ...parts), { onclick: () => this.open(index) });
  }

  /** Go where the address says. It may have been typed, so whatever does not fit the page is left out. */
  async restore() {
    const { episode = 1, ...place } = this.address?.read() ?? {};
    await this.open(clamp(episode ?? 1, 1, this.episodes.length) - 1, place);
  }

  async open(index, { step = 0, agent: wanted } = {}) {
    this.index = index;
    const episode = await Episode.load(this.episodes[index]);
    if (index !== this.index) return; // another was asked for meanwhile
    const agent = wanted === null || wanted < episode.size ? wanted : this.agentFor(episode);
    this.episode = episode;
    this.view = { ...this.view, time: 0, step: undefined, agent: null };
    for (const part of this.parts) part.open(episode);
    this.offerPictures(episode);
    const tabs = this.find(".episodes"), tab = tabs.children[index];
    press(tabs, index);
    if (tab) tabs.scrollLeft = tab.offsetLeft - tabs.offsetLeft - (tabs.clientWidth - tab.offsetWidth) / 2;
    this.change({ agent, time: Math.min(step, episode.steps) });
    set(this.element, { "aria-busy": false });
  }

  /** Whoever is chosen stays so, unless the next episode is about an agent of its own, or has no such agent. */
  agentFor(next) {
    if (!this.episode || next.is_about_chosen) return next.chosen;
    if (this.view.agent === null) return null;
    const same = next.agents.findIndex(({ name }) => name === this.episode.name(this.view.agent));
    return same < 0 ? next.chosen : same;
  }

  /** The ways in which this episode can be seen. The reader's choice lasts from one episode to the next. */
  offerPictures(episode) {
    const kinds = viewsOf(episode);
    this.pictures = kinds.map((View) => new View(this.find(".field"), episode, (agent) => this.change({ agent })));
    const buttons = this.pictures.map(({ name }, i) => Object.assign(html("button", {}, name), { onclick: () => this.look(i) }));
    this.find(".views").replaceChildren(...(buttons.length > 1 ? buttons : []));
    this.find(".lacks").textContent = episode.lacks;
    this.element.classList.toggle("blind", !buttons.length);
    this.look(Math.max(this.pictures.findIndex(({ name }) => name === this.picture?.name), 0));
  }

  look(index) {
    this.picture = this.pictures[index];
    this.picture?.open();
    this.find(".legend").replaceChildren(...(this.picture?.legend() ?? []));
    press(this.find(".views"), index);
    if (this.view.step === undefined) return; // the episode is still opening
    this.picture.show(this.view);
    this.picture.move(this.view);
  }

  change(changes) {
    const before = this.view, view = { ...before, ...changes };
    view.step = Math.floor(view.time);
    if (view.agent !== null && view.agent !== before.agent) {
      // The round and the head stay as they are while the next agent has the same to choose from.
      const { rounds, heads } = this.episode.layers(view.agent), same = rounds === view.rounds && heads === view.heads;
      if (!same) Object.assign(view, { rounds, heads, round: rounds - 1, head: 0 });
    }
    this.view = view;
    if (["step", "agent", "round", "head"].some((key) => view[key] !== before[key])) {
      for (const part of [...this.parts, this.picture]) part?.show(view);
      const isOpening = this.element.getAttribute("aria-busy") === "true"; // a page that is only opened keeps its address
      if (!isOpening) this.address?.write({ episode: this.index + 1, step: view.step, agent: view.agent });
    }
    this.picture?.move(view);
  }

  seek(step) {
    this.play(false);
    this.change({ time: clamp(step, 0, this.episode.steps) });
  }

  /** A pause goes back to the step's own state, which is the one that the numbers belong to. */
  play(playing) {
    this.playing = playing;
    set(this.find(".play"), { "aria-label": playing ? "Pause" : "Play" });
    cancelAnimationFrame(this.frame);
    this.change({ time: playing && this.view.step === this.episode.steps ? 0 : this.view.step });
    let before;
    const advance = (now) => {
      const seconds = Math.min((now - (before ?? now)) / 1000, 0.25); // a hidden tab gets no frames, and should skip none
      const time = this.view.time + seconds * STEPS_PER_SECOND * this.speed.value;
      before = now;
      if (time >= this.episode.steps) return this.seek(this.episode.steps);
      this.change({ time });
      this.frame = requestAnimationFrame(advance);
    };
    if (playing) this.frame = requestAnimationFrame(advance);
  }

  onKey(event) {
    const [target] = event.composedPath(), { view, episode } = this, way = event.shiftKey ? -1 : 1;
    if (!episode || event.ctrlKey || event.metaKey || event.altKey) return;
    // A closed menu keeps only Up, Down and Enter, which are not among these. An open one lets no key through.
    if (target.matches("button, summary") && event.key === " ") return;
    const moments = episode.moments.map(({ step }) => step);
    const cycle = (key, count) => view.agent !== null && this.change({ [key]: wrap(view[key] + way, count) });
    const faster = (by) => { this.speed.selectedIndex = clamp(this.speed.selectedIndex + by, 0, this.speed.length - 1); };
    const action = {
      " ": () => this.play(!this.playing),
      arrowleft: () => this.seek(event.shiftKey ? (moments.findLast((step) => step < view.step) ?? 0) : view.step - 1),
      arrowright: () => this.seek(event.shiftKey ? (moments.find((step) => step > view.step) ?? Infinity) : view.step + 1),
      home: () => this.seek(0),
      end: () => this.seek(Infinity),
      "-": () => faster(-1),
      "+": () => faster(1),
      "=": () => faster(1),
      a: () => (view.agent === null ? this.change({ agent: 0 }) : cycle("agent", episode.size)),
      escape: () => this.change({ agent: null }),
      h: () => cycle("head", view.heads),
      r: () => cycle("round", view.rounds),
      v: () => this.pictures.length && this.look(wrap(this.pictures.indexOf(this.picture) + way, this.pictures.length)),
      e: () => this.open(wrap(this.index + way, this.episodes.length)),
    }[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action();
    if (!target.isConnected) this.element.focus({ preventScroll: true }); // or the next key would go to the page
  }
}

/** A shadow root keeps the page's styles out, and the player's in. */
function mount(host) {
  const root = host.attachShadow({ mode: "open" });
  root.append(host.querySelector("template").content);
  const element = root.querySelector(".player");
  const alone = document.body.hasAttribute("data-replay-alone"), address = Address.of(host);
  const player = new Player(element, JSON.parse(host.querySelector("script[type='application/json']").textContent), address);
  (alone ? document : element).addEventListener("keydown", (event) => player.onKey(event));
  if (alone && window !== window.parent) fitFrame(element);
  player.restore().catch((error) => root.replaceChildren(`This browser cannot show the replay: ${error}`));
  addEventListener("hashchange", () => address?.read() && player.restore());
  if (address?.read() && !alone) addEventListener("load", () => address.isLink && host.scrollIntoView({ block: "center" }));
}

/** In a notebook, the frame takes its height from the player, so the player cannot take its own from the frame. */
function fitFrame(element) {
  element.style.setProperty("--screen", "720px");
  const frame = window.frameElement; // null where the notebook keeps its outputs apart
  const fit = () => { frame.style.height = `${Math.ceil(document.body.getBoundingClientRect().height)}px`; };
  if (frame) new ResizeObserver(() => requestAnimationFrame(fit)).observe(document.body);
}
