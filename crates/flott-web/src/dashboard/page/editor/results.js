/** What a statement gives: the table that its changes leave, the job that it started, or just that it is done. */

import { html, table } from "../dom.js";
import { count, counted } from "../format.js";

/** @import { Change, Page } from "./gateway.js" */
/** @typedef {(string | null)[]} Row */

/** Past this the oldest rows are forgotten. */
const MOST_ROWS = 1000;
const NUMERIC = /INT(EGER)?$|^(DECIMAL|FLOAT|DOUBLE)$/;

/** Rows in the order in which they came. An update keeps its row's place. */
class LiveRows {
  /** @type {Map<number, Row>} */
  #rows = new Map();
  /** @type {Map<string, Set<number>>} The places of the rows that have each value. */
  #places = new Map();
  /** @type {number | undefined} The place that the first half of an update has left for the second. */
  #vacant = undefined;
  #next = 0;
  /** How many rows the whole table has. */
  size = 0;

  /** @param {Change} change */
  apply({ kind, fields }) {
    const vacant = this.#vacant;
    this.#vacant = undefined;
    if (vacant !== undefined && kind !== "UPDATE_AFTER") this.#rows.delete(vacant);
    if (kind === "INSERT" || kind === "UPDATE_AFTER") return this.#add(fields, kind === "UPDATE_AFTER" ? vacant : undefined);
    this.size -= 1;
    const place = this.#release(fields);
    if (kind === "UPDATE_BEFORE") this.#vacant = place;
    else if (place !== undefined) this.#rows.delete(place);
  }

  shown() {
    return [...this.#rows].filter(([place]) => place !== this.#vacant).map(([, row]) => row);
  }

  /**
   * @param {Row} row
   * @param {number} [place]
   */
  #add(row, place = this.#next++) {
    const key = JSON.stringify(row);
    this.size += 1;
    this.#rows.set(place, row);
    this.#places.set(key, (this.#places.get(key) ?? new Set()).add(place));
    for (const [oldest, forgotten] of this.#rows) {
      if (this.#rows.size <= MOST_ROWS) break;
      this.#release(forgotten, oldest);
      this.#rows.delete(oldest);
    }
  }

  /**
   * Gives up a place of a row with this value, if one is still kept.
   * @param {Row} row
   * @param {number} [wanted]
   */
  #release(row, wanted) {
    const key = JSON.stringify(row);
    const places = this.#places.get(key);
    const place = wanted ?? places?.values().next().value;
    if (place !== undefined) places?.delete(place);
    if (places?.size === 0) this.#places.delete(key);
    return place;
  }
}

export class Result {
  /** @type {Page | undefined} */
  #first = undefined;
  #rows = new LiveRows();

  /** @param {Page} page */
  take(page) {
    this.#first ??= page;
    page.results?.data.forEach((change) => this.#rows.apply(change));
  }

  /** Its elements, as far as it has come. */
  draw() {
    const [first, rows, { size }] = [this.#first, this.#rows.shown(), this.#rows];
    if (!first?.results || first.resultKind === "SUCCESS") return [];
    const { columns } = first.results;
    const job = !first.isQueryResult && columns.length === 1 && columns[0].name === "job id" && rows[0]?.[0];
    if (job) return [html("p", {}, "It runs as job ", html("a", { href: `#${job}` }, job), ".")];
    return [
      table(rows, columns.map(({ name, logicalType }, index) =>
        [name, NUMERIC.test(logicalType.type) ? "number" : "text", (row) => row[index] ?? html("i.soft", {}, "NULL")])),
      html("p.empty", {}, counted(size, "row") + (size > rows.length ? `, of which the newest ${count(rows.length)} are shown` : "")),
    ];
  }
}
