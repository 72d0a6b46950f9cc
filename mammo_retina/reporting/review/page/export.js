// The dialog from which the reader downloads her work.
"use strict";

const Export = {
  WORK_FORMAT: "mammo-retina review 1",

  request() {
    if (!Work.everything(Work.reader).length)
      return Notices.say("Nothing to export yet. Decide on a box, or call an image normal.");
    if (!Work.reader) return Readers.ask(() => this.request());
    const started = IMAGES.filter((image) => Work.status(image) === "started").length;
    byId("unfinished").hidden = !started;
    byId("unfinished-text").textContent =
      `${Wording.count(started, "image has", "images have")} decisions, but neither Finish nor Normal.`;
    const doubted = DoubtedNormals.lines();
    byId("doubted").hidden = !doubted.length;
    byId("doubted-normals").replaceChildren(...doubted.map((line) => html("li", {}, line)));
    const tables = REPORT.tables.map((table) => this.corrected(table));
    byId("downloads").replaceChildren(...tables, this.finished(), this.allWork());
    byId("export").showModal();
  },

  corrected(table) {
    const sheet = new CorrectedTable(table);
    const images = Wording.count(sheet.changedImages.length, "image");
    return this.button(
      "corrected",
      `${table.name}, with your corrections`,
      `The whole table, changed in ${images}. Put it beside the original, as its paths are unchanged.`,
      `${table.name.replace(/\.\w+$/, "")}.${this.signature()}.csv`,
      () => String(sheet),
    );
  },

  finished() {
    const images = IMAGES.filter((image) => Work.isFinished(image));
    const boxes = images.flatMap((image) => Work.masses(image)).length;
    const button = this.button(
      "finished",
      "A table of the finished images",
      `${Wording.count(images.length, "image")} with ${Wording.count(boxes, "box", "boxes")}.` +
        (boxes ? "" : " Training needs at least one box."),
      `annotations.${this.signature()}.csv`,
      () => FinishedTable.text(images),
    );
    button.disabled = !images.length;
    return button;
  },

  allWork() {
    const work = Work.everything(Work.reader);
    const content = {
      format: this.WORK_FORMAT,
      reader: Work.reader,
      time: new Date().toISOString(),
      records: Object.fromEntries(work.map(([image, record]) => [image.key, record])),
    };
    return this.button(
      "work",
      "All your work",
      `Every decision on ${Readers.extent(work)}. Keep it, or load it elsewhere.`,
      `work.${this.signature()}.json`,
      () => JSON.stringify(content),
    );
  },

  /** The reader and the time, in UTC, as part of a file's name. */
  signature() {
    const time = new Date().toISOString().replace(/:|\.\d+/g, "");
    return `reviewed-by-${this.inFileName(Work.reader)}.${time}`;
  },

  inFileName: (name) => name.replace(/[^\p{L}\p{N}-]/gu, "_"),

  button(kind, title, text, fileName, content) {
    const onclick = () => {
      const url = URL.createObjectURL(new Blob([content()], { type: "application/octet-stream" }));
      html("a", { href: url, download: fileName }).click();
    };
    return html(
      "button",
      { "data-download": kind, onclick },
      html("strong", {}, title),
      html("span", { class: "quiet" }, text),
    );
  },
};
