// The thresholds, and what they leave of the marks on the images that pass the filters.
"use strict";

const Thresholds = {
  start() {
    const { low, high } = SCORES;
    Object.assign(byId("threshold"), { min: low, max: high });
    byId("threshold").oninput = ({ target: { valueAsNumber: value } }) => {
      // A slider rounds its ends, which could hide the very mark that an end stands for.
      const end = [low, high].find((one) => Math.abs(one - value) < 1e-9 * (high - low));
      State.update({ threshold: SCORES.plainest(end ?? value) });
    };
    for (const [id, name] of [
      ["threshold-value", "threshold"],
      ["rival-threshold", "rivalThreshold"],
    ]) {
      byId(id).onchange = ({ target: { valueAsNumber: value } }) =>
        State.update(Number.isNaN(value) ? {} : { [name]: value });
    }
    this.name("model-name", REPORT.model);
    byId("threshold").hidden = byId("mark-threshold").hidden = !HAS_MARKS;
    byId("rival").hidden = !REPORT.rival;
    if (REPORT.rival) this.name("rival-name", REPORT.rival.name);
    byId("show-disputed").hidden = !Filters.KINDS.disputed.offered;
    byId("show-disputed").onclick = () => {
      // On a small screen the curves leave no room for the list.
      if (byId("worklist").clientHeight < 4 * Worklist.ROW_HEIGHT) byId("froc").open = false;
      Filters.change({ filter: "disputed" });
    };
    byId("hit-rule").textContent = HAS_TRUTH ? `Hit rule: ${REPORT.hitRule}` : "";
  },

  name(id, name) {
    byId(id).textContent = byId(id).title = name;
  },

  /** The field grows with the number, so that no digit is cut off. */
  show(id, threshold) {
    byId(id).value = threshold;
    byId(id).style.width = `${Math.max(String(threshold).length, 5) + 3}ch`;
  },

  render() {
    byId("threshold").value = State.threshold;
    this.show("threshold-value", State.threshold);
    const offsets = Object.entries(REPORT.exams[0]?.classOffsets ?? {});
    byId("class-thresholds").hidden = !offsets.length;
    byId("class-thresholds").textContent = offsets
      .map(([name, offset]) => `${name} from ${SCORES.format(State.threshold + offset)}`)
      .join(", ");
    const listed = [...Filters.passing].filter((image) => !HAS_TRUTH || image.isScored);
    // As in the curves, seen patients do not count, and a failed image only by its missed masses.
    const images = listed.filter((image) => !image.seen);
    const [searched, seen] = [images.filter(isSearched).length, listed.length - images.length];
    const lost = images.filter((image) => image.status !== "analysed").length;
    byId("tally").textContent = HAS_MARKS
      ? `${this.counts(images, State.threshold, "marks")} on ${Wording.count(searched, "image")}` +
        (lost ? `, and ${lost.toLocaleString("en")} not analysed` : "") +
        (seen ? `, without ${Wording.count(seen, "seen image")}` : "")
      : "Scores only: this model does not mark lesions.";
    if (!REPORT.rival) return;
    this.show("rival-threshold", State.rivalThreshold);
    byId("rival-tally").textContent = this.counts(images, State.rivalThreshold, "rivalMarks");
    const disputed = images.flatMap(Filters.disputed).length;
    byId("show-disputed").textContent = `${Wording.count(disputed, "lesion")} found by one only`;
  },

  counts(images, threshold, list) {
    const { marks, hits, masses, falseMarks } = countMarks(images, threshold, list);
    if (!HAS_TRUTH) return Wording.count(marks, "mark");
    const found = `${hits.toLocaleString("en")} of ${Wording.count(masses, "mass", "masses")} found`;
    return `${found}, ${Wording.count(falseMarks, "false mark")}`;
  },
};
