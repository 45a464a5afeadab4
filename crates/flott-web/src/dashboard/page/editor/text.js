/**
 * A text area for SQL. Its own letters are invisible, and a copy that lies under it shows the same text with colours,
 * line numbers and the place of an error.
 */

import { html, update } from "../dom.js";

/** @import { Place } from "./gateway.js" */

const TOKEN = /(?<comment>--.*|\/\*[^]*?(?:\*\/|$))|(?<string>'[^']*'?)|`[^`]*`?|(?<number>\d[\d.]*)|[\p{L}_$][\p{L}\d_$]*|\s+|[^]/gu;
const KEYWORDS = new Set(`ALL ALTER AND AS BEGIN BETWEEN BY CASE CAST CATALOG CREATE CROSS DATABASE DELETE DESC DESCRIBE DISTINCT
  DROP ELSE END EXECUTE EXISTS EXPLAIN FALSE FOR FROM FULL FUNCTION GROUP HAVING IF IN INNER INSERT INTERVAL INTO IS JOIN KEY LEFT
  LIKE LIMIT NOT NULL ON OR ORDER OUTER OVER PARTITION PRIMARY RIGHT SELECT SET SHOW STATEMENT TABLE TEMPORARY THEN TRUE UNION
  UPDATE USE VALUES VIEW WATERMARK WHEN WHERE WITH`.split(/\s+/));

/** @param {string} text */
function tokens(text) {
  return [...text.matchAll(TOKEN)].map(({ 0: part, index, groups = {} }) => ({
    part,
    start: index,
    end: index + part.length,
    kind: Object.keys(groups).find((name) => groups[name] !== undefined) ?? (KEYWORDS.has(part.toUpperCase()) ? "keyword" : ""),
  }));
}

/**
 * How many UTF-16 units of the text come before a place.
 * @param {string} text
 * @param {Place} place
 */
export function offsetOf(text, { line, column }) {
  const lines = text.split("\n");
  const above = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
  return Math.min(text.length, above + [...(lines[line - 1] ?? "")].slice(0, column - 1).join("").length);
}

/**
 * @param {string} text
 * @param {number} offset
 * @returns {Place}
 */
export function placeOf(text, offset) {
  const lines = text.slice(0, offset).split("\n");
  return { line: lines.length, column: [...(lines.at(-1) ?? "")].length + 1 };
}

export class SqlText {
  /** @type {number | null} */
  #fault = null;

  /**
   * @param {HTMLTextAreaElement} area
   * @param {HTMLElement} copy
   */
  constructor(area, copy) {
    this.area = area;
    this.copy = copy;
    area.addEventListener("input", () => this.markFault(null));
    this.#draw();
  }

  /** @param {number | null} offset */
  markFault(offset) {
    this.#fault = offset;
    this.area.setAttribute("aria-invalid", String(offset !== null));
    this.#draw();
  }

  /** @param {number} offset */
  goTo(offset) {
    this.area.focus({ preventScroll: true });
    this.area.setSelectionRange(offset, offset);
    this.copy.querySelector("mark")?.scrollIntoView({ block: "center" });
  }

  /** The statement around the caret and the word that is being typed, unless that is in a string or a comment. */
  atCaret() {
    const { value, selectionStart: caret } = this.area;
    const all = tokens(value);
    const last = all.find(({ start, end }) => start < caret && caret <= end);
    if (last?.kind === "string" || last?.kind === "comment") return null;
    const from = all.findLast(({ part, end }) => part === ";" && end <= caret)?.end ?? 0;
    const to = all.find(({ part, start }) => part === ";" && start >= caret)?.start ?? value.length;
    const word = last && /^[\p{L}_$]/u.test(last.part) ? value.slice(last.start, caret) : "";
    return { statement: value.slice(from, to), position: caret - from, word, start: caret - word.length };
  }

  /**
   * Where the character at an offset is on the screen.
   * @param {number} offset
   */
  boxAt(offset) {
    const { line } = placeOf(this.area.value, offset);
    const row = this.copy.children[line - 1] ?? this.copy;
    const [walker, range] = [document.createTreeWalker(row, NodeFilter.SHOW_TEXT), new Range()];
    for (let left = offset - offsetOf(this.area.value, { line, column: 1 }); walker.nextNode();) {
      const { length } = walker.currentNode.nodeValue ?? "";
      if (left <= length && length > 0) {
        range.setStart(walker.currentNode, left);
        range.collapse(true);
        return range.getBoundingClientRect();
      }
      left -= length;
    }
    return row.getBoundingClientRect();
  }

  #draw() {
    const [all, fault] = [tokens(this.area.value), this.#fault];
    // An error at the end of the text is marked on its last word.
    const words = all.filter(({ part }) => part.trim());
    const faulty = fault !== null && (words.find(({ end }) => end > fault) ?? words.at(-1));
    /** @type {(Element | string)[][]} */
    const lines = [[]];
    for (const token of all) {
      const tag = token === faulty ? "mark" : token.kind && `span.${token.kind}`;
      token.part.split("\n").forEach((piece, index) => {
        if (index > 0) lines.push([]);
        if (piece) lines.at(-1)?.push(tag ? html(tag, {}, piece) : piece);
      });
    }
    update(this.copy, ...lines.map((pieces) => html("div", {}, ...pieces)));
  }
}
