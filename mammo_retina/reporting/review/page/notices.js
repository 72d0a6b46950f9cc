// Messages to the reader: a passing note, a lasting warning, or a question.
"use strict";

const Notices = {
  SHOWN_MS: 5000,
  timer: 0,
  // The exam that was open when the note was given.
  exam: null,

  start() {},

  render() {
    if (this.exam !== State.image?.exam) byId("message").replaceChildren();
  },

  say(text) {
    this.exam = State.image?.exam;
    byId("message").textContent = text;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => byId("message").replaceChildren(), this.SHOWN_MS);
  },

  /** An empty text takes the warning away. */
  warn(id, text) {
    byId(id).textContent = text;
    byId(id).hidden = !text;
  },

  /** `choices` maps each button's text to what it does. Enter takes the last: make it harmless. */
  ask(title, text, choices) {
    const dialog = byId("question");
    const buttons = Object.entries(choices).map(([label, choose]) => {
      const onclick = () => {
        dialog.close();
        choose?.();
      };
      return html("button", { onclick }, label);
    });
    dialog.replaceChildren(
      html("h2", {}, title),
      html("p", {}, text),
      html("footer", {}, ...buttons),
    );
    dialog.showModal();
    buttons.at(-1).className = "primary";
    buttons.at(-1).focus();
  },
};
