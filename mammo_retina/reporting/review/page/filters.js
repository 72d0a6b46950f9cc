// Which images the list and the counts are about.
"use strict";

const Filters = {
  // `passes` tests an image. `picks` tests its items, for the one to select when it is opened.
  KINDS: {
    all: { text: "All exams", offered: true, passes: () => true },
    marked: {
      text: "With marks",
      offered: HAS_MARKS,
      passes: (image) => topLevel(image) >= State.threshold,
    },
    missed: {
      text: "With misses",
      offered: HAS_TRUTH,
      passes: (image) => countMarks([image], State.threshold).missed > 0,
      picks: (image, item) => Wording.outcome(image, item) === "missed",
    },
    false: {
      text: "With false marks",
      offered: HAS_TRUTH,
      passes: (image) => countMarks([image], State.threshold).falseMarks > 0,
      picks: (image, item) => Wording.outcome(image, item) === "false",
    },
    disputed: {
      text: "Found by one model only",
      offered: Boolean(REPORT.rival),
      passes: (image) => Filters.disputed(image).length > 0,
    },
    open: {
      text: "Not reviewed",
      offered: true,
      passes: (image) => !Work.isFinished(image) && !image.problem,
    },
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
  },
  passing: new Set(),

  start() {
    const kinds = Object.entries(this.KINDS).filter(([, { offered }]) => offered);
    byId("filter").append(...kinds.map(([value, { text }]) => html("option", { value }, text)));
    byId("filter").onchange = ({ target }) => this.change({ filter: target.value });
    byId("search").oninput = ({ target }) => this.change({ search: target.value });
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
    State.update(changes);
    Worklist.openFirst(State.image?.exam);
  },

  /** { index, finder } for each of an image's true boxes that only one of the two models finds. */
  disputed(image) {
    return image.truth.flatMap((_, index) => {
      const ours = finds(image.marks, index, State.threshold);
      if (ours === finds(image.rivalMarks, index, State.rivalThreshold)) return [];
      return { index, finder: ours ? REPORT.model : REPORT.rival.name };
    });
  },

  /** The parts that come after this one read `passing`. */
  render() {
    const { passes } = this.KINDS[State.filter];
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
