/** The buttons that take a savepoint and stop the job, and the banner that says what came of them. */

import { ask, isOver, messageOf, sleep } from "./api.js";
import { find, html, isOffered, offer, update } from "./dom.js";
import { clock, runOf, shellWord } from "./format.js";

/** @import { Job } from "./api.js" */
/** @typedef {{operation: {location?: string, "failure-cause"?: {"stack-trace": string}} | null}} SavepointStatus */
/** @typedef {{tone: string, title: string, text: (Node | string)[]}} Banner */

const savepointButton = find("savepoint", HTMLButtonElement);
const stopButton = find("stop", HTMLButtonElement);
const outcome = find("outcome", HTMLElement);

/** @type {{job: Job | undefined, isConnected: boolean, hasCompany: boolean}} */
let shown = { job: undefined, isConnected: false, hasCompany: false };
/** @type {Set<string>} The jobs whose savepoints are under way. */
const saving = new Set();
/** @type {Map<string, Banner>} By job, why the last action failed. */
const failures = new Map();

/**
 * @param {Job | undefined} job The one that the buttons act on.
 * @param {boolean} isConnected
 * @param {boolean} hasCompany Whether other jobs run.
 */
export function offerActions(job, isConnected, hasCompany) {
  shown = { job, isConnected, hasCompany };
  draw();
}

function draw() {
  const { job, isConnected } = shown;
  const isRunning = job !== undefined && isConnected && !isOver(job.heading);
  offer(stopButton, isRunning);
  offer(savepointButton, isRunning && !job.batch && job.process === 0 && !saving.has(job.heading.id));
  const banner = job && bannerOf(job);
  outcome.hidden = !banner;
  outcome.className = `alert ${banner?.tone ?? ""}`;
  update(outcome, ...(banner ? [html("b", {}, banner.title), ...banner.text] : []));
}

/**
 * It comes from the job's own figures, so it never names a path that a later one has replaced.
 * @param {Job} job
 * @returns {Banner | undefined}
 */
function bannerOf({ heading, stoppedAt, savepoint }) {
  const from = (/** @type {string} */ path) => ["To start from it, run the job with ", html("code", {}, `-s ${shellWord(path)}`)];
  if (stoppedAt !== null) return { tone: "good", title: "Stopped at a checkpoint", text: from(stoppedAt) };
  if (heading.phase === "stopped") return { tone: "", title: "Stopped", text: ["It left no checkpoint."] };
  if (isOver(heading)) return undefined;
  if (saving.has(heading.id)) return { tone: "", title: "Taking a savepoint…", text: [] };
  if (failures.has(heading.id) || !savepoint?.location) return failures.get(heading.id);
  return { tone: "good", title: `Savepoint taken at ${clock(savepoint.at)}`, text: from(savepoint.location) };
}

savepointButton.addEventListener("click", () => isOffered(savepointButton) && act("No savepoint was taken", takeSavepoint));
stopButton.addEventListener("click", () => isOffered(stopButton) && act("The job was not stopped", stop));

/**
 * @param {string} failure
 * @param {(job: Job) => Promise<void>} action
 */
async function act(failure, action) {
  const { job } = shown;
  if (!job) return;
  // The page stays with this job, whatever becomes of it.
  history.replaceState(null, "", `${location.pathname}#${job.heading.id}`);
  failures.delete(job.heading.id);
  try {
    await action(job);
  } catch (error) {
    failures.set(job.heading.id, { tone: "bad", title: failure, text: [messageOf(error)] });
  }
  draw();
  outcome.scrollIntoView({ block: "center" });
}

/** @param {Job} job */
async function takeSavepoint(job) {
  const { id } = job.heading;
  if (job.savepointFolder === null && !(await choose("savepoint-dialog", job))) return;
  const folder = job.savepointFolder === null ? find("folder", HTMLInputElement).value.trim() : undefined;
  saving.add(id);
  draw();
  try {
    /** @type {{"request-id": string}} */
    const trigger = await ask(`jobs/${id}/savepoints`, "POST", { "target-directory": folder });
    /** @type {SavepointStatus} */
    let status = { operation: null };
    while (!status.operation) {
      await sleep(250);
      status = await ask(`jobs/${id}/savepoints/${trigger["request-id"]}`);
    }
    if (status.operation.location === undefined) throw new Error(status.operation["failure-cause"]?.["stack-trace"]);
    /** @type {Job} */
    const saved = await ask(`flott/jobs/${id}`);
    if (shown.job?.heading.id === id) shown.job = saved;
  } finally {
    saving.delete(id);
  }
}

/** @param {Job} job */
async function stop(job) {
  const element = (/** @type {string} */ id) => find(id, HTMLElement);
  element("stop-meaning").textContent = job.savepointFolder === null
    ? "As Ctrl-C does. The job has no checkpoint to resume from."
    : "Takes a last checkpoint, from which the job can resume.";
  // With nowhere to keep its place, a job that ends is cancelled rather than left half done.
  element("stop-choice").hidden = job.batch || (job.bounded && job.savepointFolder === null);
  element("drain-choice").hidden = job.batch;
  element("stop-batch").hidden = !job.batch;
  element("stop-others").hidden = !shown.hasCompany;
  const choice = await choose("stop-dialog", job);
  if (choice === "cancel") await ask(`jobs/${job.heading.id}`, "PATCH");
  else if (choice) await ask(`flott/jobs/${job.heading.id}/stop`, "POST", { drain: choice === "drain" });
}

/**
 * The value of the button that closed a dialog, which is empty if the user backed out.
 * @param {string} id
 * @param {Job} job
 * @returns {Promise<string>}
 */
function choose(id, { heading }) {
  const dialog = find(id, HTMLDialogElement);
  dialog.querySelector(".subject")?.replaceChildren(`${heading.title} ${runOf(heading)}`);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}
