// The ranked list. Only the rows in sight exist, so any length is quick.
//
// An entry is { exam, order }. Where two models are compared lesion by lesion, there is one for
// each lesion, which also has { image, index, finder }. In a list of cases, it is the case.
"use strict";

const Worklist = {
  ROW_HEIGHT: 46,
  listed: [],
  // The entry that was opened last, and the order of the one that was last scrolled into sight.
  opened: null,
  followed: null,

  start() {
    byId("worklist").onscroll = () => this.renderRows();
    new ResizeObserver(() => this.renderRows()).observe(byId("worklist"));
  },

  /** Where the open exam stands, whether or not it is still on the list. */
  get order() {
    const exam = State.image?.exam;
    const opened = this.opened?.exam === exam ? this.opened : null;
    if (Filters.kind.lists)
      return (
        (opened?.level === State.level ? opened : State.image?.cases[State.level])?.order ?? -1
      );
    return State.filter === "disputed" && opened ? opened.order : exam?.rank;
  },

  list() {
    const passes = (image) => Filters.passing.has(image);
    if (Filters.kind.lists) return Cases.cohort.cases.filter(({ images }) => images.some(passes));
    return EXAMS.flatMap((exam) => {
      const images = exam.images.filter(passes);
      if (State.filter !== "disputed") return images.length ? { exam, order: exam.rank } : [];
      return images
        .flatMap((image) => Filters.disputed(image).map((lesion) => ({ exam, image, ...lesion })))
        .map((entry, at, { length }) => ({ ...entry, order: exam.rank + at / length }));
    });
  },

  /** Open the `preferred` exam if it is listed, or else the first. */
  openFirst(preferred) {
    Filters.render();
    this.listed = this.list();
    const entry = this.listed.find(({ exam }) => exam === preferred) ?? this.listed[0];
    this.followed = null;
    if (entry) this.open(entry);
    else State.update({ image: State.image ?? EXAMS[0]?.images[0] });
  },

  /** Start at the image and the box that put the entry on the list, and in the standard views. */
  open(entry) {
    this.opened = entry;
    const { picks } = Filters.kind;
    const passing = entry.exam.images.filter((view) => Filters.passing.has(view));
    const views = entry.level ? passing.filter((view) => entry.images.includes(view)) : passing;
    const mostMarked = (some) => some.reduce((a, b) => (topLevel(b) > topLevel(a) ? b : a));
    const standard = (State.filter === "marked" ? entry.exam.images : views).filter(
      this.isStandard,
    );
    const image = entry.image ?? mostMarked(standard.length ? standard : views);
    if (picks || entry.image) Object.assign(State, { showMarks: true, showTruth: true });
    const isSought = (item) =>
      entry.image ? item.id === `truth-${entry.index}` : picks?.(image, item);
    State.open(image, State.items(image).find(isSought));

    const best = mostMarked(views);
    if (!entry.image && topLevel(best) > topLevel(image) && topLevel(best) >= State.threshold)
      Notices.say(
        `The best mark is on ${Wording.view(best) || best.title}. V goes through the views.`,
      );
  },

  /** Whether it hangs on the exam's first screen, and is no spot view or the like. */
  isStandard(image) {
    const isFirst = image.exam.pairs.slice(0, 2).some((pair) => pair.includes(image));
    return isFirst && !image.modifiers.length;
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
    this.listed = this.list();
    this.renderHeading(this.listed.length);
    byId("no-exams").hidden = this.listed.length > 0;
    byId("exams").style.height = `${this.listed.length * this.ROW_HEIGHT}px`;
    if (this.followed !== this.order) this.follow(this.order);
    this.renderRows();
  },

  renderHeading(length) {
    const { heading, lists } = Filters.kind;
    byId("ranking").textContent = heading ?? `By ${Wording.SCORE_NAMES[RANKED_BY]}`;
    byId("no-cancer-score").hidden = RANKED_BY === "cancerScore";
    const unit = lists ? State.level : State.filter === "disputed" && "lesion";
    const some = length < EXAMS.length ? `${length.toLocaleString("en")} of ` : "";
    byId("exam-count").textContent = unit
      ? Wording.count(length, unit)
      : some + Wording.count(EXAMS.length, "exam");
    byId("amber").hidden = State.panel === "marks" && !HAS_MARKS && !PREVALENCE;
    byId("amber-text").textContent = this.amber.text;
  },

  /** What makes a score amber. A score of 0.02 is high in screening, so no fixed scale would do. */
  get amber() {
    const from = (lowest) => (score) => Number.isFinite(score) && score >= lowest;
    if (State.panel === "cancer") {
      const holds = from(Cases.thresholdOf(Cases.cohort).value);
      return { text: "the score reaches the threshold", holds };
    }
    if (PREVALENCE) return { text: `from ${PREVALENCE}, the average risk`, holds: from(PREVALENCE) };
    const holds = (_, images) => images.some((view) => topLevel(view) >= State.threshold);
    return { text: "a mark reaches the threshold", holds };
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
    const { exam, images = exam.images } = entry;
    const score = entry.level ? entry.scores[0] : exam.score;
    const isAmber = this.amber.holds(score, images);
    const summary = html("span", { class: "summary quiet" }, ...this.summary(entry, images));
    summary.title = summary.textContent;
    const row = html(
      "button",
      {
        class: "exam",
        "data-key": entry.order,
        "aria-current": entry.order === this.order,
        onclick: () => this.open(entry),
      },
      html("span", { class: "title" }, exam.title, entry.side && ` ${entry.side}`, this.date(exam)),
      html("span", { class: isAmber ? "score above" : "score" }, this.score(score)),
      summary,
      this.progress(exam),
    );
    Object.assign(row.style, {
      top: `${place * this.ROW_HEIGHT}px`,
      height: `${this.ROW_HEIGHT}px`,
    });
    return row;
  },

  score(value) {
    if (!Number.isFinite(value)) return "–";
    return RANKED_BY === "cancerScore" ? Wording.score(value) : SCORES.format(value);
  },

  date(exam) {
    const isPrior = exam.otherVisits.some((other) => isBefore(exam, other));
    return (
      exam.date && html("small", { class: "quiet" }, ` ${isPrior ? "prior, " : ""}${exam.date}`)
    );
  },

  /** An exam with a view that nobody can judge never looks done. */
  progress({ images, stray }) {
    if (images.every((image) => image.problem && image.status === "analysed"))
      return html("span", { class: "tag" }, "No pictures");
    if (stray || images.some((image) => image.problem))
      return html("span", { class: "tag incomplete" }, "Incomplete");
    if (images.every((image) => Work.status(image) === "open")) return null;
    const finished = images.filter((image) => Work.isFinished(image)).length;
    const status = finished === images.length ? "findings" : "started";
    return html("span", { class: `tag ${status}` }, `${finished}/${images.length}`);
  },

  /** The second line of a row, as texts and elements. */
  summary(entry, images) {
    const cautions = [...new Set(images.flatMap(({ caution }) => caution?.split(", ") ?? []))];
    const parts = [
      cautions.length > 0 && html("span", { class: "doubt" }, `Caution: ${cautions.join(", ")}`),
      ...(entry.level
        ? this.ofCase(entry)
        : entry.image
          ? this.ofLesion(entry)
          : this.ofExam(entry)),
    ];
    return parts.filter(Boolean).flatMap((part, at) => (at ? [" · ", part] : part));
  },

  ofLesion: ({ image, finder }) => [Wording.view(image), `only ${finder}`],

  /** The judge that the list is about comes first, since the line may be cut short. */
  ofCase(one) {
    const [outcome, opinions] = [Cases.outcome(one), Cases.opinions(one)];
    const text = `${one.cancer ? "Cancer" : "No cancer"}, ${outcome}`;
    const isRight = ["found", "clear"].includes(outcome);
    const [compared] = opinions.splice(Filters.kind.judge ?? 0, 1);
    const recalls = one.recalls ? [] : Cases.opinions(one.images[0].cases.exam);
    return [
      html("span", { class: isRight ? "" : "wrong" }, text),
      compared,
      ...opinions,
      ...recalls.slice(REPORT.study.models.length),
    ];
  },

  ofExam({ exam: { images, stray, breasts, estimatedDensity } }) {
    const { marks, missed, falseMarks } = countMarks(images, State.threshold);
    const counts = HAS_TRUTH
      ? [missed && `${missed} missed`, falseMarks && `${falseMarks} false`]
      : [images.some(isSearched) && Wording.count(marks, "mark")];
    // The row's score is that of the higher breast, which need not be the one with cancer.
    const cancer = ({ side, score }) =>
      html(
        "span",
        { class: "wrong" },
        Wording.sentences("Cancer", side, score !== null && this.score(score)),
      );
    const cancers = breasts.filter((breast) => breast.cancer).map(cancer);
    const label = cancers.length
      ? cancers
      : [breasts.some((b) => b.cancer === false) && "No cancer"];
    return [
      ...(State.showTruth && label[0] ? label : [Wording.count(images.length, "view")]),
      Wording.lacks(images, stray),
      ...(images.some(({ seen }) => seen) ? ["seen, so not counted"] : counts),
      images.some((image) => image.scoresOnly) && "score only",
      estimatedDensity && `density ${estimatedDensity[0]}`,
    ];
  },
};
