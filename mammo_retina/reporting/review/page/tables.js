// The reader's work as tables: a source table with her corrections, or one of finished images.
"use strict";

const BOX_COLUMNS = ["x1", "y1", "x2", "y2"];

/** One of REPORT.tables, in which only the cells that she has changed differ. */
class CorrectedTable extends Sheet {
  static LESION_COLUMNS = [...BOX_COLUMNS, "class_name", "birads", "lesion_id", "mask_path"];

  constructor(table) {
    super(table);
    this.imageColumns = table.imageColumns;
    const cells = (column) => this.body.map((row) => this.get(row, column));
    // New values are written as the table writes its own. Whole numbers have no decimal mark.
    this.classNames = [...new Set(cells("class_name"))];
    this.usesLetters = cells("density").some((cell) => /^[a-d]$/i.test(cell));
    this.decimalMark = BOX_COLUMNS.flatMap(cells)
      .join(" ")
      .match(/\d([.,])\d/)?.[1];

    const images = IMAGES.filter((image) => REPORT.tables[image.table] === table);
    if (!this.columns.includes("x1") && images.some((image) => Work.isFinished(image))) {
      for (const column of [...BOX_COLUMNS, "class_name"]) this.addColumn(column);
      // Or else an image that nobody has looked at would read as a normal one.
      for (const row of this.body) this.set(row, "label_only", 1);
    }
    this.edits = 0;
    this.changedImages = images.filter((image) => {
      const before = this.edits;
      this.correct(image);
      return this.edits > before;
    });
  }

  set(row, column, value) {
    if (this.get(row, column) !== String(value ?? "")) this.edits += 1;
    super.set(row, column, value);
  }

  correct(image) {
    const rows = image.lines.map((line) => this.byLine.get(line));
    const density = Work.density(image);
    if (density !== (image.density ?? null)) {
      const spelling = this.usesLetters ? Wording.DENSITIES[density - 1] : density;
      for (const row of rows) this.set(row, "density", spelling);
    }
    if (Work.status(image) === "open") return;
    // If the table does not say where an image's lesions are, add boxes only once it is finished.
    const lacksBoxes = !image.isScored || (image.unboxedFinding && !image.truth.length);
    if (lacksBoxes && !Work.isFinished(image)) return;
    if (!image.isScored) for (const row of rows) this.set(row, "label_only", 0);
    const masses = Work.masses(image);
    for (const mass of masses) {
      const given = image.truth.find(({ row }) => row === mass.row);
      const own = given
        ? [given.row, ...given.repeats].map((at) => rows[at])
        : [this.freeRow(rows)];
      for (const row of own) {
        this.write(row, mass, given);
        if (image.hasOrientation) this.set(row, "drawn_on", "stored");
      }
    }
    const rejected = image.truth
      .filter(({ row }) => !masses.some((mass) => mass.row === row))
      .flatMap((lesion) => [...lesion.repeats.map((row) => ({ row })), lesion]);
    rejected.forEach(({ row, malignant }, count) => {
      for (const column of CorrectedTable.LESION_COLUMNS) this.set(rows[row], column, "");
      // The image stays in the table, and so does what a biopsy found.
      if (!malignant && count < rows.length - 1) this.remove(rows[row]);
    });
  }

  write(row, { box, className, birads }, given) {
    BOX_COLUMNS.forEach((column, at) => {
      if (box[at] === given?.box[at]) return;
      const text = String(this.decimalMark ? box[at] : Math.round(box[at]));
      this.set(row, column, text.replace(".", this.decimalMark));
    });
    const spelling = this.classNames.find((name) => name.toLowerCase() === className) ?? className;
    if (className !== given?.className) this.set(row, "class_name", spelling);
    if ((birads ?? null) !== given?.birads) this.set(row, "birads", birads);
  }

  /** The row of a normal image, or else a new one with the cells that describe the image. */
  freeRow(rows) {
    const isEmpty = (row) =>
      !/\d/.test(this.get(row, "x1")) &&
      !this.get(row, "pathology") &&
      !this.get(row, "other_findings");
    const empty = rows.find(isEmpty);
    if (empty) return empty;
    const isCopied = (at) => [...this.imageColumns, "density"].includes(this.columns[at]);
    const cells = rows[0].cells.map((cell, at) => (isCopied(at) ? cell : ""));
    rows.push(this.insertAfter(rows.at(-1), cells));
    return rows.at(-1);
  }
}

/** The finished images alone, under absolute paths. */
const FinishedTable = {
  COLUMNS: [
    ...["path", ...BOX_COLUMNS, "class_name", "birads", "density", "patient_id", "study_id"],
    ...[
      "side",
      "view",
      "modifiers",
      "study_date",
      "cancer",
      "ignore",
      "reader",
      "reviewed_at",
      "image_digest",
    ],
  ],

  text(images) {
    const line = (row) => this.COLUMNS.map((column) => Sheet.spell(row[column], ",")).join(",");
    return [this.COLUMNS.join(","), ...images.flatMap(this.rows).map(line), ""].join("\n");
  },

  rows(image) {
    const facts = {
      path: image.path,
      density: Work.density(image),
      patient_id: image.patient,
      study_id: image.exam.study,
      side: image.side,
      view: image.view,
      modifiers: image.modifiers.join(" "),
      study_date: image.exam.date,
      // So that a breast with a proven cancer does not become a normal one.
      cancer: { true: 1, false: 0 }[image.cancer],
      reader: Work.reader,
      reviewed_at: Work.record(image).time,
      image_digest: image.digest,
    };
    const row = ({ box: [x1, y1, x2, y2], className, birads }, ignore) => ({
      ...{ x1, y1, x2, y2, class_name: className, birads, ignore },
      ...facts,
    });
    const rows = [
      ...Work.masses(image).map((mass) => row(mass)),
      ...image.ignored.map((region) => row(region, 1)),
    ];
    return rows.length ? rows : [facts];
  },
};
