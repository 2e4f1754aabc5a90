// A game that a person plays. The page keeps the time: it sends a move, and is sent the step that this led to.

const CHORD = 60; // milliseconds to wait for a second key, where the game waits for the move
const GLIDE = 120; // milliseconds, at most, in which agents go to their new places
const MOST_NEWS = 3;
const TAKEN_OVER = 4000; // as in eval/live/server.py

class Live {
  constructor(element, { notes }) {
    const find = (selector) => element.querySelector(selector);
    Object.assign(this, { element, find, scoreboard: new Scoreboard(find(".stage")), news: [], sentAt: 0 });
    find(".notes").append(...notes.map((note) => html("div", {}, note)));
    find(".go").onclick = () => this.go();
    find(".pace").onchange = () => { this.pad?.tapped.clear(); this.proceed(); };
    find(".shows-watchers").onchange = () => this.picture && this.glide(0);
    // A control that kept the focus would take the game's keys.
    for (const control of element.querySelectorAll(".pace, .shows-watchers")) control.addEventListener("change", () => control.blur());
    addEventListener("keydown", (event) => this.onKey(event));
    addEventListener("keyup", ({ key }) => this.pad?.release(key.toLowerCase()));
    addEventListener("blur", () => { this.pad?.releaseAll(); this.run(false); });

    this.socket = new WebSocket(`ws://${location.host}/moves`);
    let shown = Promise.resolve(); // unpacking takes a moment, and the end must come after it
    this.socket.onmessage = ({ data }) => { shown = shown.then(() => this.receive(JSON.parse(data))); };
    this.socket.onclose = ({ code }) => shown.then(() => this.close(code));
  }

  get me() { return this.episode.chosen; }
  get hasSay() { return this.state.allowed.length > 0; }
  get waits() { return this.state.takes_turns || this.find(".pace").value === "0"; }
  get period() { return 1000 / this.state.fps / (+this.find(".pace").value || 1); }

  async receive(state) {
    const episode = await Episode.load(state.episode), isNewStep = state.step !== this.state?.step;
    Object.assign(this, { state, episode, isAwaited: false });
    this.pad ??= new Pad(this.find(".pad"), episode, this.me, () => this.run(true));
    this.pad.allow(state.allowed);
    if (state.step === 0) {
      Object.assign(this, { news: [], isRunning: !this.hasSay });
      this.pad.tapped.clear();
    }
    this.scoreboard.open(episode);
    this.tell(isNewStep);
    this.picture = new (viewsOf(episode)[0])(this.find(".field"), episode, () => {});
    this.picture.open();
    this.find(".field").onpointermove = null;
    this.find(".field").append(this.overlay = svg("g"));
    this.glide(Math.min(this.period, GLIDE));
    set(this.element, { "aria-busy": false });
    this.proceed();
  }

  /** Sends the next move when it is due, or leaves that to a key. */
  proceed() {
    clearTimeout(this.timer);
    if (!this.state) return;
    this.showStatus();
    if (this.isAwaited || this.isClosed || this.state.is_over) return;
    const send = (delay) => { this.timer = setTimeout(() => this.send(this.pad.take()), delay); };
    if (this.hasSay && this.waits) {
      if (this.pad.hasMove) send(this.pad.hasChords ? CHORD : 0);
    } else if (this.isRunning || this.waits) {
      send(this.sentAt + this.period - performance.now());
    }
  }

  send(move) {
    Object.assign(this, { isAwaited: true, sentAt: performance.now() });
    this.socket.send(JSON.stringify(move));
  }

  run(isRunning) {
    const isUnderWay = isRunning && this.isRunning && !this.waits;
    this.isRunning = isRunning;
    if (!isUnderWay) this.proceed();
  }

  /** The button beside the status: it starts, pauses, or asks for the next game. */
  go() {
    this.find(".go").blur();
    if (this.isClosed) return;
    if (!this.state.is_over) this.run(!this.isRunning);
    else if (!this.isAwaited) this.send([]);
  }

  close(code) {
    this.isClosed = true;
    const words = code === TAKEN_OVER ? "Another tab has taken the game over." : "The command has ended. You can close this tab.";
    this.pad?.allow([]);
    this.find(".go").hidden = true;
    this.find(".status").textContent = words;
    set(this.element, { "aria-busy": false });
  }

  onKey(event) {
    const key = event.key.toLowerCase(), [target] = event.composedPath();
    if (!this.pad || event.ctrlKey || event.metaKey || event.altKey || target.matches("select, input")) return;
    const isGo = key === (this.state.is_over ? "enter" : "p");
    if (!isGo && !this.pad.keys.has(key)) return;
    event.preventDefault();
    if (isGo && !event.repeat) this.go();
    if (!isGo && (!event.repeat || this.waits)) this.pad.press(key);
  }

  showStatus() {
    if (this.isClosed) return;
    const { state, episode, isRunning, hasSay, waits } = this;
    const idle = episode.alive(1, this.me) ? "Wait for your turn." : "You are out. The others play on.";
    const [words, button] = state.is_over ? ["The game is over.", "Next game (Enter)"]
      : waits ? [hasSay ? "Your move." : idle, ""]
      : isRunning ? [hasSay ? "Hold a key or button." : idle, "Pause (P)"]
      : [`${state.step ? "Paused. Move to go on" : "Move to start"}.`, state.step ? "Go on (P)" : "Start (P)"];
    this.find(".status").textContent = words;
    Object.assign(this.find(".go"), { textContent: matchMedia("(pointer: coarse)").matches ? button.split(" (")[0] : button, hidden: !button });
  }

  /** All that is in words. State 0 of the episode is the one before the move, and state 1 is the present. */
  tell(isNewStep) {
    const { state, episode, find, me, scoreboard } = this;
    scoreboard.show({ step: 1 });
    if (!state.is_over) find(".clock").textContent = `Step ${state.step}`;
    const happened = episode.moments.filter(({ step, isDeath }) => isDeath || step === 1).map(({ words }) => words);
    if (state.is_over) happened.push(`Step ${state.step}: ${episode.cause}`);
    if (isNewStep && state.step) this.news = [...this.news, ...happened].slice(-MOST_NEWS);
    const isEarlier = (i) => i < this.news.length - happened.length;
    find(".news").className = "news";
    find(".news").replaceChildren(...this.news.map((words, i) => html("span", { class: isEarlier(i) ? "earlier" : "" }, ...scoreboard.worded(words))));

    find(".panel").className = `panel ${episode.colour(me)}`;
    find(".you").textContent = `You are ${episode.name(me)}`;
    const portrait = livingMark(episode.colour(me), 15, episode.badge(me), episode.agents[me].has_heading ? -90 : null);
    portrait.classList.add("chosen");
    find(".portrait").replaceChildren(portrait);
    const results = episode.teams.length > 1 ? Object.entries(state.results) : []; // a lone team has nobody to beat
    const tally = [["game", state.game], ...results, ["your return", signed(+state.return.toFixed(2))]];
    find(".tally").replaceChildren(...tally.map(([name, value]) => html("div", {}, html("dt", {}, capital(name)), html("dd", {}, `${value}`))));
  }

  /** From the state before the move to the present. The lasers and the attention stay those of that move. */
  glide(duration) {
    cancelAnimationFrame(this.frame);
    const { picture, me, state, episode } = this, started = performance.now();
    const draw = () => {
      const time = duration && picture.episode.area ? Math.min((performance.now() - started) / duration, 1) : 1;
      if (time === 1 || !picture.places) picture.show({ step: Math.floor(time), agent: me });
      picture.move({ time, step: 0, agent: me });
      this.overlay.replaceChildren(...this.marks());
      if (time < 1) this.frame = requestAnimationFrame(draw);
    };
    draw();
    // What a scene names in its legend may come and go, and the legend should not.
    this.entries = new Map([...(this.entries ?? []), ...picture.legend().map((entry) => [entry.textContent, entry])]);
    this.entries.delete("path");
    this.find(".legend").replaceChildren(...this.entries.values());
    const named = state.watchers.map(({ agent, weight }) =>
      html("span", {}, html("b", { class: episode.colour(agent) }, episode.name(agent)), ` ${Math.round(100 * weight)}%`));
    const nobody = "Nobody is seen to attend to you.";
    this.find(".watchers").replaceChildren(...(!this.showsWatchers ? [] : named.length ? named : [nobody]));
  }

  get showsWatchers() { return this.find(".shows-watchers").checked; }

  /** Which agent is the person's, and a line from each who attends to it. */
  marks() {
    const { places, radii } = this.picture, here = places?.[this.me];
    if (!here) return [];
    const watchers = this.state.watchers.filter(({ agent }) => this.showsWatchers && places[agent]).slice(0, 2 * MOST_LINKS);
    const rim = (agent, [x, y]) => along(places[agent], Math.atan2(places[agent][1] - y, x - places[agent][0]), radii[agent] + 4);
    const lines = watchers.map(({ agent, side, weight }) => linkMark(side, rim(agent, here), rim(this.me, places[agent]), weight));
    const isHigh = here[1] - radii[this.me] - 26 < -this.picture.size[1] / 2;
    return [...lines, svg("text", { class: "me", x: here[0], y: here[1] + (isHigh ? 1 : -1) * (radii[this.me] + 16) }, "you")];
  }
}

function mount(host) {
  const root = host.attachShadow({ mode: "open" });
  root.append(host.querySelector("template").content);
  new Live(root.querySelector(".player"), JSON.parse(host.querySelector("script[type='application/json']").textContent));
}
