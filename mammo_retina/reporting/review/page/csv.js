// CSV text as rows whose cells keep their exact spelling, so that what is not edited comes back
// byte for byte.
"use strict";

class Sheet {
  /** `columns` names the cell positions. `headerLine` counts from 1, and is null without a header. */
  constructor({ text, delimiter, columns, headerLine }) {
    Object.assign(this, { delimiter, columns: [...columns] });
    this.byteOrderMark = text.startsWith("\ufeff") ? "\ufeff" : "";
    this.rows = Sheet.split(text.slice(this.byteOrderMark.length), delimiter);
    this.byLine = new Map(this.rows.map((row) => [row.line, row]));
    this.header = this.byLine.get(headerLine);
    this.lineEnd = this.rows[0]?.end || "\n";
    this.lastLineEnd = this.rows.at(-1)?.end ?? "";
  }

  /** Rows of { line, cells, end }. A quoted cell may span lines. */
  static split(text, delimiter) {
    const stop = `\\u{${delimiter.codePointAt(0).toString(16)}}`;
    const cell = new RegExp(
      `((?: *"(?:[^"]|"")*")?[^${stop}\\r\\n]*)(${stop}|\\r\\n?|\\n|$)`,
      "uy",
    );
    const rows = [];
    for (let line = 1; cell.lastIndex < text.length;) {
      const row = { line, cells: [], end: delimiter };
      while (row.end === delimiter) {
        const [, spelling, end] = cell.exec(text);
        row.cells.push(spelling);
        row.end = end;
      }
      line += row.cells.join().split(/\r\n?|\n/).length;
      rows.push(row);
    }
    return rows;
  }

  /** The rows that hold data. Tables that were joined end to end repeat their header. */
  get body() {
    return this.rows.filter(
      (row) => row.line > (this.header?.line ?? 0) && this.get(row, "path") && !this.isHeader(row),
    );
  }

  isHeader(row) {
    return row.cells.join() === this.header?.cells.join();
  }

  get(row, column) {
    return Sheet.read(row.cells[this.columns.indexOf(column)] ?? "");
  }

  /** A column that the table lacks is added, unless there is nothing to put in it. */
  set(row, column, value) {
    if (this.get(row, column) === String(value ?? "")) return;
    this.addColumn(column);
    const at = this.columns.indexOf(column);
    while (row.cells.length < at) row.cells.push("");
    row.cells[at] = Sheet.spell(value, this.delimiter);
  }

  addColumn(column) {
    if (this.columns.includes(column)) return;
    if (!this.header) {
      // Without one, a column after keras-retinanet's and our own two would not be read.
      this.header = { line: 0, cells: [...this.columns], end: this.lineEnd };
      this.rows.unshift(this.header);
    }
    const [headers, at] = [this.rows.filter((row) => this.isHeader(row)), this.columns.length];
    for (const row of [...headers, ...this.body]) {
      while (row.cells.length <= at) row.cells.push("");
    }
    for (const header of headers) header.cells[at] = column;
    this.columns.push(column);
  }

  insertAfter(row, cells) {
    const added = { line: row.line, cells, end: this.lineEnd };
    this.rows.splice(this.rows.indexOf(row) + 1, 0, added);
    return added;
  }

  remove(row) {
    this.rows.splice(this.rows.indexOf(row), 1);
  }

  toString() {
    const end = (row) => (row === this.rows.at(-1) ? this.lastLineEnd : row.end || this.lineEnd);
    const lines = this.rows.map((row) => row.cells.join(this.delimiter) + end(row));
    return this.byteOrderMark + lines.join("");
  }

  /** As `guarded` in datasets/records.py: a spreadsheet runs nothing, and reading undoes it. */
  static spell(value, delimiter) {
    let text = String(value ?? "").replace(/[;\t\r\n](?=['" ]*[=+\-@])/g, "$&'");
    if (/^'*[=+\-@\s]/.test(text) && !/^-\d+([.,]\d+)?$/.test(text)) text = `'${text}`;
    if (/\s'*$/.test(text)) text = `${text}'`;
    const needsQuotes = /[";\t\r\n]/.test(text) || text.includes(delimiter);
    return needsQuotes ? `"${text.replaceAll('"', '""')}"` : text;
  }

  static read(spelling) {
    const unquoted = spelling.trim().replace(/^"(.*)"$/s, (_, text) => text.replaceAll('""', '"'));
    return unquoted
      .trim()
      .replace(/(\s'*)'$/, "$1")
      .replace(/^'(?='*[=+\-@\s])/, "")
      .replace(/([;\t\r\n])'(?=['" ]*[=+\-@])/g, "$1");
  }
}
