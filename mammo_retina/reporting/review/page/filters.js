// Which images the list and the counts are about.
"use strict";

const Filters = {
  // `passes` tests an image. `picks` tests its items, for the one to select when it is opened.
  // A kind with `lists` has a row for each breast or exam that passes the test which that returns.
  KINDS: {
    all: { text: "All exams", offered: true, passes: () => true },
    cancers: {
      text: "Cancers",
      heading: "Lowest score first",
      offered: Boolean(REPORT.study),
      lists: () => (one) => one.cancer === true,
    },
    healthy: {
      text: "No cancer",
      heading: "Highest score first",
      offered: Boolean(REPORT.study),
      lists: () => (one) => one.cancer === false,
    },
    ...Object.fromEntries(
      Cases.JUDGES.map((name, judge) => [
        `judge-${judge}`,
        {
          text: `Differs from ${name}`,
          heading: "Cancers first",
          judge,
          offered: judge > 0,
          lists: () => Cases.differsFrom(judge),
        },
      ]),
    ),
    marked: {
      text: "With marks",
      offered: HAS_MARKS,
      passes: (image) => topLevel(image) >= State.threshold,
    },
    missed: {
      text: "With misses",
      offered: HAS_TRUTH && HAS_MARKS,
      passes: (image) => !image.seen && countMarks([image], State.threshold).missed > 0,
      picks: (image, item) => Wording.scoredOutcome(image, item) === "missed",
    },
    false: {
      text: "With false marks",
      offered: HAS_TRUTH && HAS_MARKS,
      passes: (image) => !image.seen && countMarks([image], State.threshold).falseMarks > 0,
      picks: (image, item) => Wording.scoredOutcome(image, item) === "false",
    },
    disputed: {
      text: "Found by one model only",
      offered: Boolean(REPORT.rival) && HAS_TRUTH && HAS_MARKS,
      passes: (image) => Filters.disputed(image).length > 0,
    },
    open: {
      text: "Not reviewed",
      offered: true,
      passes: (image) => !Work.isFinished(image) && !image.problem,
    },
    new: { text: "New to you", offered: true, passes: ({ exam }) => Arrivals.listed.has(exam) },
    started: {
      text: "Unfinished",
      offered: true,
      passes: (image) => Work.status(image) === "started",
    },
    reviewed: { text: "Reviewed", offered: true, passes: (image) => Work.isFinished(image) },
    incomplete: {
      text: "Incomplete",
      offered: true,
      passes: (image) => Boolean(image.problem || image.exam.stray),
    },
    caution: {
      text: "With a caution",
      offered: IMAGES.some((image) => image.caution),
      passes: (image) => Boolean(image.caution),
    },
  },
  passing: new Set(),

  get kind() {
    return this.KINDS[State.filter];
  },

  start() {
    const kinds = Object.entries(this.KINDS).filter(([, { offered }]) => offered);
    byId("filter").append(...kinds.map(([value, { text }]) => html("option", { value }, text)));
    byId("filter").onchange = ({ target }) => this.change({ filter: target.value });
    byId("search").oninput = ({ target }) => this.change({ search: target.value });
    const cause = REPORT.tables.length ? "the table gives none" : "you have set none";
    byId("no-density").textContent = `off: ${cause}`;
    const group = byId("density-filter");
    Wording.DENSITIES.forEach((letter, at) => {
      const [value, onclick] = [at + 1, () => this.toggleDensity(at + 1)];
      group.append(html("button", { value, onclick, title: `Density ${value}` }, letter));
    });
    group.onkeydown = ({ key, ctrlKey, metaKey }) => {
      const at = [..."1234abcd"].indexOf(key.toLowerCase());
      if (at >= 0 && !ctrlKey && !metaKey) this.toggleDensity((at % 4) + 1);
    };
  },

  toggleDensity(density) {
    const others = State.densities.filter((other) => other !== density);
    this.change({ densities: State.densities.includes(density) ? others : [...others, density] });
  },

  showOnly(filter) {
    this.change({ filter, densities: [], search: "" });
  },

  change(changes) {
    State.update(this.completed(changes));
    // A list of cases is for its worst errors, which are at the top.
    Worklist.openFirst(this.kind.lists ? null : State.image?.exam);
  },

  /** A list of cases brings its panel along, and the level at which its judge can be compared. */
  completed(changes) {
    const { filter, level } = { filter: State.filter, level: State.level, ...changes };
    const { lists, judge = 0 } = this.KINDS[filter];
    if (!lists || !(changes.filter || changes.level)) return changes;
    const needed = Cases.levelOf(judge, level);
    if (changes.level) return { ...changes, filter: needed === level ? filter : "cancers" };
    return { ...changes, level: needed, panel: "cancer" };
  },

  /** { index, finder } for each of an image's true boxes that only one of the two models finds. */
  disputed(image) {
    if (image.seen) return [];
    return image.truth.flatMap((_, index) => {
      const ours = finds(image.marks, index, State.threshold);
      if (ours === finds(image.rivalMarks, index, State.rivalThreshold)) return [];
      return { index, finder: ours ? REPORT.model : REPORT.rival.name };
    });
  },

  /** The parts that come after this one read `passing`. */
  render() {
    const hasDensities = IMAGES.some((image) => image.density || Work.record(image).density);
    if (!hasDensities) State.densities = [];
    byId("density-filter").hidden = byId("density-filter").disabled = !hasDensities;
    byId("no-density").hidden = hasDensities;

    const isListed = this.kind.lists?.();
    const hasListedCase = ({ cases: { [State.level]: one } }) => one && isListed(one);
    const passes = isListed ? hasListedCase : this.kind.passes;
    const sought = State.search.trim().toLowerCase();
    const names = (image) => [image.exam.title, image.exam.study, image.title];
    const test = (image) =>
      (!State.densities.length || State.densities.includes(Work.density(image))) &&
      (!sought || names(image).some((name) => name.toLowerCase().includes(sought))) &&
      passes(image);
    this.passing = new Set(IMAGES.filter(test));

    byId("filter").value = State.filter;
    if (byId("search").value !== State.search) byId("search").value = State.search;
    for (const button of byId("density-filter").children)
      button.ariaPressed = State.densities.includes(Number(button.value));
  },
};
