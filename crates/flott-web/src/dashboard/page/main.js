/** Asks the server for the chosen job once a second, and draws it. */

import { offerActions } from "./actions.js";
import { isOver, sleep } from "./api.js";
import { Chart } from "./chart.js";
import { find, html, pill, update } from "./dom.js";
import { offerEditor } from "./editor/main.js";
import { bytes, compact, duration, rate, runOf } from "./format.js";
import { drawGraph } from "./graph.js";
import { endOf, Jobs } from "./jobs.js";
import * as panels from "./panels.js";

/** @import { Job } from "./api.js" */

const REFRESH_MS = 1000;
/** Another job's failure is announced for this long. */
const NEWS_MS = 600_000;
const TONES = /** @type {const} */ ({
  starting: "", running: "good", restarting: "warn", finished: "", stopped: "", cancelled: "", failed: "bad",
});

const element = (/** @type {string} */ id) => find(id, HTMLElement);
const chooser = find("jobs", HTMLSelectElement);
const throughput = new Chart(element("throughput"), [
  { name: "read", kind: "read", value: ({ read }) => read },
  { name: "written", kind: "written", value: ({ written }) => written },
], rate);
const pending = new Chart(element("pending"), [{ name: "", kind: "lag", value: ({ pendingRecords }) => pendingRecords }], compact);
const lag = new Chart(element("lag"), [{ name: "", kind: "lag", value: ({ watermarkLag }) => watermarkLag }], duration);
const state = new Chart(element("state"), [
  { name: "memory", kind: "size", value: ({ stateBytes }) => stateBytes },
  { name: "disk", kind: "read", value: ({ stateDiskBytes }) => stateDiskBytes },
], bytes, 1024);

const jobs = new Jobs();
let isConnected = true;
/** @type {Map<string, number>} By job. Until the user chooses a stage, the bottleneck is shown. */
const chosenStages = new Map();

function draw() {
  const { heading, job } = jobs.shown();
  document.title = heading ? `${heading.title} · flott` : "flott";
  update(element("title"), heading?.title ?? "", heading ? html("span.soft", {}, ` ${runOf(heading)}`) : null);
  const isLost = !isConnected && !(heading && isOver(heading));
  update(element("phase"), isLost ? pill("not connected", "warn") : heading ? pill(heading.phase, TONES[heading.phase]) : null);
  update(chooser, ...jobs.headings.map((each) => html("option", { value: each.id }, `${each.title} ${runOf(each)}: ${each.phase}`)));
  chooser.hidden = jobs.headings.length < 2;
  if (heading && chooser.value !== heading.id) chooser.value = heading.id;
  offerActions(job, isConnected, jobs.headings.some((each) => each.id !== heading?.id && !isOver(each)));

  const failed = jobs.lastFailed();
  const isNews = failed && job && failed !== job && endOf(failed) > Math.max(job.heading.startedAt, job.now - NEWS_MS);
  update(
    element("alerts"),
    !isConnected && panels.alert("flott does not answer", "Its process may have ended. These are the last figures that it gave.", ""),
    isConnected && !heading && panels.alert("No job has started", "The first will show here.", ""),
    ...(job ? panels.alerts(job) : []),
    isNews ? panels.otherFailure(failed) : null,
  );
  element("job").hidden = !job;
  if (job) drawJob(job);
}

/** @param {Job} job */
function drawJob(job) {
  const stage = chosenStages.get(job.heading.id) ?? job.bottleneck ?? 0;
  update(element("figures"), ...panels.figures(job));
  drawGraph(job, stage);
  const empty = isOver(job.heading) ? "The job ended too soon for a chart." : "Collecting figures…";
  element("backlog").hidden = [job.current, ...job.samples].every(({ pendingRecords }) => pendingRecords === null);
  throughput.show(job.samples, empty);
  pending.show(job.samples, empty);
  lag.show(job.samples, job.hasEventTime ? "There is no watermark yet." : "The job does not use event time.");
  state.show(job.samples, empty);
  update(element("operators"), ...panels.operators(job, stage));
  update(element("splits"), ...panels.splits(job));
  update(element("checkpoints"), ...panels.checkpoints(job));
  update(element("events"), ...panels.events(job));
  update(element("definition"), ...panels.definition(job));
}

async function refresh() {
  isConnected = await jobs.load().then(() => true, () => false);
  draw();
}

element("stages").addEventListener("click", ({ target }) => {
  const [stage, { heading }] = [target instanceof Element && target.closest("[data-stage]"), jobs.shown()];
  if (stage && heading) chosenStages.set(heading.id, Number(stage.getAttribute("data-stage")));
  draw();
});
chooser.addEventListener("change", () => (location.hash = chooser.value));
addEventListener("resize", draw);
offerEditor();
addEventListener("hashchange", () => {
  draw();
  refresh();
});

const { dataset } = document.documentElement;
dataset.theme = localStorage.getItem("theme") ?? "";
element("theme").addEventListener("click", () => {
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (dataset.theme || usual) === "dark" ? "light" : "dark";
  dataset.theme = next === usual ? "" : next;
  localStorage.setItem("theme", dataset.theme);
});

// A hidden tab asks too, or it would miss how the jobs ended.
for (;;) {
  await refresh();
  await sleep(REFRESH_MS);
}
