// What is on the screen. Change it through `update`, which redraws every part of the page.
"use strict";

const State = {
  // These are kept for each reader.
  DEFAULTS: {
    threshold: SCORES.plainest(REPORT.threshold),
    rivalThreshold: RIVAL_SCORES.plainest(REPORT.rival?.threshold ?? 0),
    layout: "exam",
    filter: "all",
    densities: [],
    search: "",
    // What the left panel studies: "marks", or "cancer" in each breast or exam, which is the level.
    panel: REPORT.study && !(HAS_TRUTH && HAS_MARKS) ? "cancer" : "marks",
    level: Cases.LEVELS[0],
    cancerThreshold: null,
  },
  image: null,
  selectedId: null,
  // Another of the patient's exams, which hangs beside this one.
  beside: null,
  showMarks: true,
  showTruth: true,
  showHeat: false,
  drawing: false,
  // The window's middle, from -0.5 to 0.5 of the grey range, and its narrowing as a power of two.
  brightness: 0,
  contrast: 0,
  inverted: false,
  // Each has `start()`, called once, and `render()`.
  parts: [],

  update(changes = {}) {
    Object.assign(this, changes);
    if (!this.selected) this.selectedId = null;
    if (!this.image?.exam.otherVisits.includes(this.beside)) this.beside = null;
    for (const part of this.parts) part.render();
  },

  /** Make an image the active one, with an item or else its first undecided one selected. */
  open(image, item) {
    const first = this.visibleItems(image).find(({ verdict }) => verdict === "undecided");
    this.update({ image, selectedId: (item ?? first)?.id });
  },

  get selected() {
    return this.image && this.visibleItems(this.image).find((item) => item.id === this.selectedId);
  },

  /** What is up for review. An accepted mark stays whatever the threshold, since it is exported. */
  items(image, threshold = this.threshold) {
    return Work.items(image).filter(
      (item) => item.kind !== "mark" || item.level >= threshold || item.verdict === "accepted",
    );
  },

  /** "Marks" switches off the model's suggestions, and never a box that she has made her own. */
  visibleItems(image) {
    return this.items(image).filter((item) =>
      item.kind === "truth" ? this.showTruth : this.showMarks || item.verdict === "accepted",
    );
  },

  /** The [image, item] pairs that the model or the table takes for this mass in other views. */
  linked(image, item) {
    if (!item?.link) return [];
    return image.exam.images
      .filter((other) => other !== image && other.side === image.side)
      .flatMap((other) => Work.items(other).map((twin) => [other, twin]))
      .filter(([, twin]) => twin.kind === item.kind && twin.link === item.link);
  },
};

Object.assign(State, State.DEFAULTS);
