// Telling a reader of the exams that a rerun has added since she last read at this address.
"use strict";

const Arrivals = {
  // The new exams that she has not opened yet, and those that were new when she came.
  unopened: new Set(),
  listed: new Set(),

  key: () => `exams/${encodeURIComponent(Work.reader)}/${location.pathname}`,

  /** The start of a digest is enough to know an exam again, and saves storage. */
  idOf: (exam) => exam.images.find((image) => image.key)?.key.slice(0, 10),

  start() {
    byId("show-new").onclick = () => Filters.showOnly("new");
  },

  /** `resumed` is the exam that she left open. Release 0.2 kept only that, and no list of exams. */
  find(resumed) {
    const known = Saved.get(this.key()) && new Set(Saved.get(this.key()));
    const isNew = (exam) => (known ? !known.has(this.idOf(exam)) : exam.rank < resumed?.rank);
    const isUnread = ({ images }) => images.every((image) => Work.status(image) === "open");
    this.listed = new Set(EXAMS.filter((exam) => this.idOf(exam) && isNew(exam) && isUnread(exam)));
    this.unopened = new Set(this.listed);
    this.save();
  },

  save() {
    const ids = EXAMS.filter((exam) => !this.unopened.has(exam)).map(this.idOf);
    const known = new Set([...(Saved.get(this.key()) ?? []), ...ids.filter(Boolean)]);
    Saved.set(this.key(), [...known]);
  },

  render() {
    if (this.unopened.delete(State.image?.exam)) this.save();
    const { size } = this.unopened;
    const above = [...this.unopened].filter(({ rank }) => rank < State.image?.exam.rank).length;
    byId("new-warning").hidden = !size;
    byId("new-text").textContent =
      `${Wording.count(size, "exam is", "exams are")} new to you` +
      (above ? `, ${above.toLocaleString("en")} above your place in the list.` : ".");
  },
};
