/** A session of the SQL gateway, through Flink's REST API. */

import { ask, Refusal, sleep } from "../api.js";

/**
 * @typedef {{line: number, column: number}} Place Both from 1. A column counts code points.
 * @typedef {Place & {text: string}} Statement
 * @typedef {{kind: "INSERT" | "UPDATE_BEFORE" | "UPDATE_AFTER" | "DELETE", fields: (string | null)[]}} Change
 * @typedef {{resultType: "NOT_READY" | "PAYLOAD" | "EOS", resultKind?: string, isQueryResult?: boolean, jobID?: string,
 *   results?: {columns: {name: string, logicalType: {type: string}}[], data: Change[]}, nextResultUri?: string}} Page
 */

const HEARTBEAT_MS = 30_000;
/** How long to wait before asking again for rows, at first and at most. */
const [SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS] = [10, 200];

export const hasGateway = () => ask("api_versions").then(() => true, () => false);

/** @param {string} script */
export async function split(script) {
  /** @type {{statements: Statement[]}} */
  const { statements } = await ask("v4/split-script", "POST", { script });
  return statements;
}

/** It lasts as long as its tab, so that a reload keeps its tables. */
export class Session {
  #path = sessionStorage.getItem("session");
  /** @type {Promise<boolean> | null} */
  #opening = null;
  /** @type {string | null} The operation that is running. */
  #operation = null;

  constructor() {
    setInterval(() => this.#path && ask(`${this.#path}/heartbeat`, "POST").catch(() => {}), HEARTBEAT_MS);
    addEventListener("pagehide", () => this.#operation && ask(`${this.#operation}/close`, "DELETE").catch(() => {}));
  }

  /** Opens it unless it is open, and says whether an earlier one has been lost. */
  open() {
    return (this.#opening ??= this.#renew().finally(() => (this.#opening = null)));
  }

  async #renew() {
    const had = this.#path;
    try {
      if (had) return await ask(`${had}/heartbeat`, "POST").then(() => false);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
    }
    /** @type {{sessionHandle: string}} */
    const { sessionHandle } = await ask("v4/sessions", "POST", {});
    sessionStorage.setItem("session", (this.#path = `v4/sessions/${sessionHandle}`));
    return had !== null;
  }

  /**
   * @param {string} statement
   * @param {number} position
   */
  async complete(statement, position) {
    if (!this.#path) await this.open();
    /** @type {{candidates: string[]}} */
    const { candidates } = await ask(`${this.#path}/complete-statement`, "POST", { statement, position });
    return candidates;
  }

  /**
   * The pages of one statement's result, until its end or until `cancelled` fires.
   * @param {string} statement
   * @param {AbortSignal} cancelled
   */
  async *execute(statement, cancelled) {
    /** @type {{operationHandle: string}} */
    const { operationHandle } = await ask(`${this.#path}/statements`, "POST", { statement });
    const operation = (this.#operation = `${this.#path}/operations/${operationHandle}`);
    try {
      /** @type {string | undefined} */
      let next = `${operation}/result/0?rowFormat=PLAIN_TEXT`;
      for (let pause = SHORTEST_PAUSE_MS; next && !cancelled.aborted;) {
        /** @type {Page} */
        const page = await ask(next);
        if (page.resultType !== "NOT_READY") yield page;
        next = page.nextResultUri?.replace(/^\//, "");
        if (page.results?.data.length) pause = SHORTEST_PAUSE_MS;
        else if (next) await sleep((pause = Math.min(2 * pause, LONGEST_PAUSE_MS)));
      }
      // It may have ended meanwhile.
      if (next) await ask(`${operation}/cancel`, "POST").catch(() => {});
    } finally {
      this.#operation = null;
      await ask(`${operation}/close`, "DELETE").catch(() => {});
    }
  }
}
