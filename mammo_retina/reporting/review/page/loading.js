// Reading an export back. Each reader below gives { reader, records }, with [image, record] pairs,
// or nothing if the file is not of its kind.
"use strict";

const Loading = {
  async open(file) {
    const text = await file.text();
    const loaded =
      this.fromWorkFile(text) ??
      REPORT.tables.map((table) => this.fromCorrected(table, text, file)).find(Boolean) ??
      this.fromFinished(text, file);
    if (!loaded?.records.length) {
      const cause = loaded ? "holds no work on this report’s images" : "is no export of this page";
      return Notices.ask("Nothing was loaded", `${file.name} ${cause}.`, { Close: null });
    }
    loaded.reader = Readers.asKnown(loaded.reader);
    const { reader, records } = loaded;
    if (reader === Work.reader) return this.take(loaded);
    Notices.ask(
      `This is the work of ${reader}`,
      `It covers ${Readers.extent(records)}. Whatever you do next is saved under ` +
        "that name too, until you change the reader.",
      { [`Continue as ${reader}`]: () => this.take(loaded), Cancel: null },
    );
  },

  take({ reader, records }) {
    Readers.become(reader);
    const taken = Readers.takeNewer(records);
    const kept = records.length - taken.length;
    State.update();
    Notices.say(
      `Loaded ${Readers.extent(taken)}.` +
        (kept ? ` For ${kept} more, the work in this browser is as new or newer, and stays.` : ""),
    );
  },

  fromWorkFile(text) {
    const isBox = (box) => box.length === 4 && box.every(Number.isFinite);
    try {
      const { format, reader, records } = JSON.parse(text);
      const found = Object.entries(records).map(([key, record]) => [Work.imageWith(key), record]);
      const isWhole = found.every(
        ([{ key }, { decisions }]) =>
          /^[\w-]+$/.test(key) &&
          decisions.every(({ on, box = on.box }) => isBox(on.box) && isBox(box)),
      );
      if (format !== Export.WORK_FORMAT || typeof reader !== "string" || !isWhole) return null;
      return { reader, records: found };
    } catch {
      return null;
    }
  },

  /** Release 0.1 exported the first twelve columns, so its images are known by their paths. */
  fromFinished(text, file) {
    const columns = text.split(/\r?\n/, 1)[0].split(",");
    if (!FinishedTable.COLUMNS.slice(0, 12).every((name) => columns.includes(name))) return null;
    const sheet = new Sheet({ text, delimiter: ",", columns, headerLine: 1 });
    const shown = IMAGES.filter((image) => image.key);
    const [byDigest, byPath] = ["digest", "path"].map((f) => Map.groupBy(shown, (i) => i[f]));
    const imageOf = (row) => {
      const [path, digest] = [sheet.get(row, "path"), sheet.get(row, "image_digest")];
      const images = (digest ? byDigest.get(digest) : byPath.get(path)) ?? [];
      return images.find((image) => image.path === path) ?? images[0];
    };
    const groups = [...Map.groupBy(sheet.body, imageOf)].filter(([image]) => image);
    const records = groups.map(([image, rows]) => {
      const masses = rows.flatMap((row) => this.massIn(sheet, row));
      const record = {
        decisions: masses.map((mass) => this.added(image, mass)),
        density: this.densityIn(sheet, rows[0]) ?? undefined,
        finished: masses.length ? "findings" : "normal",
        time: sheet.get(rows[0], "reviewed_at") || undefined,
      };
      return [image, record];
    });
    const reader = groups.length && sheet.get(groups[0][1][0], "reader");
    return { reader: reader || this.signatureOf(file).reader, records };
  },

  /** The differences from the source table, as the decisions that would make them. */
  fromCorrected(table, text, file) {
    const [source, sheet] = [new Sheet(table), new Sheet({ ...table, text })];
    const [ours, theirs] = [source, sheet].map(({ header }) => header?.cells.map(Sheet.read) ?? []);
    if (ours.some((heading, at) => heading !== theirs[at])) return null;
    sheet.columns.push(...theirs.slice(ours.length));

    const { reader, time } = this.signatureOf(file);
    const current = reader === Work.reader ? new CorrectedTable(table) : source;
    const byPath = (some) => Map.groupBy(some.body, (row) => some.get(row, "path"));
    const [rowsAt, currentAt] = [sheet, current].map(byPath);
    const cellsOf = (some, rows) =>
      JSON.stringify(rows.map((row) => sheet.columns.map((column) => some.get(row, column))));
    const images = IMAGES.filter((image) => image.key && REPORT.tables[image.table] === table);
    const pathsOf = (image) =>
      new Set(image.lines.map((n) => source.get(source.byLine.get(n), "path")));
    const rowsOf = (image, at) => [...pathsOf(image)].flatMap((path) => at.get(path) ?? []);
    if (!images.some((image) => rowsOf(image, rowsAt).length)) return null;

    const records = images.flatMap((image) => {
      const rows = rowsOf(image, rowsAt);
      const record = rows.length && this.differences(image, source, sheet, rows);
      if (!record || !(record.decisions.length || record.finished || "density" in record))
        return [];
      // A table has no rejected marks, so it must not replace the work that it was made from.
      const isKnown = cellsOf(sheet, rows) === cellsOf(current, rowsOf(image, currentAt));
      return [[image, { ...record, time: isKnown ? undefined : time }]];
    });
    return { reader, records };
  },

  differences(image, source, sheet, rows) {
    const given = image.lines.map((line) => source.byLine.get(line));
    const agree = (old, row, columns) =>
      columns.every((c) => source.get(old, c) === sheet.get(row, c));
    const edited = [...BOX_COLUMNS, "class_name", "birads", "density"];
    const unedited = source.columns.filter((column) => !edited.includes(column));
    // Each true box's row is the one with its box or else, if she moved it, with its other cells.
    const free = new Set(rows.filter((row) => this.massIn(sheet, row).length));
    const rowOf = new Map();
    for (const columns of [BOX_COLUMNS, unedited]) {
      for (const lesion of image.truth.filter((one) => !rowOf.has(one))) {
        const row = [...free].find((one) => agree(given[lesion.row], one, columns));
        if (free.delete(row)) rowOf.set(lesion, row);
      }
    }
    const decisions = image.truth.flatMap((lesion) => {
      const on = { kind: "truth", box: lesion.box, className: lesion.className };
      const row = rowOf.get(lesion);
      if (!row) return { on, verdict: "rejected" };
      const [mass] = this.massIn(sheet, row);
      const changes = Object.entries({
        box: BOX_COLUMNS,
        className: ["class_name"],
        birads: ["birads"],
      })
        .filter(([, columns]) => !agree(given[lesion.row], row, columns))
        .map(([fact]) => [fact, mass[fact]]);
      return changes.length ? { on, verdict: "accepted", ...Object.fromEntries(changes) } : [];
    });
    decisions.push(...[...free].map((row) => this.added(image, ...this.massIn(sheet, row))));
    const record = { decisions };
    if (!agree(given[0], rows[0], ["density"])) record.density = this.densityIn(sheet, rows[0]);
    if (!image.isScored && sheet.get(rows[0], "label_only") === "0")
      record.finished = free.size ? "findings" : "normal";
    return record;
  },

  /** A list of the row's mass, which is empty for an ignored region or a row without a box. */
  massIn(sheet, row) {
    const box = BOX_COLUMNS.map((column) => parseFloat(sheet.get(row, column).replace(",", ".")));
    if (!box.every(Number.isFinite) || /^(1|t|y|x)/i.test(sheet.get(row, "ignore"))) return [];
    const birads = parseInt(sheet.get(row, "birads"));
    const className = sheet.get(row, "class_name").toLowerCase();
    return [{ box, className, birads: Number.isNaN(birads) ? null : birads }];
  },

  densityIn(sheet, row) {
    const cell = sheet.get(row, "density").toUpperCase();
    return Wording.DENSITIES.indexOf(cell) + 1 || parseInt(cell) || null;
  },

  added(image, { box, className, birads }) {
    const isMark = image.marks.some((mark) => iou(mark.box, box) >= Items.SAME_BOX);
    return { on: { kind: isMark ? "mark" : "drawn", box, className }, verdict: "accepted", birads };
  },

  /** A file that has been renamed stands for its reader. */
  signatureOf({ name, lastModified }) {
    const [, spelled, day, hours, minutes, seconds] =
      name.match(/reviewed-by-(.*)\.([\d-]{10})T(\d\d)(\d\d)(\d\d)Z/) ?? [];
    if (!spelled) return { reader: name, time: new Date(lastModified).toISOString() };
    const known = [Work.reader, ...Readers.known()].find((n) => Export.inFileName(n) === spelled);
    const reader = known ?? spelled.replaceAll("_", " ");
    return { reader, time: `${day}T${hours}:${minutes}:${seconds}.000Z` };
  },
};
