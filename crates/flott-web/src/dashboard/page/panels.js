/** The page's figures and tables. Each function gives the children of one element. */

import { isOver } from "./api.js";
import { html, meter, pill, table } from "./dom.js";
import { bytes, clock, compact, count, counted, duration, moment, percent, rate, runOf } from "./format.js";
import { balance } from "./graph.js";

/** @import { Job, Operator, Options, Process, Stage } from "./api.js" */

/**
 * @param {string} title
 * @param {string} text
 * @param {string} tone
 */
export function alert(title, text, tone) {
  return html(`p.alert.${tone}`, {}, html("b", {}, title), text);
}

/** @param {Job} job */
const lastError = (job) => job.events.find(({ kind }) => kind === "error")?.text ?? "";

/** @param {string} text */
const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;

/** @param {Job} job One that is not on show. */
export function otherFailure(job) {
  const link = html("a", { href: `#${job.heading.id}` }, `${job.heading.title} ${runOf(job.heading)}`);
  return html("p.alert.warn", {}, html("b", {}, "Another job failed"), link, `: ${lastError(job)}`);
}

/** @param {Job} job */
export function alerts(job) {
  const error = lastError(job);
  return [
    job.heading.phase === "failed" && alert("The job failed", error, "bad"),
    job.heading.phase === "restarting" && alert("The job is restarting", error, "warn"),
    job.process > 0 && alert(`This is process ${job.process}`, "It shows its own workers. Process 0 shows the whole job.", ""),
    ...job.waits.map((wait) => alert("A service is slow", `The job is ${wait}.`, "warn")),
    ...job.stalls.map((stall) => alert("The watermark is stalled", sentence(stall), "warn")),
    job.quiet !== null && alert("The input is quiet", sentence(job.quiet), ""),
  ];
}

/** @param {Job} job */
export function figures(job) {
  /** @type {(name: string, value: string, note: string, tone?: string) => Element} */
  const figure = (name, value, note, tone = "") =>
    html(`div.${tone}`, { "data-figure": name }, html("dt", {}, name), html("dd.value", {}, value), html("dd.note", {}, note));
  const last = job.checkpoints.find(({ state }) => state === "completed");
  const lag = job.current.watermarkLag ?? 0;
  const lagging = job.watermark === null ? "none yet" : `${duration(Math.abs(lag))} ${lag < 0 ? "ahead of" : "behind"} the clock`;
  const workers = counted(job.workers, "worker") + (job.hosts.length > 1 ? ` in ${job.hosts.length} processes` : "");
  const planned = job.checkpointInterval === null ? "no interval is set" : `one every ${duration(job.checkpointInterval)}`;
  const { pendingRecords, emitLag, stateBytes, stateDiskBytes } = job.current;
  const sum = (/** @type {(process: Process) => number} */ part) => job.processes.reduce((all, each) => all + part(each), 0);
  const cores = `${sum(({ cpu, cores: had }) => cpu * had).toFixed(1)} of ${counted(sum((each) => each.cores), "core")} busy`;
  return [
    figure(
      isOver(job.heading) ? "Ran for" : "Running for",
      duration(job.runtime),
      job.restarts ? `${workers}, ${counted(job.restarts, "restart")}` : workers,
    ),
    job.progress !== null && figure("Progress", percent(job.progress), `${counted(job.finishedSplits, "split")} done`),
    figure("Records read", rate(job.current.read), `${count(job.recordsRead)} in all`),
    figure("Records written", rate(job.current.written), `${count(job.recordsWritten)} in all`),
    pendingRecords !== null
      ? figure("Lag", `${compact(pendingRecords)} waiting`, emitLag === null ? "records" : `${duration(emitLag)} behind the input`)
      : emitLag !== null && figure("Lag", duration(emitLag), "behind the input"),
    job.hasEventTime &&
      figure("Watermark", job.watermark === null ? "—" : clock(job.watermark), lagging, job.stalls.length ? "warn" : ""),
    figure("State", bytes(stateBytes), `in memory, ${bytes(stateDiskBytes)} on disk`),
    job.processes.length > 0 && !isOver(job.heading) && figure("Process memory", bytes(sum(({ memory }) => memory)), cores),
    last
      ? figure("Last checkpoint", `${duration(job.now - last.at - last.millis)} ago`, `${bytes(last.bytes)} in ${duration(last.millis)}`)
      : figure("Last checkpoint", "—", planned),
    job.lateRecords + job.deadLetters > 0 &&
      figure("Left out", count(job.lateRecords + job.deadLetters), `${count(job.lateRecords)} late, ${counted(job.deadLetters, "dead letter")}`, "warn"),
  ];
}

/**
 * @param {string} title
 * @param {string} note
 */
function heading(title, note) {
  return html("h2", {}, title, html("span.soft", {}, note));
}

/**
 * @param {Job} job
 * @param {number} selected
 */
export function operators(job, selected) {
  const stage = job.stages[selected];
  if (!stage) return [];
  const worker = (/** @type {number} */ subtask) =>
    job.hosts.length > 1 ? `${subtask} on ${job.hosts[subtask % job.hosts.length]}` : `${subtask}`;
  return [
    heading(`Stage ${selected + 1} by worker`, job.stages.length > 1 ? "Choose a stage in the graph." : ""),
    time(stage, worker),
    ...stage.operators.map((each) => operator(job, each, worker)),
  ];
}

/**
 * @param {Stage} stage
 * @param {(subtask: number) => string} worker
 */
function time(stage, worker) {
  const about = html("p", {}, "Chained operators share a thread, so their time is counted together.");
  return html("div.operator", {}, html("div", {}, html("h3", {}, "Time"), about), table(stage.workers, [
    ["Worker", "", ({ subtask }) => worker(subtask)],
    ["Load", "bar", ({ busy, backPressured }) => meter(["busy", busy], ["pressured", backPressured])],
    ["Busy", "number", ({ busy }) => percent(busy)],
    ["Back-pressured", "number", ({ backPressured }) => percent(backPressured)],
    ["Idle", "number", ({ busy, backPressured }) => percent(Math.max(0, 1 - busy - backPressured))],
  ]));
}

/**
 * @param {Job} job
 * @param {Operator} shown
 * @param {(subtask: number) => string} worker
 */
function operator(job, shown, worker) {
  const [{ name, detail, isSource, counters }, { shares, skew }] = [shown, balance(job, shown)];
  const instances = shown.instances.map((instance, index) => ({ ...instance, share: shares[index] }));
  const hasBacklog = instances.some(({ pendingRecords }) => pendingRecords !== null);
  const about = html(
    "div",
    {},
    html("h3", {}, `${name} `, skew !== null && pill(`skewed: ${skew.toFixed(1)}× the mean`, "warn")),
    html("p", {}, html("code", {}, detail)),
    ...counters.map(([counter, value]) => html("p", {}, `${counter}: ${count(value)}`)),
  );
  return html("div.operator", {}, about, table(instances, [
    ["Worker", "", ({ subtask }) => worker(subtask)],
    ["Share of the records", "bar", ({ share }) => meter([skew !== null && share === Math.max(...shares) ? "share.warn" : "share", share])],
    [isSource ? "Read" : "In", "number", ({ records }) => count(records)],
    ["Rate", "number", (instance) => rate(instance.rate)],
    ["Out", "number", ({ recordsOut }) => count(recordsOut)],
    hasBacklog
      ? ["Waiting", "number", ({ pendingRecords }) => (pendingRecords === null ? "—" : count(pendingRecords))]
      : ["State", "number", ({ stateBytes }) => bytes(stateBytes)],
    ["Watermark", "number", ({ watermark, idle }) => (idle ? "idle" : moment(watermark))],
  ]));
}

/** @param {Job} job */
export function splits(job) {
  const open = isOver(job.heading) ? "open at the end" : "open";
  return [
    heading("Splits", `${count(job.splits.length)} ${open}, ${count(job.waitingSplits)} waiting, ${count(job.finishedSplits)} done`),
    job.splits.length === 0 ? html("p.empty", {}, "No split is being read.") : table(job.splits, [
      ["Source and position", "wide", ({ source, position }) => [source, html("br", {}), html("code.soft", {}, position)]],
      ["Worker", "number", ({ subtask }) => `${subtask}`],
      ["Records", "number", ({ records }) => count(records)],
      ["Watermark", "", ({ watermark }) => moment(watermark)],
      ["State", "", ({ state, holds }) => (holds && job.stalls.length ? pill("holds time back", "warn") : pill(state))],
    ]),
  ];
}

/** @param {Job} job */
export function checkpoints(job) {
  const tones = /** @type {const} */ ({ running: "", completed: "good", failed: "bad" });
  return [
    heading("Checkpoints", job.checkpointInterval === null ? "" : `every ${duration(job.checkpointInterval)}`),
    job.checkpoints.length === 0 ? html("p.empty", {}, "None has been taken.") : table(job.checkpoints, [
      ["ID", "number", ({ id }) => `${id}`],
      ["State", "", ({ state, savepoint, acknowledged }) => {
        const done = savepoint && state === "completed" ? "savepoint" : state;
        return pill(state === "running" ? `${acknowledged} of ${job.workers}` : done, tones[state]);
      }],
      ["Started", "", ({ at }) => clock(at)],
      ["Took", "number", ({ millis }) => duration(millis)],
      ["Size", "number", ({ bytes: size }) => bytes(size)],
      ["Location", "wide", ({ location, failure }) => failure ?? html("code.soft", {}, location ?? "")],
    ]),
    job.restoredFrom !== null && html("p.empty", {}, "Restored from ", html("code", {}, job.restoredFrom)),
  ];
}

/** @param {Job} job */
export function events(job) {
  const tones = /** @type {const} */ ({ error: "bad", warning: "warn", "dead letter": "warn", note: "" });
  const letters = job.events.filter(({ kind }) => kind === "dead letter").length;
  const sample = `These are a sample: ${count(letters)} of ${counted(Math.max(letters, job.deadLetters), "dead letter")}.`;
  return [
    heading("Errors, warnings and dead letters", letters > 0 ? `${sample} All are under 'dead-letter.path'.` : ""),
    job.events.length === 0 ? html("p.empty", {}, "There are none.") : table(job.events, [
      ["Time", "", ({ at }) => moment(at)],
      ["Kind", "", ({ kind }) => pill(kind, tones[kind])],
      ["Message", "wide", ({ text, record, cutFrom }) => [
        text,
        record !== null && html("pre", {}, record, cutFrom !== null && html("i.soft", {}, ` … cut here, of ${counted(cutFrom, "byte")}`)),
      ]],
    ]),
  ];
}

/** @param {Job} job */
export function definition(job) {
  /** @type {(title: string, options: Options) => Element} */
  const list = (title, options) =>
    html("div", {}, html("h3", {}, title), html("pre", {}, options.map(([key, value]) => `'${key}' = '${value}'`).join("\n")));
  const tables = job.tables.map(([name, options]) => list(`Table ${name}`, options));
  return [
    heading("Definition", `${job.batch ? "batch" : "streaming"} job ${job.heading.id}`),
    job.sql !== null && html("pre", {}, job.sql),
    html("div.charts", {}, ...tables, job.settings.length > 0 && list("Settings", job.settings)),
  ];
}
