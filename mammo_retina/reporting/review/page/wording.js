// How numbers, images and boxes are put into words.
"use strict";

const Wording = {
  DENSITIES: ["A", "B", "C", "D"],
  STATUS: { open: "Not reviewed", started: "Unfinished", normal: "Normal", findings: "Finished" },
  SCORE_NAMES: { cancerScore: "cancer score", massScore: "mass score", markScore: "mark score" },

  count(number, one, many = `${one}s`) {
    return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
  },

  /** The parts that are there, in a line. */
  list: (...parts) => parts.filter(Boolean).join(" · "),

  sentences: (...parts) => parts.filter(Boolean).join(" "),

  /** A cancer score. In screening most lie near zero, where two decimals could not rank them. */
  score: (value) => (value && Math.abs(value) < 0.1 ? value.toPrecision(3) : value.toFixed(2)),

  side: (side) => ({ R: "Right", L: "Left" })[side] ?? "Breast",

  percent: (share) => `${Math.round(100 * share)}%`,

  time: (iso) => new Date(iso).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" }),

  view: (image) => [image.side, image.view, ...image.modifiers].filter(Boolean).join(" "),

  /** Why an image has no picture. */
  lack(image) {
    return { failed: "failed", unsuitable: "unsuitable" }[image.status] ?? "not shown";
  },

  /** Such as "1 failed, 2 unsuitable". `stray` is an unreadable file that could be a lost view. */
  lacks(images, stray) {
    const lacking = images.filter((image) => image.problem);
    const counts = [...Map.groupBy(lacking, this.lack)].map(
      ([lack, some]) => `${some.length.toLocaleString("en")} ${lack}`,
    );
    return [...counts, ...(stray ? [`${stray} failed, and may be a view`] : [])].join(", ");
  },

  /** Another of a patient's exams, as seen from `current`. */
  visit(exam, current) {
    const kind = isBefore(exam, current) ? "Prior" : isBefore(current, exam) ? "Later" : "Other";
    return `${kind} ${exam.date || "exam"}`;
  },

  size(image, [x1, y1, x2, y2]) {
    const [across, down] = image.spacing ?? [1, 1];
    const [width, height] = [(x2 - x1) * across, (y2 - y1) * down].map(Math.round);
    return `${width} × ${height} ${image.spacing ? "mm" : "px"}`;
  },

  outline({ area_px, diameter_px, area_mm2, diameter_mm }) {
    const [diameter, area, unit] =
      area_mm2 === null ? [diameter_px, area_px, "px"] : [diameter_mm, area_mm2, "mm"];
    return `Outline ${Math.round(diameter)} ${unit} across, ${Math.round(area)} ${unit}²`;
  },

  estimates({ malignancy, birads, density }) {
    const parts = [];
    const scale = PREVALENCE ? " (not scaled to screening)" : "";
    if (malignancy !== undefined) parts.push(`malignancy ${malignancy.toFixed(2)}${scale}`);
    if (birads !== undefined) parts.push(`BI-RADS ${birads.toFixed(1)}`);
    if (density !== undefined) parts.push(`density ${density.toFixed(1)}`);
    return parts.length ? `Estimated ${parts.join(", ")}` : "";
  },

  birads: (item) => Number.isInteger(item.birads) && `BI-RADS ${item.birads}`,

  /** The outcome as scored or, if she has changed a box that it rests on, "outdated". */
  outcome(image, item) {
    const outcome = this.scoredOutcome(image, item);
    return outcome && Items.isOutdated(item, Work.items(image)) ? "outdated" : outcome;
  },

  /** How a mark or a true box fared against the other kind, when the run was scored. */
  scoredOutcome(image, item) {
    if (!image.isScored || !State.showTruth) return "";
    if (item.kind === "truth")
      return finds(image.marks, item.index, State.threshold) ? "found" : "missed";
    if (item.kind !== "mark") return "";
    return item.ignored ? "ignored" : item.hits === undefined ? "false" : "hit";
  },

  title(item) {
    if (item.kind === "mark") return SCORES.format(item.score);
    return { truth: "Truth", drawn: "Drawn", kept: "Kept" }[item.kind];
  },
};
