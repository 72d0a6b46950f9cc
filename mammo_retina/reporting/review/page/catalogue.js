// The report's images and exams, linked to each other, and what a threshold leaves of their marks.
"use strict";

const IMAGES = REPORT.exams.flatMap((exam) => exam.images);
const HAS_TRUTH = IMAGES.some((image) => image.truth && !image.labelOnly);
const HAS_LABELS = IMAGES.some((image) => typeof image.cancer === "boolean");
const HAS_MARKS = IMAGES.some(isSearched) || !IMAGES.some((image) => image.scoresOnly);
// The share of exams with cancer that the model's cancer scores assume, and that in words.
const { prevalence: PREVALENCE, assumption: ASSUMPTION } =
  REPORT.exams.find((exam) => exam.prevalence) ?? {};
const MARKS = IMAGES.flatMap((image) => image.marks);
const MASS_CLASSES = new Set(REPORT.exams.flatMap((exam) => exam.massClasses));
// Without a cancer score, a model's masses rank the breasts or, if it has no such class, its marks.
const RANKED_BY = (() => {
  const hasCancerScore = ({ examScore, breasts }) =>
    examScore !== null || breasts.some((breast) => breast.cancerScore !== null);
  if (REPORT.exams.some(hasCancerScore)) return "cancerScore";
  return MASS_CLASSES.size || !MARKS.length ? "massScore" : "markScore";
})();
// The score of a view without marks. Among scores such as logits, 0 would rank high.
const UNMARKED = MARKS.reduce((low, { score }) => (score < 0 ? Math.min(low, score - 1) : low), 0);

const EXAMS = (() => {
  const [copies, namesakes] = ["digest", "name"].map((fact) =>
    Map.groupBy(IMAGES, (image) => image[fact]),
  );
  IMAGES.forEach((image, index) => {
    Object.assign(image, { index, cases: {} });
    image.isScored = Boolean(image.truth) && !image.labelOnly && !image.scoresOnly;
    for (const list of ["truth", "ignored", "rivalMarks", "earlier", "heatMaps"])
      image[list] ??= [];
    // A threshold is compared with a mark's level: its score, less its class's offset.
    for (const mark of [...image.marks, ...image.rivalMarks]) mark.level ??= mark.score;
    // What work is filed under. Copies of one image have rows of their own, so each has a key.
    const copy = image.digest ? copies.get(image.digest).indexOf(image) : 0;
    image.key = copy ? `${image.digest}-${copy}` : image.digest;
  });

  const exams = REPORT.exams.map((described) => {
    const imagesAt = (indices) => indices.map((index) => described.images[index]);
    const pairs = described.pairs.map(imagesAt);
    const breasts = described.breasts.map((b) => ({ ...b, images: imagesAt(b.images) }));
    const cases = described.cases.map((one) => ({ ...one, images: imagesAt(one.images) }));
    for (const one of cases) for (const image of one.images) image.cases[one.level] = one;
    for (const breast of breasts) {
      const own = RANKED_BY === "cancerScore" ? breast.cancerScore : markScore(breast.images);
      breast.score = breast.images[0].cases.breast?.scores[0] ?? own;
    }
    const score =
      described.examScore ?? Math.max(...breasts.map((breast) => breast.score ?? -Infinity));
    const exam = { ...described, pairs, breasts, cases, score, images: pairs.flat() };
    for (const one of cases) one.exam = exam;
    for (const image of exam.images) {
      image.exam = exam;
      // A folder may be named after its patient, so it shows only if nothing else tells files apart.
      const isAmbiguous = !exam.title && namesakes.get(image.name).length > 1;
      image.title = isAmbiguous ? `${image.folder}/${image.name}` : image.name;
    }
    exam.title ||= exam.images[0].title;
    return exam;
  });

  const visits = Map.groupBy(exams, (exam) => exam.patient || exam);
  for (const exam of exams) {
    const isHers = ({ source }) => !source || !exam.source || source === exam.source;
    exam.otherVisits = visits
      .get(exam.patient || exam)
      .filter((other) => other !== exam && isHers(other))
      .sort((a, b) => b.date.localeCompare(a.date));
  }
  exams.sort((a, b) => b.score - a.score || 0).forEach((exam, rank) => (exam.rank = rank));
  return exams;
})();

/** Whether the model looked for lesions in the image, so that the lack of a mark means something. */
function isSearched(image) {
  return image.status === "analysed" && !image.scoresOnly;
}

/** The mean over a breast's views of the best mark that counts for its rank. */
function markScore(images) {
  const counts = ({ className }) => RANKED_BY === "markScore" || MASS_CLASSES.has(className);
  const best = images.filter(isSearched).map(({ marks }) => marks.find(counts)?.score ?? UNMARKED);
  return best.length ? best.reduce((a, b) => a + b) / best.length : null;
}

function topLevel(image) {
  return image.marks.reduce((top, mark) => Math.max(top, mark.level), -Infinity);
}

function isBefore(exam, other) {
  return Boolean(exam.date) && exam.date < other.date;
}

/** Whether one of the marks hits the image's true box of that index. */
function finds(marks, lesion, threshold) {
  return marks.some((mark) => mark.hits === lesion && mark.level >= threshold);
}

/** Marks are in score order and claim masses in that order, so a hit holds at any threshold. */
function countMarks(images, threshold, list = "marks") {
  const counts = { marks: 0, hits: 0, falseMarks: 0, masses: 0 };
  for (const image of images) {
    if (!image.scoresOnly) counts.masses += image.truth.length;
    for (const mark of image[list]) {
      if (mark.level < threshold) continue;
      counts.marks += 1;
      if (mark.hits !== undefined) counts.hits += 1;
      else if (image.isScored && !mark.ignored) counts.falseMarks += 1;
    }
  }
  return { ...counts, missed: counts.masses - counts.hits };
}

/** One model's scores, on whatever scale they are. */
class Scores {
  constructor(values) {
    this.values = values;
    const lowest = this.values.reduce((a, b) => Math.min(a, b), this.values[0] ?? 0);
    const highest = this.values.reduce((a, b) => Math.max(a, b), lowest);
    [this.low, this.high] = lowest >= 0 && highest <= 1 ? [0, 1] : [lowest, highest];
    const pastAll = highest + (this.high - this.low || 1) / 1000;
    this.ends = { Infinity: pastAll, "-Infinity": lowest };
  }

  /** A short number that leaves the same scores as `given`, so that it can be shown whole. */
  plainest(given) {
    const threshold = this.ends[given] ?? given;
    let [below, above] = [-Infinity, Infinity];
    for (const score of this.values) {
      if (score < threshold) below = Math.max(below, score);
      else above = Math.min(above, score);
    }
    for (let digits = 3; digits < 17; digits += 1) {
      const unit = 10 ** (Math.floor(Math.log10(Math.abs(threshold))) - digits + 1);
      const short = [threshold, threshold - unit / 2]
        .map((value) => Number(value.toPrecision(digits)))
        .find((value) => below < value && value <= above);
      if (short !== undefined) return short;
    }
    return threshold;
  }

  /** To a hundredth of the range, or to two digits if that would show nothing. */
  format(score) {
    const range = this.high - this.low || 1;
    const text = score.toFixed(clamp(2 - Math.floor(Math.log10(range)), 0, 12));
    return Number(text) || !score ? text : score.toExponential(1);
  }
}

const [SCORES, RIVAL_SCORES] = ["marks", "rivalMarks"].map(
  (list) => new Scores(IMAGES.flatMap((image) => image[list].map((mark) => mark.level))),
);
