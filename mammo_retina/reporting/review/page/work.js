// The reader's decisions, and the rules that keep them fit to train on.
//
// An image's record is { decisions, density, finished, time }, and is filed under its reader and
// the digest of its pixels. `finished` is "normal" or "findings" once she has said that the
// accepted boxes are all there is. Records are replaced, and never changed in place.
"use strict";

const Work = {
  NOTHING: { decisions: [] },
  // Her name; empty until she has given one, and null until we know whose work to open.
  reader: null,
  // Each step is a list of [image, the record that it had].
  history: [],
  joined: new Map(),

  key: (reader, imageKey) => `work/${encodeURIComponent(reader)}/${imageKey}`,

  record(image, reader = this.reader) {
    return (reader !== null && Saved.get(this.key(reader, image.key))) || this.NOTHING;
  },

  /** All of a reader's [image, record] pairs. An image of another report is only a { key }. */
  everything(reader) {
    const prefix = this.key(reader, "");
    return [...Saved.values]
      .filter(([key]) => key.startsWith(prefix))
      .map(([key, record]) => [this.imageWith(key.slice(prefix.length)), record]);
  },

  imageWith(key) {
    this.imagesByKey ??= new Map(IMAGES.map((image) => [image.key, image]));
    return this.imagesByKey.get(key) ?? { key };
  },

  items(image) {
    const record = this.record(image);
    if (this.joined.get(image)?.record !== record)
      this.joined.set(image, { record, items: Items.join(image, record.decisions) });
    return this.joined.get(image).items;
  },

  /** One item for each mass that is exported. */
  masses(image) {
    return this.items(image).filter((item) => item.stands);
  },

  /** "open", "started", "normal" or "findings". A true box that is new reopens a finished image. */
  status(image) {
    const { finished, decisions } = this.record(image);
    if (!finished) return decisions.length ? "started" : "open";
    const isNew = (item) => item.kind === "truth" && item.verdict === "undecided";
    return image.truth.length && this.items(image).some(isNew) ? "started" : finished;
  },

  isFinished(image) {
    return ["normal", "findings"].includes(this.status(image));
  },

  /** The reader's density or else the table's, never the model's estimate. */
  density(image) {
    // A view that came later, or that has no picture to file work under, takes the exam's.
    const said = [image, ...(image.key && image.density ? [] : image.exam.images)]
      .map((view) => this.record(view).density)
      .find((density) => density !== undefined);
    return said === undefined ? (image.density ?? null) : said;
  },

  /** `changes` may hold another box, BI-RADS or class. */
  accept(image, item, changes = {}) {
    const { box, ...ofTheMass } = changes;
    const accept = (record, { on, decision, verdict }, more) =>
      this.replace(record, decision, {
        on,
        ...(verdict === "accepted" && decision),
        ...more,
        verdict: "accepted",
      });
    this.edit([image], (record) => {
      accept(record, item, changes);
      if (item.truth?.verdict === "accepted" && Object.keys(ofTheMass).length)
        accept(record, item.truth, ofTheMass);
    });
  },

  reject(image, item) {
    this.edit([image], (record) => this.rejectIn(record, item));
  },

  undecide(image, item) {
    this.edit([image], (record) => this.replace(record, item.decision, null));
  },

  /** Returns the new item. */
  draw(image, box) {
    this.accept(image, { on: { kind: "drawn", box, className: REPORT.classes[0] } });
    return this.items(image).findLast((item) => item.kind === "drawn");
  },

  setDensity(exam, density) {
    const isTheTables = exam.images.every((image) => (image.density ?? null) === density);
    const images = exam.images.filter((image) => image.key);
    this.edit(images, (record) => (record.density = isTheTables ? undefined : density));
  },

  /** `rejectedIn(image)` gives the items that finishing it rejects. */
  finish(images, finished, rejectedIn) {
    this.edit(images, (record, image) => {
      for (const item of rejectedIn(image)) this.rejectIn(record, item);
      record.finished = finished;
    });
  },

  reopen(image) {
    this.edit([image], (record) => delete record.finished);
  },

  eraseAll() {
    for (const image of IMAGES) this.put(image, this.NOTHING);
    this.history = [];
  },

  rejectIn(record, { kind, on, decision }) {
    const isHers = kind === "drawn" || kind === "kept";
    this.replace(record, decision, isHers ? null : { on, verdict: "rejected" });
  },

  replace({ decisions }, old, decision) {
    const at = old ? decisions.indexOf(old) : decisions.length;
    decisions.splice(at, 1, ...(decision ? [decision] : []));
  },

  /** One step for Undo, however many images it changes. */
  edit(images, change) {
    const records = images.flatMap((image) => {
      const before = this.record(image);
      const after = { ...before, decisions: [...before.decisions] };
      change(after, image);
      if (after.finished && !this.stillHolds(image, after)) delete after.finished;
      if (JSON.stringify(after) === JSON.stringify(before)) return [];
      return [[image, { ...after, time: new Date().toISOString() }]];
    });
    this.commit(records);
  },

  /** Take [image, record] pairs as one step. */
  commit(records) {
    if (records.length) this.history.push(records.map(([image]) => [image, this.record(image)]));
    for (const [image, record] of records) this.put(image, record);
  },

  /** An edit must not turn a finished image into something that the reader never said. */
  stillHolds(image, record) {
    const undecided = (items) => items.filter((i) => i.verdict === "undecided").map((i) => i.id);
    const known = new Set(undecided(this.items(image)));
    const items = Items.join(image, record.decisions);
    const isNormal = !items.some((item) => item.verdict === "accepted");
    return (
      isNormal === (record.finished === "normal") && undecided(items).every((id) => known.has(id))
    );
  },

  /** Returns the images that changed. */
  undo() {
    const step = this.history.pop() ?? [];
    for (const [image, record] of step) this.put(image, record);
    return step.map(([image]) => image);
  },

  put(image, record, reader = this.reader) {
    const says = record.finished || record.density !== undefined || record.decisions.length;
    if (says || this.record(image, reader) !== this.NOTHING)
      Saved.set(this.key(reader, image.key), says ? record : null);
  },

  /** Undo must not take back what another tab has done. */
  forgetHistoryOf(key) {
    const isUntouched = ([image]) => this.key(this.reader, image.key) !== key;
    this.history = this.history.filter((step) => step.every(isUntouched));
  },
};
