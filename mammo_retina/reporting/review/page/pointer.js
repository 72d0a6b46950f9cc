// What the mouse, a pen or a finger does in a pane.
// A gesture has `move(offset)`, from where it began, and `end(box)` if it drafts a box.
// Only the selected box can be dragged, by the grips that its pane draws. Any other drag pans.
"use strict";

const Pointer = {
  // A click that slips by fewer pixels moves nothing.
  SLACK: 6,
  // A drawn box with a side shorter than this, on the screen, is dropped as a slip too.
  SMALLEST_BOX: 8,
  RIGHT_BUTTON: 2,

  watch(pane) {
    const { element } = pane;
    element.onpointerdown = (event) => this.press(pane, event);
    element.oncontextmenu = (event) => event.preventDefault();
    element.ondblclick = () =>
      State.update({ layout: State.layout === "single" ? "exam" : "single" });
    element.onwheel = (event) => {
      event.preventDefault();
      const pixels =
        event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : 33 * event.deltaY;
      if (pixels) pane.viewport?.zoomBy(2 ** (-pixels / 400), this.position(pane, event));
      pane.render();
    };
  },

  position(pane, event) {
    const { left, top } = pane.element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  },

  press(pane, event) {
    const start = this.position(pane, event);
    const wasActive = pane.image === State.image;
    // Keys are for the image from now on, and no longer for a menu.
    document.activeElement.blur();
    if (!wasActive && !pane.isBeside) State.open(pane.image);
    if (pane.image.problem) return;

    const { element } = pane;
    const gesture = this.choose(pane, event, start);
    let moved = false;
    element.setPointerCapture(event.pointerId);
    element.onpointermove = (move) => {
      const offset = this.position(pane, move).map((value, axis) => value - start[axis]);
      moved ||= Math.hypot(...offset) >= this.SLACK;
      if (!moved) return;
      gesture.move(offset);
      pane.render();
    };
    element.onpointerup = element.onpointercancel = ({ type }) => {
      element.onpointermove = element.onpointerup = element.onpointercancel = null;
      const { draft } = pane;
      pane.draft = null;
      // A key may have moved on to another image in the middle of the drag.
      if (type === "pointerup" && pane.image === State.image) {
        if (draft) gesture.end(draft.box);
        else if (!moved && event.button === 0) this.select(pane, start, wasActive);
      }
      pane.render();
    };
  },

  /** The smallest box under the pointer or, if one of them is selected already, the next. */
  select({ viewport, image }, point, goesOn) {
    const reaches = ([x1, y1, x2, y2]) => contains([x1 - 3, y1 - 3, x2 + 3, y2 + 3], point);
    const ids = State.visibleItems(image)
      .filter(({ box }) => reaches(viewport.boxToPane(box)))
      .sort((a, b) => area(a.box) - area(b.box))
      .map((item) => item.id);
    const at = goesOn ? ids.indexOf(State.selectedId) + 1 : 0;
    if (ids.length) State.update({ selectedId: ids[at % ids.length] });
  },

  choose(pane, { button, shiftKey, target }, start) {
    if (button === this.RIGHT_BUTTON) return this.windowing();
    if (button !== 0 || pane.isBeside) return this.panning(pane);
    if (State.drawing || shiftKey) return this.drawing(pane, start);
    const corner = target.dataset.corner?.split(",").map(Number);
    if (corner) return this.resizing(pane, State.selected, corner);
    return target.matches(".grip") ? this.moving(pane, State.selected) : this.panning(pane);
  },

  panning({ viewport }) {
    let last = [0, 0];
    return {
      move(offset) {
        viewport.panBy(offset.map((value, axis) => value - last[axis]));
        last = offset;
      },
    };
  },

  windowing() {
    const { brightness, contrast } = State;
    return {
      move: ([dx, dy]) =>
        Toolbar.setWindow(brightness - dy / 600 / 2 ** contrast, contrast + dx / 200),
    };
  },

  isLargeEnough({ viewport }, box) {
    if (!box) return false;
    return Math.min(box[2] - box[0], box[3] - box[1]) * viewport.scale >= this.SMALLEST_BOX;
  },

  drawing(pane, [x, y]) {
    return {
      move([dx, dy]) {
        const box = pane.viewport.boxInFile([x, y], [x + dx, y + dy]);
        pane.draft = box && { box };
      },
      end: (box) =>
        this.isLargeEnough(pane, box)
          ? Reading.drawBox(box)
          : Notices.say("That is too small for a box. Zoom in to draw a small one."),
    };
  },

  moving(pane, item) {
    return this.correcting(pane, item, (offset) => pane.viewport.movedBox(item.box, offset));
  },

  resizing(pane, item, [right, bottom]) {
    const { viewport } = pane;
    const [x1, y1, x2, y2] = viewport.boxToPane(item.box);
    const [x, y] = [right ? x2 : x1, bottom ? y2 : y1];
    const fixed = viewport.toFile([right ? x1 : x2, bottom ? y1 : y2]);
    return this.correcting(pane, item, ([dx, dy]) => {
      const dragged = viewport.cutToImage(viewport.toFile([x + dx, y + dy]));
      return viewport.tidy(boxBetween(fixed, dragged), item.box);
    });
  },

  correcting(pane, { id }, boxAt) {
    return {
      move(offset) {
        const box = boxAt(offset);
        pane.draft = box && { id, box };
      },
      end: (box) => State.selectedId === id && Reading.accept({ box }),
    };
  },
};
