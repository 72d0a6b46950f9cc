// Every command, with its keys. Buttons name theirs in `data-command`, and the help lists them all.
// One that `edits` needs an image that can be seen, and runs once for a key that is held down.
"use strict";

const Commands = {
  ARROWS: { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] },
  LAYOUTS: ["exam", "pair", "single"],

  table: {
    nextExam: { keys: ["J"], text: "Next exam", run: () => Worklist.step(1) },
    previousExam: { keys: ["K"], text: "Previous exam", run: () => Worklist.step(-1) },
    nextView: {
      keys: ["V", "Shift+V"],
      text: "Next or previous view",
      run: (key) => State.open(Commands.next(State.image.exam.images, State.image, key)),
    },
    nextBox: {
      keys: ["S", "Shift+S"],
      text: "Select the next or previous box",
      run(key) {
        const ids = State.visibleItems(State.image).map((item) => item.id);
        State.update({ selectedId: Commands.next(ids, State.selectedId, key) });
      },
    },
    otherView: {
      keys: ["O"],
      text: "The same mass in the other view",
      run: () => Reading.followLink(),
    },
    prior: {
      keys: ["P"],
      text: "Hang a prior beside the exam",
      run(key) {
        const { otherVisits } = State.image.exam;
        if (!otherVisits.length) Notices.say("This report has no other exam of this patient.");
        State.update({ beside: Commands.next([null, ...otherVisits], State.beside, key) });
      },
    },
    deselect: {
      keys: ["Escape"],
      text: "Select nothing",
      run: () => State.update({ selectedId: null, drawing: false }),
    },
    accept: { keys: ["A"], text: "Accept the box", edits: true, run: () => Reading.accept() },
    reject: {
      keys: ["R", "Delete"],
      text: "Reject the box",
      edits: true,
      run: () => Reading.reject(),
    },
    undecide: {
      keys: ["U"],
      text: "Clear the decision on the box",
      edits: true,
      run: () => Reading.undecide(),
    },
    birads: {
      keys: [..."0123456"],
      shownAs: ["0 to 6"],
      text: "Set the box’s BI-RADS",
      edits: true,
      run: (key) => Reading.accept({ birads: Number(key) }),
    },
    draw: {
      keys: ["D"],
      text: "Draw a box with the mouse",
      edits: true,
      run: () => State.update({ drawing: !State.drawing }),
    },
    addBox: {
      keys: ["B"],
      text: "Add a box in the middle",
      edits: true,
      run: () => Reading.addBoxInMiddle(),
    },
    move: {
      keys: ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"],
      shownAs: ["Arrows"],
      text: "Move an accepted box, or else pan",
      run: (key) => Commands.arrow(key, false),
    },
    resize: {
      keys: ["Shift+ArrowLeft", "Shift+ArrowRight", "Shift+ArrowUp", "Shift+ArrowDown"],
      shownAs: ["Shift+Arrows"],
      text: "Resize an accepted box",
      run: (key) => Commands.arrow(key.replace("Shift+", ""), true),
    },
    density: {
      keys: ["G"],
      text: "Step through the exam’s densities",
      edits: true,
      run: () => Reading.setDensity(((Work.density(State.image) ?? 0) % 4) + 1),
    },
    finish: { keys: ["F"], text: "Finish the image", edits: true, run: () => Reading.finish() },
    normal: {
      keys: ["N"],
      text: "Call the image normal",
      edits: true,
      run: () => Reading.normal(),
    },
    restNormal: {
      keys: ["Shift+N"],
      text: "Call the remaining views normal",
      edits: true,
      run: () => Reading.restNormal(),
    },
    reopen: {
      keys: ["Shift+F"],
      text: "Reopen the image",
      edits: true,
      run: () => Reading.reopen(),
    },
    undo: { keys: ["Ctrl+Z"], text: "Undo", run: () => Reading.undo() },
    zoomIn: {
      keys: ["+", "="],
      text: "Zoom in",
      run: () => Viewer.zoomBy(Math.SQRT2),
    },
    zoomOut: {
      keys: ["-"],
      text: "Zoom out",
      run: () => Viewer.zoomBy(Math.SQRT1_2),
    },
    zoomToBox: {
      keys: ["Z"],
      text: "Zoom to the box",
      run: () => State.selected && Viewer.look((view) => view.zoomTo(State.selected.box)),
    },
    resetView: {
      keys: ["X"],
      text: "Reset zoom, brightness and contrast",
      run: () => Viewer.reset(),
    },
    layout: {
      keys: ["L"],
      text: "Exam, pair or single view",
      run: (key) => State.update({ layout: Commands.next(Commands.LAYOUTS, State.layout, key) }),
    },
    toggleMarks: {
      keys: ["M"],
      text: "Show or hide marks",
      run: () => State.update({ showMarks: !State.showMarks }),
    },
    toggleTruth: {
      keys: ["T"],
      text: "Show or hide the truth",
      run: () => State.update({ showTruth: !State.showTruth }),
    },
    toggleHeat: {
      keys: ["H"],
      text: "Show or hide what raised the score",
      run() {
        if (State.showHeat || State.image.exam.images.some(({ heatMaps }) => heatMaps.length))
          State.update({ showHeat: !State.showHeat });
        else Notices.say("This exam has no heat map.");
      },
    },
    brightness: {
      keys: ["[", "]"],
      text: "Darker or brighter",
      run(key) {
        const step = (key === "]" ? 0.04 : -0.04) / 2 ** State.contrast;
        Toolbar.setWindow(State.brightness + step, State.contrast);
      },
    },
    contrast: {
      keys: [",", "."],
      text: "Less or more contrast",
      run: (key) =>
        Toolbar.setWindow(State.brightness, State.contrast + (key === "." ? 0.2 : -0.2)),
    },
    invert: { keys: ["I"], text: "Invert", run: () => State.update({ inverted: !State.inverted }) },
    export: { keys: ["E"], text: "Export", run: () => Export.request() },
    help: { keys: ["?"], text: "List the shortcuts", run: () => byId("help").showModal() },
  },

  start() {
    for (const button of all("[data-command]")) {
      const command = this.table[button.dataset.command];
      button.title = `${command.text} (${command.keys[0]})`;
      // The second half of a double click would land on the next box or image.
      button.onclick = ({ detail }) => {
        if (detail < 2 || !command.edits) this.run(command);
      };
    }
    for (const { keys, shownAs = keys, text } of Object.values(this.table)) {
      const names = html("dt", {}, ...shownAs.map((key) => html("kbd", {}, key)));
      byId("shortcuts").append(html("div", {}, names, html("dd", {}, text)));
    }
    addEventListener("keydown", (event) => this.press(event));
  },

  run(command, key) {
    if (!State.image) return;
    if (command.edits && !Viewer.isShown(State.image))
      Notices.say("An image that is not on the screen cannot be reviewed.");
    else command.run(key);
  },

  press(event) {
    const key = this.nameOf(event);
    const command = Object.values(this.table).find(({ keys }) => keys.includes(key));
    if (!command || document.querySelector("dialog[open]")) return;
    if (this.belongsToControl(event.target, key)) {
      // After choosing a filter, she can go on to the list without reaching for the mouse.
      const goesOn =
        ["J", "K"].includes(key) && event.target.matches("nav select, #density-filter *");
      if (goesOn || key === "Escape") event.target.blur();
      if (!goesOn) return;
    }
    event.preventDefault();
    if (!(event.repeat && command.edits)) this.run(command, key);
  },

  /** Shift counts only with letters and arrows, since keyboards need it for different signs. */
  nameOf({ key = "", shiftKey, ctrlKey, metaKey, altKey }) {
    const shift = shiftKey && /^([a-z]|Arrow.*)$/i.test(key) ? "Shift+" : "";
    // Ctrl with Alt is AltGr, which types the brackets on many keyboards.
    const other = ctrlKey && altKey ? "" : ctrlKey || metaKey ? "Ctrl+" : altKey ? "Alt+" : "";
    return other + shift + (key.length === 1 ? key.toUpperCase() : key);
  },

  /** What is typed in a field or a menu is never a decision. */
  belongsToControl(target, key) {
    if (target.matches?.('select, input:not([type="range"]), #density-filter *')) return true;
    return key in this.ARROWS && target.matches?.("input");
  },

  /** The entry after `current`, or before it with Shift, going round. */
  next(entries, current, key) {
    const at = entries.indexOf(current);
    return key.startsWith("Shift+")
      ? entries.at(Math.max(at, 0) - 1)
      : entries[(at + 1) % entries.length];
  },

  arrow(key, resize) {
    if (State.image.problem) return;
    const by = (pixels) => this.ARROWS[key].map((direction) => direction * pixels);
    // A stray arrow key must not accept a mark, as a drag does.
    if (State.selected?.verdict === "accepted") Reading.nudge(by(2), resize);
    else Viewer.look((view) => view.panBy(by(-40)));
  },
};
