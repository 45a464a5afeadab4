/** The job's stages and the streams between them. */

import { isOver } from "./api.js";
import { find, html, meter, pill, svg, update } from "./dom.js";
import { counted, percent, rate } from "./format.js";

/** @import { Job, Operator, Stage } from "./api.js" */

/** From this share of its time on, a stage counts as held up. */
const BLOCKED = 0.25;
/** An operator is skewed if one worker has this many times the mean, and the mean is high enough to tell. */
const [SKEWED, ENOUGH_RECORDS, ENOUGH_RATE] = [1.5, 500, 10];

/**
 * How an operator's records are shared among its workers: lately while the job runs, and in all once it is over.
 * @param {Job} job
 * @param {Operator} operator
 */
export function balance(job, { instances }) {
  const isLive = !isOver(job.heading) && instances.some((each) => each.rate > 0);
  const amounts = instances.map((each) => (isLive ? each.rate : each.records));
  const total = amounts.reduce((sum, amount) => sum + amount, 0);
  const [mean, most] = [total / amounts.length, Math.max(...amounts)];
  const isTelling = isLive ? mean >= ENOUGH_RATE : isOver(job.heading) && mean >= ENOUGH_RECORDS;
  return { shares: amounts.map((amount) => amount / total || 0), skew: isTelling && most >= SKEWED * mean ? most / mean : null };
}

/**
 * @param {Job} job
 * @param {number} selected
 */
export function drawGraph(job, selected) {
  const ranks = rankStages(job.stages);
  /** @type {Element[][]} */
  const columns = [];
  job.stages.forEach((stage, index) => {
    (columns[ranks[index] ?? 0] ??= []).push(card(job, stage, index, index === selected));
  });
  const board = find("stages", HTMLElement);
  update(board, ...columns.filter(Boolean).map((cards) => html("div.rank", {}, ...cards)));
  update(find("edges", SVGSVGElement), ...edges(job.stages, board));
}

/**
 * Each stage stands right before its first reader, which keeps edges short. Stages come after their inputs.
 * @param {Stage[]} stages
 */
function rankStages(stages) {
  const toEnd = stages.map(() => 0);
  for (const [index, stage] of [...stages.entries()].reverse()) {
    for (const { from } of stage.inputs) toEnd[from] = Math.max(toEnd[from] ?? 0, (toEnd[index] ?? 0) + 1);
  }
  const longest = Math.max(...toEnd);
  return toEnd.map((steps) => longest - steps);
}

/**
 * @param {Job} job
 * @param {Stage} stage
 * @param {number} index
 * @param {boolean} isSelected
 */
function card(job, stage, index, isSelected) {
  const isBottleneck = index === job.bottleneck;
  // A source's share follows its splits, and not a key.
  const skew = stage.inputs.length > 0 ? balance(job, stage.operators[0]).skew : null;
  const marks = [
    isBottleneck ? pill("bottleneck", "bad") : stage.finished && pill("finished"),
    skew !== null && pill(`skewed ${skew.toFixed(1)}×`, "warn"),
  ];
  return html(
    `button.stage.${isBottleneck ? "bottleneck" : ""}`,
    { "data-stage": index, "aria-pressed": isSelected },
    html("span.row.soft", {}, `Stage ${index + 1} · ${counted(stage.parallelism, "worker")}`, ...marks),
    ...stage.operators.map(({ name, detail, rate: perSecond }) =>
      html("span.row", { title: `${name}\n${detail}` }, html("span.name", {}, name), html("span.rate", {}, rate(perSecond)))),
    meter(["busy", stage.busy], ["pressured", stage.backPressured]),
    html(
      "span.row.soft",
      {},
      html("span", {}, `${percent(stage.busy)} busy`),
      html("span", {}, `${percent(stage.backPressured)} back-pressured`),
    ),
  );
}

/**
 * The style sheet places the stages, across or downwards, and the edges follow.
 * @param {Stage[]} stages
 * @param {HTMLElement} board
 */
function edges(stages, board) {
  const origin = find("graph", HTMLElement).getBoundingClientRect();
  const downwards = getComputedStyle(board).flexDirection === "column";
  /** @type {(index: number, side: number) => [number, number]} The middle of a stage's near (0) or far (1) side. */
  const port = (index, side) => {
    const box = board.querySelector(`[data-stage="${index}"]`)?.getBoundingClientRect() ?? origin;
    const [across, down] = downwards ? [0.5, side] : [side, 0.5];
    return [box.x - origin.x + across * box.width, box.y - origin.y + down * box.height];
  };
  return stages.flatMap((stage, to) => stage.inputs.map(({ from, route }) => {
    const [[x1, y1], [x2, y2], sender] = [port(from, 1), port(to, 0), stages[from] ?? stage];
    const [x, y] = [(x1 + x2) / 2, (y1 + y2) / 2];
    const bend = downwards ? `${x1} ${y} ${x2} ${y}` : `${x} ${y1} ${x} ${y2}`;
    const arrow = downwards ? "m-5 -7l5 7l5 -7" : "m-7 -5l7 5l-7 5";
    const state = sender.backPressured >= BLOCKED ? "blocked" : sender.sentRate > 0 ? "flowing" : "";
    // What a stage sends is counted over all of its edges together.
    const isOnlyEdge = stages.flatMap(({ inputs }) => inputs).filter((input) => input.from === from).length === 1;
    const labelX = downwards ? x + 42 : x;
    return svg(
      "g",
      {},
      svg(`path.${state}`, { d: `M${x1} ${y1}C${bend} ${x2} ${y2}${arrow}` }),
      svg("text", { x: labelX, y: y - 8 }, route.toLowerCase()),
      isOnlyEdge && svg("text", { x: labelX, y: y + (downwards ? 8 : 16) }, rate(sender.sentRate)),
    );
  }));
}
