// The panel for the cancer score: its ROC, its threshold, and the counts that follow.
"use strict";

const Roc = {
  AREA: { left: 32, right: 126, top: 5, bottom: 99 },

  x(falseRate) {
    return this.AREA.left + (this.AREA.right - this.AREA.left) * falseRate;
  },

  y(sensitivity) {
    return this.AREA.bottom - (this.AREA.bottom - this.AREA.top) * sensitivity;
  },

  colour: (judge) => Froc.COLOURS[judge % Froc.COLOURS.length],

  start() {
    byId("panels").hidden = !(REPORT.study && HAS_MARKS);
    for (const button of all("[data-panel]"))
      button.onclick = () => State.update({ panel: button.dataset.panel });
    for (const button of all("[data-level]")) {
      button.disabled = !Cases.LEVELS.includes(button.dataset.level);
      button.onclick = () => Filters.change({ level: button.dataset.level });
    }
    const choose = (cancerThreshold) => State.update({ cancerThreshold });
    const choosePoint = ({ threshold }) => choose(Cases.cohort.scores.plainest(threshold));
    byId("cancer-preset").onchange = ({ target }) => choose(target.value);
    byId("cancer-threshold").onchange = ({ target: { valueAsNumber: value } }) =>
      Number.isNaN(value) ? State.update() : choose(value);
    // The slider steps from case to case, since screening scores crowd together near zero.
    byId("cancer-slider").oninput = ({ target }) =>
      choosePoint(Cases.cohort.curves[0].at(-1 - target.valueAsNumber));
    byId("roc-plot").onclick = (event) => choosePoint(this.nearestPoint(event));
    byId("show-cancers").onclick = () => Filters.showOnly("cancers");
    byId("show-healthy").onclick = () => Filters.showOnly("healthy");
  },

  nearestPoint(event) {
    const { x, y } = pointIn(byId("roc-plot"), event);
    const distance = (p) => Math.hypot(this.x(p.falseRate) - x, this.y(p.sensitivity) - y);
    return Cases.cohort.curves[0].reduce((a, b) => (distance(b) < distance(a) ? b : a));
  },

  render() {
    for (const name of ["cancer", "marks"]) byId(`${name}-panel`).hidden = State.panel !== name;
    for (const button of all("[data-panel]"))
      button.ariaPressed = button.dataset.panel === State.panel;
    if (State.panel !== "cancer") return;
    const { cohort, judges } = Cases;
    if (this.drawn !== cohort) this.renderCohort(cohort);
    if (this.judges !== judges) this.renderJudges(judges);
    Object.assign(this, { drawn: cohort, judges });

    const { text, value } = Cases.thresholdOf(cohort);
    byId("cancer-preset").value = text;
    Thresholds.show("cancer-threshold", value);
    const [points] = cohort.curves;
    byId("cancer-slider").value = points.length - 1 - points.indexOf(judges[0].point);
    this.renderCounts(judges[0].point, points.at(-1));
  },

  renderCohort({ level, curves, thresholds, cases, counted, warning }) {
    for (const button of all("[data-level]")) button.ariaPressed = button.dataset.level === level;
    byId("cancer-preset").replaceChildren(
      html("option", { value: "", hidden: "" }, "Your own threshold"),
      ...thresholds.map(({ text }) => html("option", { value: text }, text)),
    );
    byId("cancer-slider").max = curves[0].length - 1;
    const unscored = cases.length - counted.length;
    byId("cancer-note").textContent = byId("cancer-note").title = Wording.sentences(
      warning,
      unscored && `${Wording.count(unscored, level)} without a score from each model: not counted.`,
      IMAGES.some(({ seen }) => seen) && "Seen patients are left out.",
      REPORT.study.isWeighted && "Rates are weighted, and counts are not.",
    );
    this.dots = svg("g", {});
    const lines = curves.map((points, model) => this.line(points, model)).filter(Boolean);
    byId("roc-plot").replaceChildren(...this.axes(), ...lines.reverse(), this.dots);
  },

  axes() {
    const { left, right, top, bottom } = this.AREA;
    const ticks = [0, 0.5, 1].flatMap((share) => [
      svg("path", { class: "grid", d: `M${this.x(share)} ${top}V${bottom}` }),
      svg("path", { class: "grid", d: `M${left} ${this.y(share)}H${right}` }),
      Froc.label(this.x(share), bottom + 13, String(100 - 100 * share)),
      Froc.label(left - 3, this.y(share) + 3, String(100 * share), { "text-anchor": "end" }),
    ]);
    return [
      ...ticks,
      Froc.label((left + right) / 2, bottom + 23, "Specificity, %"),
      Froc.label(-(top + bottom) / 2, 8, "Sensitivity, %", { transform: "rotate(-90)" }),
    ];
  },

  /** A rate is not a number if there is no cancer, or nothing else. */
  isOnPlot: (point) => Number.isFinite(point?.falseRate + point?.sensitivity),

  line(points, model) {
    if (!this.isOnPlot(points?.[0])) return null;
    const place = (p) => `${this.x(p.falseRate).toFixed(1)} ${this.y(p.sensitivity).toFixed(1)}`;
    const d = `M${[...new Set(points.map(place))].join("L")}`;
    const width = model ? 1 : 2;
    return svg("path", { class: "curve", d, stroke: this.colour(model), "stroke-width": width });
  },

  renderCounts({ found, alarms, sensitivity, falseRate }, every) {
    const of = (some, all) => `${some.toLocaleString("en")} of ${all.toLocaleString("en")}`;
    const rate = (name, share) => (Number.isNaN(share) ? "" : `${name} ${Wording.percent(share)}`);
    byId("show-cancers").textContent = `${of(found, every.found)} cancers found`;
    byId("sensitivity").textContent = rate("Sensitivity", sensitivity);
    byId("show-healthy").textContent = `${of(alarms, every.alarms)} false alarms`;
    byId("specificity").textContent = rate("Specificity", 1 - falseRate);
  },

  renderJudges(judges) {
    const dots = judges.map((judge, at) => {
      if (!this.isOnPlot(judge?.point)) return "";
      const [cx, cy] = [this.x(judge.point.falseRate), this.y(judge.point.sensitivity)];
      return svg("circle", { cx, cy, r: 3.5, fill: this.colour(at) });
    });
    this.dots.replaceChildren(...dots.reverse());
    byId("roc-legend").replaceChildren(...judges.map((judge, at) => this.legend(judge, at)));
  },

  legend(judge, at) {
    const { aucs, counted } = Cases.cohort;
    const { sensitivity, falseRate } = judge?.point ?? {};
    const isModel = at < REPORT.study.models.length;
    const standing = isModel
      ? Number.isFinite(aucs[at]) && `AUC ${aucs[at].toFixed(2)}`
      : this.isOnPlot(judge?.point) &&
        [sensitivity, 1 - falseRate].map(Wording.percent).join(" / ");
    const link = () => {
      const count = judge && counted.filter(Cases.differsFrom(at)).length;
      const text = judge ? Wording.count(count, "differs", "differ") : "by exam";
      const title = isModel ? "When it calls as many cases positive as the first model" : "";
      const onclick = () => Filters.showOnly(`judge-${at}`);
      return html("button", { class: "link", title, onclick }, text);
    };
    const name = html("span", { title: Cases.JUDGES[at] }, Cases.JUDGES[at]);
    return html(
      "li",
      {},
      Froc.swatch(this.colour(at)),
      name,
      at > 0 && link(),
      html("b", { title: isModel ? "" : "Sensitivity / specificity" }, standing),
    );
  },
};
