// The controls that hold for the whole report: layout, display and progress.
"use strict";

const Toolbar = {
  start() {
    for (const name of ["brightness", "contrast"]) {
      byId(name).oninput = ({ target }) => State.update({ [name]: target.valueAsNumber });
    }
    for (const button of all("[data-layout]")) {
      button.onclick = () => State.update({ layout: button.dataset.layout });
    }
    commandButton("toggleTruth").hidden = !HAS_TRUTH && !HAS_LABELS;
    commandButton("toggleHeat").hidden = !IMAGES.some(({ heatMaps }) => heatMaps.length);
  },

  setWindow(brightness, contrast) {
    const within = (value, id) => clamp(value, Number(byId(id).min), Number(byId(id).max));
    State.update({
      brightness: within(brightness, "brightness"),
      contrast: within(contrast, "contrast"),
    });
  },

  render() {
    for (const name of ["brightness", "contrast"]) byId(name).value = State[name];
    for (const button of all("[data-layout]"))
      button.ariaPressed = button.dataset.layout === State.layout;
    commandButton("toggleMarks").ariaPressed = State.showMarks;
    commandButton("toggleHeat").ariaPressed = State.showHeat;
    commandButton("invert").ariaPressed = State.inverted;
    commandButton("draw").ariaPressed = State.drawing;
    commandButton("toggleTruth").ariaPressed = State.showTruth;

    const finished = IMAGES.filter((image) => Work.isFinished(image)).length;
    const unseen = IMAGES.filter((image) => image.problem).length;
    Object.assign(byId("progress"), { max: IMAGES.length || 1, value: finished });
    byId("progress-text").textContent =
      `${finished.toLocaleString("en")} of ${Wording.count(IMAGES.length, "image")} reviewed` +
      (unseen ? `; ${unseen.toLocaleString("en")} cannot be` : "");
  },
};
