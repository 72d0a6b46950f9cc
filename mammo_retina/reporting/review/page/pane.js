// One image on the screen, with its boxes. They are drawn in pane pixels, so lines stay thin.
"use strict";

class Pane {
  static HANDLE = 7;
  static LINE_HEIGHT = 15;
  // For measuring labels, in the font that viewer.css gives them.
  static ruler = Object.assign(html("canvas", {}).getContext("2d"), {
    font: `600 12px ${getComputedStyle(document.body).fontFamily}`,
  });
  static PROBLEMS = {
    failed: "This view failed, and was not analysed",
    unsuitable: "This image is unsuitable, and was not analysed",
    analysed: "This image cannot be shown",
  };

  constructor(image) {
    this.image = image;
    // The box that is being dragged, as { id, box }. A new one has no id.
    this.draft = null;
    this.caption = html("div", { class: "caption" });
    this.element = html("div", { class: "pane", "data-side": image.side });
    Pointer.watch(this);
    if (image.problem) {
      this.showProblem();
      return;
    }
    this.viewport = new Viewport(image);
    this.picture = new Picture(
      image,
      () => this.render(),
      () => {
        image.problem = "Its preview is missing from the folder “report”.";
        this.showProblem();
        State.update();
      },
    );
    this.canvas = html("canvas", {});
    this.overlay = svg("svg", {});
    this.footnote = html("div", { class: this.picture.isSmall ? "footnote small" : "footnote" });
    this.element.append(this.canvas, this.overlay, this.caption, this.footnote);
  }

  /** It belongs to the exam that hangs beside the open one, and is only to be looked at. */
  get isBeside() {
    return this.image.exam !== State.image?.exam;
  }

  showProblem() {
    const { status, problem, detail, title } = this.image;
    const name = !problem.includes(this.image.name) && html("span", {}, title);
    const text = html("p", {}, html("strong", {}, Pane.PROBLEMS[status]), name, problem);
    const summary = html("summary", {}, "Technical details");
    const more = detail && html("details", {}, summary, html("span", {}, detail));
    this.element.replaceChildren(html("div", { class: "notice" }, text, more), this.caption);
  }

  render() {
    if (!this.element.isConnected) return;
    this.element.classList.toggle("active", this.image === State.image);
    this.element.classList.toggle("beside", this.isBeside);
    if (!this.image.problem) {
      const { width, height } = this.element.getBoundingClientRect();
      this.viewport.paneSize = [width || 1, height || 1];
      this.viewport.isAlone = Viewer.rows.flat().length === 1;
      this.element.classList.toggle("zoomed", this.viewport.zoom > 1);
      this.renderPicture();
      // The boxes that are up for review have the first choice of a place for their labels.
      this.labels = [];
      const shapes = this.shapes();
      this.overlay.replaceChildren(...this.references(), ...shapes);
    }
    this.element.ariaBusy = Boolean(this.picture?.isLoading);
    this.renderCaption();
  }

  renderPicture() {
    const { viewport, picture } = this;
    const { brightness, contrast, inverted, showHeat } = State;
    const states = picture.patches.map((patch) => patch.state);
    const look = [
      viewport.matrix,
      viewport.paneSize,
      brightness,
      contrast,
      inverted,
      showHeat,
      states,
    ].join();
    if (look === this.look) return;
    this.look = look;
    const { transposed, mirrored, flipped } = this.image.turn;
    this.footnote.textContent = Wording.list(
      this.image.breasts > 1 && "Two breasts",
      transposed || flipped ? "Turned upright" : mirrored && "Mirrored",
      viewport.zoom > 1 && `${viewport.zoom.toFixed(1)}×`,
      picture.draw(this.canvas, viewport),
      showHeat && picture.isShown && Heat.draw(this.canvas.getContext("2d"), this.image),
    );
  }

  renderCaption() {
    const { exam, caution } = this.image;
    const status = Work.status(this.image);
    const date = this.isBeside ? Wording.visit(exam, State.image.exam) : exam.date;
    this.caption.replaceChildren(
      html("strong", {}, Wording.view(this.image) || (this.image.problem && "Unknown view")),
      caution ? html("span", { class: "tag started" }, `Caution: ${caution}`) : "",
      html("span", { class: "date" }, exam.otherVisits.length > 0 && date),
      status === "open" ? "" : html("span", { class: `tag ${status}` }, Wording.STATUS[status]),
    );
  }

  /** What is only there to be seen: ignored regions, and the second model's marks. */
  references() {
    const regions = State.showTruth ? this.image.ignored : [];
    const marks = this.image.rivalMarks.filter(
      ({ level }) => State.showMarks && level >= State.rivalThreshold,
    );
    return [
      ...regions.map(({ box }) => this.frame("ignored-region", box, "Ignored", "below")),
      ...marks.map(({ box, score }) =>
        this.frame("rival", box, RIVAL_SCORES.format(score), "beside"),
      ),
    ];
  }

  shapes() {
    const items = State.visibleItems(this.image).map((item) =>
      item.id === this.draft?.id ? { ...item, box: this.draft.box } : item,
    );
    const selected =
      this.image === State.image && items.find((item) => item.id === State.selectedId);
    if (this.draft && !this.draft.id)
      items.push({ ...this.draft, kind: "drawn", verdict: "accepted" });
    // The selected mass shows in its other view, even if its mark there is under the threshold.
    const twins = State.linked(State.image, State.selected)
      .filter(([image]) => image === this.image)
      .map(([, twin]) => this.frame("twin", twin.box, "Same mass", "beside"));
    const grips = selected ? this.grips(selected) : [];
    return [...twins, ...this.truthFirst(items).map((item) => this.shape(item)), ...grips];
  }

  /** So that a true box does not strike through the score of its hit. */
  truthFirst(items) {
    return items.toSorted((a, b) => (b.kind === "truth") - (a.kind === "truth"));
  }

  shape(item) {
    const outcome = Wording.outcome(this.image, item);
    const title = Wording.title(item);
    const label = Wording.list(
      { missed: "Missed", hit: `${title} hit`, false: `${title} false` }[outcome] ?? title,
      Wording.birads(item),
    );
    // The truth is labelled below its box, clear of the label of the mark that hits it.
    const place = item.kind === "truth" ? "below" : "above";
    const shape = this.frame(`box ${item.kind} ${item.verdict} ${outcome}`, item.box, label, place);
    if (item.outline) shape.append(this.outline(item.outline));
    return shape;
  }

  frame(classes, box, label, place) {
    const edges = this.viewport.boxToPane(box);
    const anchor = this.labelPlace(label, edges, place);
    return svg(
      "g",
      { class: `frames ${classes}` },
      this.rectangle(edges, "shadow"),
      this.rectangle(edges, "frame"),
      anchor && svg("text", anchor, label),
    );
  }

  rectangle([x1, y1, x2, y2], name) {
    return svg("rect", { class: name, x: x1, y: y1, width: x2 - x1, height: y2 - y1 });
  }

  outline({ points }) {
    const { matrix } = this.viewport;
    const inPane = points.map((point) => Viewport.apply(matrix, point));
    return svg("polygon", { class: "outline", points: inPane.join(" ") });
  }

  /** The first place around a box that no other label has taken; nothing if all are. */
  labelPlace(label, [x1, y1, x2, y2], preferred) {
    const [half, width] = [Pane.ruler.measureText(label).width / 2 + 2, this.viewport.paneSize[0]];
    // A mass at the chest wall lies at the pane's edge, which would cut a centred label.
    const x = clamp(clamp((x1 + x2) / 2, half, width - half), x1 - half, x2 + half);
    const places = {
      above: [x, y1 - 10, -1],
      below: [x, y2 + 19, 1],
      beside: [x1 > width - x2 ? x1 - half - 6 : x2 + half + 6, (y1 + y2) / 2 + 4, 1],
    };
    for (const lines of [0, 1, 2]) {
      for (const [x, first, away] of [places[preferred], ...Object.values(places)]) {
        const y = first + away * lines * Pane.LINE_HEIGHT;
        const extent = [x - half, y + 3 - Pane.LINE_HEIGHT, x + half, y + 3];
        if (this.labels.some((other) => sharedArea(other, extent) > 1)) continue;
        this.labels.push(extent);
        return { x, y };
      }
    }
    return null;
  }

  /** They lie over every box. A handle sits outside its corner, to hide nothing of a small mass. */
  grips(item) {
    const edges = this.viewport.boxToPane(item.box);
    if (item.verdict === "rejected") return [this.rectangle(edges, "selection")];
    const side = Pane.HANDLE;
    const handles = ["0,0", "1,0", "0,1", "1,1"].map((corner) => {
      const [x, y] = corner
        .split(",")
        .map((isFar, axis) => (Number(isFar) ? edges[axis + 2] - 1 : edges[axis] - side + 1));
      return svg("rect", {
        class: "handle",
        "data-corner": corner,
        x,
        y,
        width: side,
        height: side,
      });
    });
    return [this.rectangle(edges, "grip"), ...handles];
  }
}
