// Who is reading, and where she was. Work is never opened without asking whose it is.
"use strict";

const Readers = {
  UNNAMED: "Unnamed reader",
  // What to do once she has given her name.
  then: null,

  start() {
    const dialog = byId("readers");
    byId("reader").onclick = () => this.ask();
    byId("new-reader").onsubmit = (event) => {
      event.preventDefault();
      const name = byId("reader-name").value.trim();
      if (name) this.choose(this.asKnown(name), byId("adopt").checked);
    };
    dialog.onclose = () => Work.reader === null && this.ask();

    // The tab's history entry keeps her name over a reload, but not for whoever opens it next.
    const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
    if (isReload && typeof history.state?.reader === "string") this.become(history.state.reader);
    else if (this.known().length) this.ask();
    else this.become("");
    State.update();
  },

  render() {
    byId("reader").textContent = Work.reader ? `Reader: ${Work.reader}` : this.UNNAMED;
  },

  /** [image, record] for each image of this report on which a reader has worked. */
  workOf(reader) {
    const records = IMAGES.map((image) => [image, Work.record(image, reader)]);
    return records.filter(([, record]) => record !== Work.NOTHING);
  },

  /** Everyone who has work in this browser. */
  everyone() {
    const names = [...Saved.values.keys()].map((key) => key.match(/^work\/(.*)\//)?.[1]);
    return [...new Set(names)].filter((name) => name !== undefined).map(decodeURIComponent);
  },

  /** Those who have worked on these images, or on an earlier report at this address. */
  known() {
    return this.everyone().filter((name) => this.workOf(name).length || Saved.get(Place.key(name)));
  },

  /** The name as it was first spelled, since "carol" is Carol. */
  asKnown(name) {
    const plain = (text) =>
      text
        .normalize("NFKC")
        .toLowerCase()
        .replace(/[\s._]+/g, " ")
        .trim();
    const names = this.everyone().filter((one) => one && plain(one) === plain(name));
    return names.includes(name) ? name : (names[0] ?? name);
  },

  /** Such as "12 images, 8 of them not in this report". */
  extent(work) {
    const elsewhere = work.filter(([image]) => !image.exam).length;
    const some = elsewhere ? `, ${elsewhere.toLocaleString("en")} of them not in this report` : "";
    return Wording.count(work.length, "image") + some;
  },

  ask(then = null) {
    this.then = then;
    const names = this.known().filter((name) => name !== Work.reader);
    byId("known-readers").replaceChildren(...names.map((name) => this.button(name)));
    const canAdopt = !Work.reader && this.known().includes("");
    const extent = this.extent(Work.everything(""));
    byId("adopt-text").textContent = `The work that has no name is mine (${extent})`;
    byId("adopt").checked = canAdopt && Work.reader === "";
    byId("adopt").parentElement.hidden = !canAdopt;
    byId("reader-name").value = "";
    if (!byId("readers").open) byId("readers").showModal();
    byId("reader-name").focus();
  },

  button(name) {
    const work = Work.everything(name);
    const last = work.map(([, { time }]) => time ?? "").reduce((a, b) => (a > b ? a : b));
    const facts = Wording.list(this.extent(work), last && Wording.time(last));
    return html(
      "button",
      { onclick: () => this.choose(name, name !== "" && byId("adopt").checked) },
      html("strong", {}, name ? `Continue as ${name}` : "Continue the work that has no name"),
      html("span", { class: "quiet" }, facts),
    );
  },

  /** With `adopt`, the unnamed work becomes hers. What is older than her own stays unnamed. */
  choose(name, adopt) {
    const unnamed = adopt ? Work.everything("") : [];
    this.become(name, adopt && Work.reader === "");
    for (const [image] of this.takeNewer(unnamed)) Work.put(image, Work.NOTHING, "");
    Work.history = [];
    byId("readers").close();
    State.update();
    if (name) this.then?.();
  },

  become(name, staysInPlace = false) {
    if (name === Work.reader) return;
    Object.assign(Work, { reader: name, history: [] });
    history.replaceState({ reader: name }, "");
    if (staysInPlace) Arrivals.save();
    else Place.restore();
  },

  /** Of [image, record] pairs, take and return those that are newer than the reader's own. */
  takeNewer(records) {
    const newer = records.filter(([image, record]) => {
      const own = Work.record(image);
      return own === Work.NOTHING || (record.time ?? "") > (own.time ?? "");
    });
    Work.commit(newer);
    return newer;
  },
};

// Where a reader was in the report at this address.
const Place = {
  SETTINGS: ["layout", "filter", "densities", "search"],
  THRESHOLDS: ["threshold", "rivalThreshold"],
  // A threshold means nothing to another model, and must not override one that a rerun asked for.
  RUN: JSON.stringify([REPORT.model, REPORT.threshold, REPORT.rival?.name]),
  OF_STUDY: ["panel", "level", "cancerThreshold"],
  STUDY: JSON.stringify(REPORT.study ?? null),

  key: (reader) => `place/${encodeURIComponent(reader)}/${location.pathname}`,

  start() {},

  render() {
    const { reader } = Work;
    if (reader === null || !State.image) return;
    const { key, index } = State.image;
    const place = { run: this.RUN, study: this.STUDY, image: key ?? index };
    for (const name of Object.keys(State.DEFAULTS)) place[name] = State[name];
    if (JSON.stringify(place) !== JSON.stringify(Saved.get(this.key(reader))))
      Saved.set(this.key(reader), place);
  },

  restore() {
    const place = Saved.get(this.key(Work.reader)) ?? {};
    const names = [...this.SETTINGS];
    if (place.run === this.RUN) names.push(...this.THRESHOLDS);
    if (place.study === this.STUDY) names.push(...this.OF_STUDY);
    Object.assign(State, State.DEFAULTS);
    for (const name of names) State[name] = place[name] ?? State[name];
    const image = IMAGES.find(({ key, index }) => (key ?? index) === place.image);
    Arrivals.find(image?.exam);
    if (!Filters.KINDS[State.filter]?.offered || State.filter === "new") State.filter = "all";
    Object.assign(State, Filters.completed({ filter: State.filter }));
    if (image) State.open(image);
    else Worklist.openFirst();
  },
};
