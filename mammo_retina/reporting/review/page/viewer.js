// Hanging the active exam's views, and perhaps another of the patient's exams beside them.
"use strict";

const Viewer = {
  // The panes of one exam, which keep their zoom while the layout changes.
  panes: new Map(),
  // By pair, what stands in the place of a view that the pair lacks.
  gaps: new Map(),
  exam: null,

  start() {
    new ResizeObserver(() => this.render()).observe(byId("viewer"));
  },

  get active() {
    return this.panes.get(State.image);
  },

  /** The exam's pairs on the screen. Of more than two, those are the two around the active image. */
  get pairs() {
    if (!State.image) return [];
    const { pairs } = State.image.exam;
    const at = pairs.findIndex((pair) => pair.includes(State.image));
    if (State.layout === "single") return [[State.image]];
    if (State.layout === "pair" || State.beside) return [pairs[at]];
    return pairs.slice(at - (at % 2), at - (at % 2) + 2);
  },

  /** The images on the screen, row by row. The other exam's views hang on the outside. */
  get rows() {
    const { pairs } = this;
    const images = pairs.flat();
    if (!State.beside) return images.length > 2 ? pairs : [images];
    const withOther = (image) => {
      const other = State.beside.images.find((i) => Wording.view(i) === Wording.view(image));
      return (image.side === "R" ? [other, image] : [image, other]).filter(Boolean);
    };
    const row = images.flatMap(withOther);
    // If it has no such view, its first one at least shows what it is.
    return [[...new Set(row.length > images.length ? row : [...row, State.beside.images[0]])]];
  },

  isShown(image) {
    return Boolean(this.panes.get(image)?.picture?.isShown) && !image.problem;
  },

  render() {
    const viewer = byId("viewer");
    if (this.exam !== State.image?.exam) for (const made of [this.panes, this.gaps]) made.clear();
    this.exam = State.image?.exam;
    const { rows } = this;
    const panes = rows.flat().map((image) => this.paneOf(image));
    const lacking = rows.length > 1 ? rows.filter((pair) => pair.length < 2) : [];
    const gaps = lacking.map((pair) => this.gapOf(pair, rows.indexOf(pair)));
    const elements = [...panes.map((pane) => pane.element), ...gaps];
    // Putting an element back would end the drag that is going on in it.
    if (
      viewer.children.length !== elements.length ||
      elements.some((e, i) => e !== viewer.children[i])
    ) {
      viewer.replaceChildren(...elements);
    }
    viewer.classList.toggle("drawing", State.drawing);
    rows.forEach((images, row) =>
      images.forEach((image, place) => {
        const column = rows.length > 1 && image.side === "L" ? 2 : place + 1;
        this.paneOf(image).element.style.gridArea = `${row + 1} / ${column}`;
      }),
    );
    for (const pane of panes) pane.render();
  },

  gapOf(pair, row) {
    if (this.gaps.has(pair)) return this.gaps.get(pair);
    const [{ exam, side: present, view, modifiers }] = pair;
    const side = { R: "L", L: "R" }[present];
    const couldBeIt = (lost) =>
      lost.problem &&
      lost !== pair[0] &&
      [side, ""].includes(lost.side) &&
      [view, ""].includes(lost.view);
    const suspects = exam.images
      .filter(couldBeIt)
      .map((lost) => `${lost.title} (${Wording.lack(lost)})`);
    if (exam.stray) suspects.push(`${exam.stray} (failed)`);
    const text = html(
      "p",
      {},
      html(
        "strong",
        {},
        side ? `No ${Wording.view({ side, view, modifiers })} view` : "No further view",
      ),
      side && suspects.length > 0 && `It may be ${suspects.join(" or ")}.`,
    );
    const gap = html("div", { class: "gap" }, html("div", { class: "notice" }, text));
    gap.style.gridArea = `${row + 1} / ${side === "R" ? 1 : 2}`;
    return this.gaps.set(pair, gap).get(pair);
  },

  paneOf(image) {
    if (!this.panes.has(image)) this.panes.set(image, new Pane(image));
    return this.panes.get(image);
  },

  /** Change the active pane's viewport. */
  look(change) {
    if (!this.active?.viewport) return;
    change(this.active.viewport);
    this.active.render();
  },

  /** Around the selected box if it is in sight, and back to rest once all of the picture is. */
  zoomBy(factor) {
    this.look((viewport) => {
      const box = State.selected?.box;
      const held = box && contains(viewport.inSight, centreOf(box)) ? box : viewport.inSight;
      viewport.zoomBy(factor, viewport.toPane(centreOf(held)));
      if (viewport.zoom < 1.01) viewport.reset();
    });
  },

  reset() {
    for (const pane of this.panes.values()) pane.viewport?.reset();
    State.update({ brightness: 0, contrast: 0, inverted: false });
  },
};
