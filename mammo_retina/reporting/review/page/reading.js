// What a reader does to the active image: check that it makes sense, record it, and move on.
"use strict";

const Reading = {
  // With a lower IoU, a box inside another may well be a second mass.
  CORRECTS_FROM: 0.2,

  /** Moving, resizing or grading a box accepts it too. */
  accept(changes = {}) {
    const item = State.selected;
    if (!item) return Notices.say("Select a box first.");
    const box = changes.box ?? item.box;
    // Training would refuse the whole table for a box outside the image or under a pixel.
    if (!overlap(box, [0, 0, ...State.image.size]) || Math.max(...box) <= 1) {
      return Notices.say("This box covers nothing of the image, so it cannot be accepted.");
    }
    Work.accept(State.image, item, changes);
    State.update();
  },

  reject() {
    const { selected } = State;
    if (!selected) return Notices.say("Select a box first.");
    Work.reject(State.image, selected);
    const next = State.visibleItems(State.image).find((item) => item.verdict === "undecided");
    State.update({ selectedId: next?.id ?? this.idIfStillThere(selected) });
  },

  undecide() {
    const { selected } = State;
    if (!selected) return Notices.say("Select a box first.");
    Work.undecide(State.image, selected);
    State.update({ selectedId: this.idIfStillThere(selected) });
  },

  /** A box of her own is gone once it is not accepted, and another may now have its id. */
  idIfStillThere: ({ kind, id }) => (kind === "mark" || kind === "truth" ? id : null),

  setDensity(density) {
    Work.setDensity(State.image.exam, density);
    State.update();
    const now = Wording.DENSITIES[density - 1] ?? "unknown";
    Notices.say(`This exam’s density is now ${now} in your exports. Ctrl+Z takes that back.`);
  },

  addBox(box) {
    State.update({ selectedId: Work.draw(State.image, box).id, drawing: false });
  },

  /** A box that she draws over an accepted one corrects it, so that one mass gets one row. */
  drawBox(box) {
    const under = State.visibleItems(State.image)
      .filter((item) => item.verdict === "accepted")
      .filter((item) => sharedArea(item.box, box) >= Math.min(area(item.box), area(box)) / 2)
      .sort((a, b) => Boolean(b.stands) - Boolean(a.stands) || iou(b.box, box) - iou(a.box, box));
    const corrected = under.find((item) => iou(item.box, box) >= this.CORRECTS_FROM);
    if (corrected) {
      Work.accept(State.image, corrected, { box });
      State.update({ selectedId: corrected.id, drawing: false });
      return Notices.say("Your box replaces the one under it. Ctrl+Z takes that back.");
    }
    this.addBox(box);
    if (under.length)
      Notices.say("This overlaps an accepted box. If they are one mass, reject one of them.");
  },

  addBoxInMiddle() {
    const { viewport } = Viewer.active;
    const [x, y] = viewport.toPane(centreOf(viewport.inSight));
    const half = Math.max(24, 2 * viewport.scale);
    const box = viewport.boxInFile([x - half, y - half], [x + half, y + half]);
    if (box) this.addBox(box);
  },

  /** Move the selected box, or its lower right corner, by so many pane pixels. */
  nudge([dx, dy], resize) {
    const { viewport } = Viewer.active;
    const [x1, y1, x2, y2] = viewport.boxToPane(State.selected.box);
    const box = resize
      ? viewport.boxInFile([x1, y1], [Math.max(x1, x2 + dx), Math.max(y1, y2 + dy)])
      : viewport.movedBox(State.selected.box, [dx, dy]);
    if (box) this.accept({ box });
  },

  finish() {
    const { image } = State;
    if (Work.isFinished(image)) return this.moveOn();
    const undecided = State.items(image).filter((item) => item.verdict === "undecided");
    if (undecided.length) {
      State.update({ selectedId: undecided[0].id, showMarks: true, showTruth: true });
      const count = Wording.count(undecided.length, "box is", "boxes are");
      return Notices.say(
        `${count} still undecided. Accept or reject each, or call the image normal.`,
      );
    }
    if (!Work.masses(image).length) {
      return Notices.say("No box is accepted. If the image has no mass, call it normal.");
    }
    this.conclude([image], "findings", () => this.moveOn());
  },

  normal() {
    if (Work.items(State.image).some((item) => item.verdict === "accepted")) {
      return Notices.say(
        "This image has an accepted box. Reject it before calling the image normal.",
      );
    }
    this.conclude([State.image], "normal", () => this.moveOn());
  },

  /** Only views that are on the screen, and none with a box that a table or the reader holds true. */
  restNormal() {
    const images = Viewer.pairs
      .flat()
      .filter((i) => Viewer.isShown(i) && !Work.isFinished(i) && !Work.masses(i).length);
    this.conclude(images, "normal", () => {
      State.update();
      Notices.say(`${Wording.count(images.length, "view")} called normal.`);
    });
  },

  /**
   * Finishing rejects what is undecided, down to the report's own threshold. She is asked first if
   * that takes in a box that she cannot see, one of the table's, or a mass that she has accepted in
   * another view.
   */
  conclude(images, finished, then) {
    const threshold = Math.min(State.threshold, State.DEFAULTS.threshold);
    const undecided = (image) =>
      State.items(image, threshold).filter((item) => item.verdict === "undecided");
    const conclude = () => {
      Work.finish(images, finished, undecided);
      then();
    };
    const unseen = images.flatMap((image) => {
      const visible = State.visibleItems(image);
      return undecided(image).filter((item) => !visible.includes(item));
    }).length;
    const truth = images.flatMap(undecided).filter((item) => item.kind === "truth").length;
    const isAccepted = ([, twin]) => twin.verdict === "accepted";
    const twins = images
      .flatMap((image) => undecided(image).map((item) => [image, item]))
      .filter(([image, item]) => State.linked(image, item).some(isAccepted));
    if (!unseen && !truth && !twins.length) return conclude();

    const show = () => {
      State.update({ threshold, showMarks: true, showTruth: true });
      if (twins.length) State.open(...twins[0]);
    };
    const reasons = [
      unseen && `${Wording.count(unseen, "box is", "boxes are")} hidden, or under your threshold.`,
      truth && `${Wording.count(truth, "true box", "true boxes")} would leave the table.`,
      ...twins.map(
        ([image]) => `A box in ${Wording.view(image)} is linked to a mass that you have accepted.`,
      ),
    ];
    Notices.ask("This would reject boxes", Wording.sentences(...reasons), {
      "Reject them": conclude,
      [unseen || twins.length ? "Show them" : "Keep them"]: show,
    });
  },

  /** Never into the next exam, where one key press too many would judge an image unseen. */
  moveOn() {
    const { images, stray } = State.image.exam;
    const at = images.indexOf(State.image);
    const next = [...images.slice(at), ...images.slice(0, at)].find(
      (i) => !Work.isFinished(i) && !i.problem,
    );
    if (next) return State.open(next);
    State.update({ selectedId: null });
    const lacks = Wording.lacks(images, stray);
    Notices.say(
      `This exam is ${lacks ? `incomplete: ${lacks}` : "reviewed"}. Press J for the next.`,
    );
  },

  reopen() {
    Work.reopen(State.image);
    State.update();
  },

  undo() {
    const images = Work.undo();
    if (!images.length) Notices.say("There is nothing to undo.");
    else if (images.includes(State.image)) State.update();
    else State.open(images.find(({ exam }) => exam) ?? State.image);
  },

  /** Go to the selected mass in the breast's other view. */
  followLink() {
    const [twin] = State.linked(State.image, State.selected);
    if (!twin) return Notices.say("This box is linked to none in another view.");
    const [image, item] = twin;
    if (!State.items(image).includes(item)) {
      State.threshold = SCORES.plainest(item.level);
      Notices.say(`The threshold is now ${State.threshold}, to show the weaker mark.`);
    }
    State.open(image, item);
  },
};
