/** The list of words that can stand at the caret. It opens as a word is typed, or on Ctrl+Space. */

import { html, update } from "../dom.js";

/** @import { Session } from "./gateway.js" */
/** @import { SqlText } from "./text.js" */

const TYPING_PAUSE_MS = 120;
const MOST_SHOWN = 100;

export class Completion {
  /** @type {string[]} */
  #words = [];
  /** Enter takes a word only once one is chosen, so that it still ends a line. */
  #chosen = -1;
  /** Where the word that is being typed starts. */
  #start = 0;
  /** Rises whenever an answer that is on its way no longer fits. */
  #turn = 0;

  /**
   * @param {SqlText} text
   * @param {HTMLElement} list
   * @param {Session} session
   */
  constructor(text, list, session) {
    this.text = text;
    this.list = list;
    this.session = session;
    const { area } = text;
    area.addEventListener("keydown", (event) => this.#takeKey(event) && event.preventDefault());
    area.addEventListener("input", () => {
      this.close();
      const turn = this.#turn;
      setTimeout(() => turn === this.#turn && this.#open(false), TYPING_PAUSE_MS);
    });
    for (const type of ["blur", "pointerdown"]) area.addEventListener(type, () => this.close());
    list.addEventListener("mousedown", (event) => {
      event.preventDefault();
      if (event.target instanceof HTMLLIElement) this.#accept(event.target.textContent ?? "");
    });
  }

  close() {
    this.#turn += 1;
    this.#show([], -1);
  }

  /**
   * Says whether the key was the list's.
   * @param {KeyboardEvent} event
   */
  #takeKey({ key, ctrlKey, metaKey, shiftKey, isComposing }) {
    const [words, chosen] = [this.#words, this.#chosen];
    const isPlain = words.length > 0 && !ctrlKey && !metaKey && !shiftKey && !isComposing;
    if (key === " " && ctrlKey) this.#open(true);
    else if (isPlain && key === "ArrowDown") this.#show(words, (chosen + 1) % words.length);
    else if (isPlain && key === "ArrowUp") this.#show(words, (Math.max(chosen, 0) + words.length - 1) % words.length);
    else if (isPlain && (key === "Tab" || (key === "Enter" && chosen >= 0))) this.#accept(words[Math.max(chosen, 0)]);
    else {
      if (!["Control", "Shift"].includes(key)) this.close();
      return false;
    }
    return true;
  }

  /** @param {boolean} isAskedFor */
  async #open(isAskedFor) {
    const [turn, at] = [++this.#turn, this.text.atCaret()];
    if (!at || !(isAskedFor || at.word || at.statement[at.position - 1] === ".")) return;
    const candidates = await this.session.complete(at.statement, at.position).catch(() => []);
    if (turn !== this.#turn) return;
    const typed = at.word.toLowerCase();
    const fits = (/** @type {string} */ word) =>
      word.replace(/^`/, "").toLowerCase().startsWith(typed) && (isAskedFor || word.toLowerCase() !== typed);
    this.#start = at.start;
    this.#show(candidates.filter(fits).slice(0, MOST_SHOWN), isAskedFor ? 0 : -1);
  }

  /** @param {string} word */
  #accept(word) {
    const { area } = this.text;
    area.setSelectionRange(this.#start, area.selectionEnd);
    // Unlike setRangeText, this can be undone.
    document.execCommand("insertText", false, word);
    this.close();
  }

  /**
   * @param {string[]} words
   * @param {number} chosen
   */
  #show(words, chosen) {
    [this.#words, this.#chosen] = [words, chosen];
    const { list, text } = this;
    update(list, ...words.map((word, index) => html("li", { id: `word-${index}`, role: "option", "aria-selected": index === chosen }, word)));
    list.hidden = words.length === 0;
    text.area.setAttribute("aria-activedescendant", list.children[chosen]?.id ?? "");
    if (list.hidden) return;
    const box = text.boxAt(this.#start);
    list.style.left = `${Math.min(box.left, document.documentElement.clientWidth - list.offsetWidth) + scrollX}px`;
    list.style.top = `${box.bottom + scrollY + 2}px`;
    list.children[chosen]?.scrollIntoView({ block: "nearest" });
  }
}
