/** What the server sends (see view.rs), and how to ask it. Times are milliseconds since the epoch. */

/**
 * @typedef {"starting" | "running" | "restarting" | "finished" | "stopped" | "cancelled" | "failed"} Phase
 * @typedef {{id: string, title: string, phase: Phase, startedAt: number}} Heading
 * @typedef {{at: number, read: number, written: number, watermarkLag: number | null, pendingRecords: number | null,
 *   emitLag: number | null, stateBytes: number, stateDiskBytes: number}} Sample
 * @typedef {{cpu: number, cores: number, memory: number, memoryLimit: number}} Process `cpu` is a share of its cores.
 * @typedef {{busy: number, backPressured: number}} Load Shares of the time, from 0 to 1.
 * @typedef {{subtask: number, records: number, rate: number, recordsOut: number, stateBytes: number,
 *   watermark: number | null, idle: boolean, pendingRecords: number | null}} Instance
 * @typedef {{name: string, detail: string, isSource: boolean, rate: number, counters: [string, number][],
 *   instances: Instance[]}} Operator
 * @typedef {Load & {name: string, parallelism: number, inputs: {from: number, route: string}[], sentRate: number,
 *   finished: boolean, workers: (Load & {subtask: number})[], operators: Operator[]}} Stage
 * @typedef {{id: number, savepoint: boolean, state: "running" | "completed" | "failed", at: number, millis: number,
 *   bytes: number, acknowledged: number, location: string | null, failure: string | null}} Checkpoint
 * @typedef {{source: string, subtask: number, position: string, records: number, watermark: number | null,
 *   holds: boolean, state: string}} Split
 * @typedef {{at: number, kind: "error" | "warning" | "note" | "dead letter", text: string, record: string | null,
 *   cutFrom: number | null}} JobEvent
 * @typedef {[key: string, value: string][]} Options
 */

/**
 * @typedef {object} Job
 * @property {Heading} heading
 * @property {boolean} batch
 * @property {boolean} bounded
 * @property {string[]} hosts
 * @property {Process[]} processes
 * @property {number} process
 * @property {number} workers
 * @property {number} now
 * @property {number} runtime
 * @property {number} restarts
 * @property {number | null} progress
 * @property {number} recordsRead
 * @property {number} recordsWritten
 * @property {number} lateRecords
 * @property {number} deadLetters
 * @property {boolean} hasEventTime
 * @property {number | null} watermark
 * @property {Sample} current
 * @property {Sample[]} samples
 * @property {string[]} stalls
 * @property {string | null} quiet
 * @property {string[]} waits
 * @property {number | null} bottleneck
 * @property {Stage[]} stages
 * @property {number | null} checkpointInterval
 * @property {string | null} savepointFolder
 * @property {Checkpoint[]} checkpoints
 * @property {Checkpoint | null} savepoint
 * @property {string | null} stoppedAt
 * @property {string | null} restoredFrom
 * @property {Split[]} splits
 * @property {number} waitingSplits
 * @property {number} finishedSplits
 * @property {JobEvent[]} events
 * @property {string | null} sql
 * @property {[name: string, options: Options][]} tables
 * @property {Options} settings
 */

const PATIENCE_MS = 10_000;

/** An answer that is an error. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {{line: number, column: number}} [position] In the statement that failed.
   */
  constructor(message, position) {
    super(message);
    this.position = position;
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Fails with the server's own words, if it has any.
 * @template T
 * @param {string} path Relative, so that a proxy may put the dashboard under a prefix.
 * @param {string} [method]
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export async function ask(path, method = "GET", body = undefined) {
  // Unlike the document's address, its location has no password, which fetch would refuse.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, {
    method,
    body: JSON.stringify(body),
    headers: body && { "Content-Type": "application/json" },
    keepalive: method === "DELETE",
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (response.ok) return response.json();
  const answer = await response.json().catch(() => ({}));
  const [line, column] = response.headers.get("flott-position")?.split(":").map(Number) ?? [];
  const message = answer.errors?.join(" ") ?? response.statusText;
  // The page shows the place in its own text.
  throw line && column ? new Refusal(message.replace(/^.*?: /, ""), { line, column }) : new Refusal(message);
}

/** @param {Heading} job */
export function isOver(job) {
  return !["starting", "running", "restarting"].includes(job.phase);
}

/** @param {number} millis */
export function sleep(millis) {
  return new Promise((resolve) => setTimeout(resolve, millis));
}
