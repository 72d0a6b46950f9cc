// The ranked list of exams. Only the rows in sight exist, so any length is quick.
//
// An entry is { exam, order }. Where two models are compared lesion by lesion, there is one for
// each lesion, which also has { image, index, finder }.
"use strict";

const Worklist = {
  ROW_HEIGHT: 46,
  listed: [],
  // The entry that was opened last, and the order of the one that was last scrolled into sight.
  opened: null,
  followed: null,

  start() {
    byId("ranking").textContent = `By ${Wording.SCORE_NAMES[RANKED_BY]}`;
    byId("no-cancer-score").hidden = RANKED_BY === "cancerScore";
    byId("worklist").onscroll = () => this.renderRows();
    new ResizeObserver(() => this.renderRows()).observe(byId("worklist"));
  },

  /** Where the open exam stands, whether or not it is still on the list. */
  get order() {
    const exam = State.image?.exam;
    return State.filter === "disputed" && this.opened?.exam === exam
      ? this.opened?.order
      : exam?.rank;
  },

  entries(exam) {
    const images = exam.images.filter((image) => Filters.passing.has(image));
    if (State.filter !== "disputed") return images.length ? { exam, order: exam.rank } : [];
    return images
      .flatMap((image) => Filters.disputed(image).map((lesion) => ({ exam, image, ...lesion })))
      .map((entry, at, { length }) => ({ ...entry, order: exam.rank + at / length }));
  },

  /** Open the `preferred` exam if it is listed, or else the first. */
  openFirst(preferred) {
    Filters.render();
    this.listed = EXAMS.flatMap((exam) => this.entries(exam));
    const entry = this.listed.find(({ exam }) => exam === preferred) ?? this.listed[0];
    this.followed = null;
    if (entry) this.open(entry);
    else State.update({ image: State.image ?? EXAMS[0]?.images[0] });
  },

  /** Start at the image and the box that put the entry on the list. */
  open(entry) {
    this.opened = entry;
    const { picks } = Filters.KINDS[State.filter];
    const image =
      entry.image ??
      entry.exam.images
        .filter((view) => Filters.passing.has(view))
        .reduce((best, view) => (topLevel(view) > topLevel(best) ? view : best));
    if (picks || entry.image) Object.assign(State, { showMarks: true, showTruth: true });
    const isSought = (item) =>
      entry.image ? item.id === `truth-${entry.index}` : picks?.(image, item);
    State.open(image, State.items(image).find(isSought));
  },

  step(direction) {
    const { order } = this;
    const next =
      direction > 0
        ? this.listed.find((entry) => entry.order > order)
        : this.listed.findLast((entry) => entry.order < order);
    if (next) this.open(next);
    else Notices.say(`This is the ${direction > 0 ? "last" : "first"} on the list.`);
  },

  render() {
    this.listed = EXAMS.flatMap((exam) => this.entries(exam));
    const { length } = this.listed;
    const some = length < EXAMS.length ? `${length.toLocaleString("en")} of ` : "";
    byId("exam-count").textContent =
      State.filter === "disputed"
        ? Wording.count(length, "lesion")
        : some + Wording.count(EXAMS.length, "exam");
    byId("no-exams").hidden = length > 0;
    byId("exams").style.height = `${length * this.ROW_HEIGHT}px`;
    if (this.followed !== this.order) this.follow(this.order);
    this.renderRows();
  },

  follow(order) {
    const list = byId("worklist");
    const top =
      Math.max(
        0,
        this.listed.findIndex((e) => e.order === order),
      ) * this.ROW_HEIGHT;
    list.scrollTop = clamp(list.scrollTop, top + this.ROW_HEIGHT - list.clientHeight, top);
    this.followed = order;
  },

  renderRows() {
    const { scrollTop, clientHeight } = byId("worklist");
    const first = Math.max(0, Math.floor(scrollTop / this.ROW_HEIGHT) - 3);
    const inSight = this.listed.slice(first, first + Math.ceil(clientHeight / this.ROW_HEIGHT) + 6);
    refill(
      byId("exams"),
      inSight.map((entry, offset) => this.row(entry, first + offset)),
    );
  },

  row(entry, place) {
    const { exam, image, finder } = entry;
    const isMarked = exam.images.some((view) => topLevel(view) >= State.threshold);
    const summary = image
      ? Wording.list(Wording.view(image), `only ${finder}`)
      : this.summary(exam);
    const row = html(
      "button",
      {
        class: "exam",
        "data-key": entry.order,
        "aria-current": entry.order === this.order,
        onclick: () => this.open(entry),
      },
      html("span", { class: "title" }, exam.title, this.date(exam)),
      html("span", { class: isMarked ? "score above" : "score" }, this.score(exam.score)),
      html("span", { class: "summary quiet", title: summary }, summary),
      this.progress(exam),
    );
    Object.assign(row.style, {
      top: `${place * this.ROW_HEIGHT}px`,
      height: `${this.ROW_HEIGHT}px`,
    });
    return row;
  },

  score(value, kind = RANKED_BY) {
    if (!Number.isFinite(value)) return "–";
    return kind === "cancerScore" ? value.toFixed(2) : SCORES.format(value);
  },

  date(exam) {
    const isPrior = exam.otherVisits.some((other) => isBefore(exam, other));
    return (
      exam.date && html("small", { class: "quiet" }, ` ${isPrior ? "prior, " : ""}${exam.date}`)
    );
  },

  /** An exam with a view that nobody can judge never looks done. */
  progress({ images, stray }) {
    if (stray || images.some((image) => image.problem))
      return html("span", { class: "tag incomplete" }, "Incomplete");
    if (images.every((image) => Work.status(image) === "open")) return null;
    const finished = images.filter((image) => Work.isFinished(image)).length;
    const status = finished === images.length ? "findings" : "started";
    return html("span", { class: `tag ${status}` }, `${finished}/${images.length}`);
  },

  summary({ images, stray }) {
    const { marks, missed, falseMarks } = countMarks(images, State.threshold);
    const counts = HAS_TRUTH
      ? [missed && `${missed} missed`, falseMarks && `${falseMarks} false`]
      : [images.some(isSearched) && Wording.count(marks, "mark")];
    if (images.some((image) => image.scoresOnly)) counts.push("score only");
    const lacks = Wording.lacks(images, stray);
    return Wording.list(Wording.count(images.length, "view"), lacks, ...counts);
  },
};
