// Keeps a player's place in the page's address, as in #episode=2&step=14&agent=3, for a reload or a link.

const MOST_WRITES = 16, WRITE_SPAN = 2000; // in milliseconds: browsers refuse a page that rewrites its address faster

class Address {
  /** Null in a notebook's frame, and in a page that does not ask for it: that page may use its address itself. */
  static of(host) {
    const name = host.closest("[data-replay-address]")?.dataset.replayAddress;
    return name === undefined || window !== window.parent ? null : new Address(name && `${name}.`);
  }

  constructor(prefix) {
    Object.assign(this, { prefix, writes: [] });
  }

  get entries() { return new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : ""); }

  /** Whether the page was opened afresh. After a reload, the browser scrolls to where the reader was. */
  get isLink() { return performance.getEntriesByType("navigation")[0]?.type === "navigate"; }

  /** Whichever of `episode`, `step` and `agent` it has as whole numbers, with null for no agent. Null if it has none. */
  read() {
    const place = {};
    for (const key of ["episode", "step", "agent"]) {
      const text = this.entries.get(this.prefix + key);
      if (/^\d+$/.test(text)) place[key] = +text;
      if (key === "agent" && text === "none") place[key] = null;
    }
    return Object.keys(place).length ? place : null;
  }

  write(place) {
    clearTimeout(this.timer);
    const now = performance.now(), { entries } = this;
    this.writes = this.writes.filter((time) => now - time < WRITE_SPAN);
    if (this.writes.length >= MOST_WRITES) {
      this.timer = setTimeout(() => this.write(place), this.writes[0] + WRITE_SPAN - now);
      return;
    }
    this.writes.push(now);
    for (const [key, value] of Object.entries(place)) entries.set(this.prefix + key, value ?? "none");
    history.replaceState(history.state, "", `#${entries}`);
  }
}
