// Starting the page.
"use strict";

function warnOfWhatIsMissing() {
  const lacks = Wording.lacks(IMAGES);
  const warnings = [
    !REPORT.finished && "The run that writes this page has not finished, so exams may be missing.",
    lacks && `Some images cannot be reviewed: ${lacks}. The filter “Incomplete” lists them.`,
  ];
  Notices.warn("missing-warning", Wording.sentences(...warnings));
  Notices.warn("score-title", REPORT.title);
}

function stateAssumptions() {
  const own = ASSUMPTION && `The cancer score ${ASSUMPTION}.`;
  const text = Wording.sentences(own, ...(REPORT.study?.othersAssume ?? []));
  for (const note of all(".assumption")) note.textContent = text;
}

function linkToSummary() {
  Object.assign(byId("summary-link"), { hidden: !REPORT.summary, href: REPORT.summary });
}

function connectDialogs() {
  byId("show-unfinished").onclick = () => Filters.showOnly("started");
  byId("load").onclick = () => byId("load-file").click();
  byId("load-file").onchange = async ({ target }) => {
    if (target.files.length) await Loading.open(target.files[0]);
    target.value = "";
  };
  const erase = () => {
    Work.eraseAll();
    State.update();
  };
  byId("erase").onclick = () =>
    Notices.ask(
      "Erase your work?",
      "Your decisions on this report’s images are removed from this browser, for every report " +
        "that holds them. Other readers’ work stays.",
      { Erase: erase, "Keep it": null },
    );
}

function guardWork() {
  Saved.onChangeInOtherTab((key) => {
    if (!key.startsWith("work/")) return;
    Work.forgetHistoryOf(key);
    State.update();
  });
  addEventListener("beforeunload", (event) => {
    if ([...Saved.unsaved].some((key) => key.startsWith("work/"))) event.preventDefault();
  });
}

byId("start-warning").hidden = true;
warnOfWhatIsMissing();
stateAssumptions();
linkToSummary();
connectDialogs();
Saved.load();
EarlierWork.takeOver();
guardWork();
Commands.start();
// Readers comes last, since it opens the first exam.
State.parts = [
  ...[Notices, Arrivals, Filters, Toolbar, Thresholds, Froc, Roc],
  ...[Worklist, Inspector, Viewer, Place, Readers],
];
for (const part of State.parts) part.start();
