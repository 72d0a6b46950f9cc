// The breasts and exams that `evaluate` scored for cancer, and what a threshold makes of them.
//
// A case is { level, exam, images, side, cancer, scores, recalls, weight, counted }: see cases.py.
// A judge is a model or a reader. The first judge is the model whose threshold the page moves.
"use strict";

/** The cases of one level: "breast" or "exam". */
class Cohort {
  static TARGET = 0.9;

  constructor(level) {
    const { aucs, thresholds, warning } = REPORT.study.levels[level];
    Object.assign(this, { level, aucs, warning });
    const cases = EXAMS.flatMap(({ cases }) => cases.filter((one) => one.level === level));
    // The worst errors come first. A cancer without a score is the worst, since nothing found it.
    const wrongness = ({ cancer, scores: [score] }) =>
      score === null ? (cancer ? Infinity : -Infinity) : cancer ? -score : score;
    this.cases = cases
      .filter(({ cancer }) => cancer !== null)
      .sort((a, b) => b.cancer - a.cancer || wrongness(b) - wrongness(a) || 0);
    this.cases.forEach((one, order) => (one.order = order));
    this.counted = this.cases.filter(({ counted }) => counted);
    this.curves = REPORT.study.models.map((_, model) => this.curve(model));
    this.scores = new Scores(this.counted.map(({ scores }) => scores[0]));

    const [points] = this.curves;
    const specific = points.findLast((p) => p.falseRate <= 1 - Cohort.TARGET + 1e-12);
    const sensitive = points.find((p) => p.sensitivity >= Cohort.TARGET - 1e-12);
    const usual = [
      { text: "At 90% specificity", value: (specific ?? points[0]).threshold },
      { text: "At 90% sensitivity", value: (sensitive ?? points[0]).threshold },
    ];
    const plain = ({ text, value }) => ({ text, value: this.scores.plainest(value) });
    const [given, found] = [true, false].map((is) => thresholds.filter((t) => t.isGiven === is));
    this.thresholds = [...given, ...[...usual, ...found].map(plain)];
  }

  /** A model's ROC, with a point for each distinct score from the top; null if it has no scores. */
  curve(model) {
    if (this.aucs[model] === undefined) return null;
    const ranked = this.counted.toSorted((a, b) => b.scores[model] - a.scores[model]);
    const totals = this.totals(ranked);
    const sums = this.totals([]);
    const points = [{ threshold: Infinity, ...this.rates(sums, totals) }];
    ranked.forEach((one, at) => {
      const threshold = one.scores[model];
      this.add(sums, one);
      if (ranked[at + 1]?.scores[model] !== threshold)
        points.push({ threshold, ...this.rates(sums, totals) });
    });
    return points;
  }

  totals(cases) {
    const sums = { cancers: 0, healthy: 0, cancersWeight: 0, healthyWeight: 0 };
    for (const one of cases) this.add(sums, one);
    return sums;
  }

  add(sums, { cancer, weight = 1 }) {
    const kind = cancer ? "cancers" : "healthy";
    sums[kind] += 1;
    sums[`${kind}Weight`] += weight;
  }

  /** As in metrics.json, rates are weighted and counts are not. */
  rates(called, all) {
    return {
      found: called.cancers,
      alarms: called.healthy,
      sensitivity: called.cancersWeight / all.cancersWeight,
      falseRate: called.healthyWeight / all.healthyWeight,
    };
  }

  /** Where a reader stands, on the exams that she read. */
  readersPoint(reader) {
    const read = this.counted.filter(({ recalls }) => recalls[reader] !== null);
    return this.rates(this.totals(read.filter((one) => one.recalls[reader])), this.totals(read));
  }

  /**
   * Each judge's `point` on the ROC, and whether it `calls` a case positive; null for one that does
   * not judge this level. Scales differ, so other models call as many cases as the first does.
   */
  judgesAt(threshold) {
    if (this.judged?.threshold === threshold) return this.judged.judges;
    const called = ({ found, alarms }) => found + alarms;
    const first = this.curves[0].findLast((point) => point.threshold >= threshold);
    const models = this.curves.map((points, model) => {
      if (!points) return null;
      const point = points.find((one) => called(one) >= called(first));
      const from = model ? point.threshold : threshold;
      const calls = ({ scores }) => (scores[model] === null ? null : scores[model] >= from);
      return { point, calls };
    });
    const readers = REPORT.study.readers.map((_, reader) => {
      if (this.level !== "exam") return null;
      return { point: this.readersPoint(reader), calls: ({ recalls }) => recalls[reader] };
    });
    this.judged = { threshold, judges: [...models, ...readers] };
    return this.judged.judges;
  }
}

const Cases = {
  LEVELS: Object.keys(REPORT.study?.levels ?? {}),
  JUDGES: REPORT.study ? [...REPORT.study.models, ...REPORT.study.readers] : [],
  cohorts: {},

  cohortOf(level) {
    return (this.cohorts[level] ??= new Cohort(level));
  },

  get cohort() {
    return this.cohortOf(State.level);
  },

  /** `State.cancerThreshold` is a number, or the name of one of the cohort's thresholds. */
  thresholdOf({ thresholds }) {
    const chosen = State.cancerThreshold;
    if (typeof chosen === "number") return { text: "", value: chosen };
    return thresholds.find(({ text }) => text === chosen) ?? thresholds[0];
  },

  get judges() {
    return this.cohort.judgesAt(this.thresholdOf(this.cohort).value);
  },

  /** The level at which a judge can be compared with the first: the present one, if possible. */
  levelOf(judge, preferred) {
    return REPORT.study.levels[preferred].aucs[judge] === undefined ? "exam" : preferred;
  },

  /** Returns a test of whether a judge calls a case otherwise than the first does. */
  differsFrom(judge) {
    const { 0: first, [judge]: other } = this.judges;
    return (one) => one.counted && other.calls(one) === !first.calls(one);
  },

  /** Such as "missed". */
  outcome(one) {
    if (one.scores[0] === null) return "no score";
    const isCalled = this.judges[0].calls(one);
    return one.cancer ? (isCalled ? "found" : "missed") : isCalled ? "false alarm" : "clear";
  },

  /** What each further judge says of a case, such as "gmic: 0.91". */
  opinions({ scores, recalls = [] }) {
    const said = [
      ...scores.map((score) => score !== null && Wording.score(score)),
      ...recalls.map((recall) => recall !== null && (recall ? "recall" : "no recall")),
    ];
    return said.map((text, judge) => judge > 0 && text && `${this.JUDGES[judge]}: ${text}`);
  },
};
