/** The SQL editor, which is there only if the server is a gateway. */

import { messageOf, Refusal } from "../api.js";
import { find, html, isOffered, offer, pill, update } from "../dom.js";
import { duration } from "../format.js";
import { Completion } from "./completion.js";
import { hasGateway, Session, split } from "./gateway.js";
import { Result } from "./results.js";
import { offsetOf, placeOf, SqlText } from "./text.js";

/** @import { Statement } from "./gateway.js" */

const REDRAW_MS = 250;

export async function offerEditor() {
  if (!(await hasGateway())) return;
  new Editor();
  find("views", HTMLElement).hidden = false;
  showView();
  addEventListener("hashchange", showView);
  // So that the jobs are drawn again, in the room that they have now.
  addEventListener("hashchange", () => dispatchEvent(new Event("resize")));
}

function showView() {
  const isEditing = location.hash === "#sql";
  document.body.classList.toggle("editing", isEditing);
  find("to-jobs", HTMLElement).setAttribute("aria-current", String(!isEditing));
  find("to-sql", HTMLElement).setAttribute("aria-current", String(isEditing));
  if (isEditing) find("sql", HTMLElement).focus();
}

class Editor {
  #area = find("sql", HTMLTextAreaElement);
  #runButton = find("run", HTMLButtonElement);
  #cancelButton = find("cancel", HTMLButtonElement);
  #results = find("results", HTMLElement);
  #session = new Session();
  #cancelling = new AbortController();
  #text;

  constructor() {
    const area = this.#area;
    area.value = sessionStorage.getItem("sql") ?? "";
    this.#text = new SqlText(area, find("sql-copy", HTMLElement));
    new Completion(this.#text, find("words", HTMLElement), this.#session);
    area.addEventListener("input", () => sessionStorage.setItem("sql", area.value));
    area.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      this.#run();
    });
    this.#runButton.addEventListener("click", () => this.#run());
    this.#cancelButton.addEventListener("click", () => this.#cancelling.abort());
  }

  /** Runs the statements of the selection, or of the whole text, until one fails or is cancelled. */
  async #run() {
    if (!isOffered(this.#runButton)) return;
    const { value: whole, selectionStart, selectionEnd } = this.#area;
    const [from, to] = selectionStart < selectionEnd ? [selectionStart, selectionEnd] : [0, whole.length];
    const [script, { signal }] = [whole.slice(from, to), (this.#cancelling = new AbortController())];
    this.#setRunning(true);
    this.#text.markFault(null);
    this.#results.replaceChildren();
    let current = { text: script, start: from };
    try {
      if (await this.#session.open()) {
        this.#results.append(html("p.alert.warn", {}, html("b", {}, "This is a new session"), "The last one has ended, with its settings and temporary tables."));
      }
      for (const statement of await split(script)) {
        if (signal.aborted) break;
        current = { text: statement.text, start: from + offsetOf(script, statement) };
        await this.#execute(statement, placeOf(whole, current.start).line, signal);
      }
    } catch (error) {
      const offset = error instanceof Refusal && error.position ? offsetOf(current.text, error.position) : null;
      this.#showError(messageOf(error), whole, offset === null ? null : current.start + offset);
    }
    this.#setRunning(false);
  }

  /**
   * @param {Statement} statement
   * @param {number} line
   * @param {AbortSignal} cancelled
   */
  async #execute({ text }, line, cancelled) {
    const [section, result, started] = [html("section.result", {}), new Result(), performance.now()];
    /** @type {(state: string, tone: "good" | "warn" | "bad" | "") => void} */
    const draw = (state, tone) => {
      const note = html("span.soft", {}, `line ${line}, ${duration(performance.now() - started)}`);
      update(section, html("h2", {}, pill(state, tone), html("code", {}, text.replace(/\s+/g, " ")), note), ...result.draw());
    };
    const redrawing = setInterval(() => draw("running", ""), REDRAW_MS);
    draw("running", "");
    // The newest is next to the editor.
    this.#results.prepend(section);
    try {
      for await (const page of this.#session.execute(text, cancelled)) result.take(page);
      if (cancelled.aborted) draw("cancelled", "warn");
      else draw("done", "good");
    } catch (error) {
      draw("failed", "bad");
      throw error;
    } finally {
      clearInterval(redrawing);
    }
  }

  /**
   * @param {string} message
   * @param {string} text As it was run.
   * @param {number | null} offset
   */
  #showError(message, text, offset) {
    const place = offset === null ? null : placeOf(text, offset);
    const title = place ? `Line ${place.line}, column ${place.column}` : "Error";
    this.#results.prepend(html("p.alert.bad", { role: "alert" }, html("b", {}, title), message));
    if (offset === null || text !== this.#area.value) return;
    this.#text.markFault(offset);
    this.#text.goTo(offset);
  }

  /** @param {boolean} isRunning */
  #setRunning(isRunning) {
    offer(this.#runButton, !isRunning);
    offer(this.#cancelButton, isRunning);
  }
}
