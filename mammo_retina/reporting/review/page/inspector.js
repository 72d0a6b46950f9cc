// The panel on the right: the exam's views, the active image's boxes, and the reader's choices.
"use strict";

const Inspector = {
  VERDICTS: {
    undecided: "Undecided",
    accepted: "Accepted",
    rejected: "Rejected",
    covered: "Same mass",
  },
  ADVICE: {
    open: "Decide on each box, then finish the image or call it normal.",
    started: "Finish it, or call it normal, once its boxes are complete.",
    normal: "You found no mass in this image.",
    findings: "All but its accepted boxes counts as normal tissue.",
  },

  start() {
    // No button toggles, so a double click does the same as a single one.
    for (const birads of [0, 1, 2, 3, 4, 5, 6, null]) {
      const onclick = () => Commands.run({ edits: true, run: () => Reading.accept({ birads }) });
      const attributes = { value: birads ?? "", title: birads ?? "None", onclick };
      byId("birads").append(html("button", attributes, String(birads ?? "–")));
    }
    byId("density").append(
      ...["Unknown", ...Wording.DENSITIES].map((text, at) => html("option", { value: at }, text)),
    );
    byId("density").onchange = ({ target }) => {
      Commands.run({ edits: true, run: () => Reading.setDensity(Number(target.value) || null) });
      target.blur();
      State.update();
    };
    byId("class-name").onchange = ({ target }) => Reading.accept({ className: target.value });
  },

  render() {
    const { image } = State;
    byId("review").disabled = byId("density").disabled = !image || Boolean(image.problem);
    this.renderEditor(State.selected);
    if (!image) return;
    this.renderExam(image);
    this.renderBreasts(image);
    this.renderVisits(image.exam);
    this.renderBoxes(image);
    this.renderStatus(image);
  },

  renderExam(image) {
    byId("exam-title").textContent = byId("exam-title").title = image.exam.title;
    const { study, date } = image.exam;
    const facts = Wording.list(
      image.title,
      image.size && `${image.size.join(" × ")} px`,
      date,
      study && `Study ${study}`,
    );
    byId("image-facts").textContent = byId("image-facts").title = facts;
    const [letter, score] = image.exam.estimatedDensity;
    byId("estimated-density").replaceChildren(
      ...(letter ? ["Estimated density ", html("b", {}, letter), ` (${score.toFixed(1)})`] : []),
    );
    const [density, given] = [Work.density(image), image.density ?? null];
    byId("density").value = density ?? 0;
    const was = given ? `Changed from ${Wording.DENSITIES[given - 1]}` : "Set by you";
    byId("density-edit").textContent = density === given ? "" : was;
    const status = (view) =>
      view.problem ? Wording.lack(view) : Wording.STATUS[Work.status(view)];
    const tab = (view, place) =>
      html(
        "button",
        {
          class: view.problem ? "incomplete" : Work.status(view),
          "data-key": view.index,
          "aria-pressed": view === image,
          title: `${view.title}: ${status(view)}`,
          onclick: () => State.open(view),
        },
        Wording.view(view) || `Image ${place + 1}`,
      );
    refill(byId("views"), image.exam.images.map(tab));
  },

  renderBreasts(image) {
    const { breasts, examScore } = image.exam;
    const line = ({ side, images, complete, cancer, score }) => {
      const isHurt = images.some((view) => view.status === "failed");
      const isStudied = Filters.kind.lists && State.level === "breast" && images.includes(image);
      const title = complete ? "" : "A CC and an oblique view must be analysed, and none may fail.";
      return html(
        "li",
        { class: isStudied ? "studied" : "", title },
        `${Wording.side(side)}: ${Wording.SCORE_NAMES[RANKED_BY]} `,
        html("b", {}, Worklist.score(score)),
        !complete && html("span", { class: "quiet" }, isHurt ? " a view failed" : " incomplete"),
        this.othersSay(
          cancer,
          images[0].cases.breast ? Cases.opinions(images[0].cases.breast) : [],
        ),
      );
    };
    // A model that scores breasts has had its say in their lines.
    const { exam: whole } = image.cases;
    const ofExam = (whole ? Cases.opinions(whole) : []).filter(
      (text, judge) => text && Cases.levelOf(judge, Cases.LEVELS[0]) === "exam",
    );
    const score = examScore ?? (ofExam.length ? whole.scores[0] : null);
    const exam = () =>
      html(
        "li",
        {},
        "Exam: score ",
        html("b", {}, Worklist.score(score)),
        this.othersSay(null, ofExam),
      );
    const hasExam = examScore !== null || ofExam.length > 0;
    byId("breasts").replaceChildren(...(hasExam ? [exam()] : []), ...breasts.map(line));
  },

  /** The label, and the other models' and readers' opinions. */
  othersSay(cancer, opinions) {
    const others = Wording.list(...opinions);
    const truth =
      State.showTruth &&
      cancer !== null &&
      html("span", { class: "truth" }, `Truth: ${cancer ? "cancer" : "no cancer"}`);
    return (truth || others) && html("small", {}, truth, truth && others && " · ", others);
  },

  renderVisits(exam) {
    const button = (other) =>
      html(
        "button",
        {
          "data-key": other.rank,
          "aria-pressed": other === State.beside,
          title: "Hang it beside this exam (P)",
          onclick: () => State.update({ beside: other === State.beside ? null : other }),
        },
        Wording.visit(other, exam),
      );
    refill(byId("visits"), exam.otherVisits.map(button));
  },

  renderBoxes(image) {
    const items = State.visibleItems(image);
    refill(
      byId("boxes"),
      items.map((item) => this.boxRow(image, item)),
    );
    byId("boxes").querySelector('[aria-current="true"]')?.scrollIntoView({ block: "nearest" });
    const upForReview = State.items(image).length;
    const [hidden, below] = [upForReview - items.length, Work.items(image).length - upForReview];
    const doubt = DoubtedNormals.reason(image);
    byId("boxes-note").textContent = Wording.sentences(
      image.status !== "analysed" && "This image was not analysed.",
      image.caution &&
        `Caution: the model was not made for ${image.cautionText}, so it may miss a cancer here.`,
      doubt && `Training will leave this image out, since ${doubt}.`,
      items.some((item) => Wording.outcome(image, item) === "outdated") &&
        "You have changed a box since the scoring, which the counts still follow.",
      image.scoresOnly && "This model gives a score only. It does not search for lesions.",
      isSearched(image) && !upForReview && "No mark at this threshold.",
      State.showTruth && image.unboxedFinding && "The table has a finding here, but no box for it.",
      image.seen && "The model has seen this patient.",
      hidden && `${Wording.count(hidden, "box is", "boxes are")} switched off.`,
      below && `${Wording.count(below, "weaker mark is", "weaker marks are")} not shown.`,
    );
  },

  boxRow(image, item) {
    const outcome = Wording.outcome(image, item);
    const told = outcome === "outdated" ? `was ${Wording.scoredOutcome(image, item)}` : outcome;
    const pathology = { true: "malignant", false: "benign" }[item.malignant];
    const views = State.linked(image, item).map(([other]) => Wording.view(other));
    // A mark that came later, or lay under the threshold, is no part of a finished image.
    const isLeftOut = item.verdict === "undecided" && Work.isFinished(image);
    const [verdict, tag] = isLeftOut
      ? ["rejected", "Left out"]
      : [item.verdict, this.VERDICTS[item.verdict]];
    const lines = [
      Wording.list(item.className, Wording.size(image, item.box), Wording.birads(item), pathology),
      item.outline && Wording.outline(item.outline),
      views.length > 0 && `Same mass in ${views.join(", ")} (O)`,
      item.verdict === "accepted" && !item.stands && "Another box is exported for this mass",
      item.estimates && Wording.estimates(item.estimates),
    ];
    return html(
      "button",
      {
        class: `finding ${item.kind} ${item.verdict} ${outcome}`,
        "data-key": item.id,
        "aria-current": item.id === State.selectedId,
        onclick: () => State.update({ selectedId: item.id }),
      },
      html("strong", {}, Wording.title(item), told && html("small", {}, told)),
      html("span", { class: `tag ${verdict}` }, tag),
      ...lines.map((line) => line && html("span", { class: "line" }, line)),
    );
  },

  renderEditor(item) {
    byId("editor").hidden = !item;
    if (!item) return;
    commandButton("accept").ariaPressed = item.verdict === "accepted";
    commandButton("reject").ariaPressed = item.verdict === "rejected";
    for (const button of byId("birads").children)
      button.ariaPressed = button.value === `${item.birads}`;
    const classes = [...new Set([...REPORT.classes, item.className])];
    byId("class-field").hidden = classes.length < 2;
    byId("class-name").replaceChildren(
      ...classes.map((name) => html("option", { value: name }, name)),
    );
    byId("class-name").value = item.className;
  },

  renderStatus(image) {
    const status = Work.status(image);
    const finished = Work.isFinished(image);
    byId("image-status").className = `tag ${status}`;
    byId("image-status").textContent = Wording.STATUS[status];
    byId("image-advice").textContent = image.problem
      ? "It cannot be reviewed unseen."
      : this.ADVICE[status];
    commandButton("normal").hidden = commandButton("finish").hidden = finished;
    commandButton("reopen").hidden = !finished;
    commandButton("undo").disabled = !Work.history.length;
  },
};
