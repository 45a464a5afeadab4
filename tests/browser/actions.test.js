/** Choosing, stopping and saving one job among several. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";

import { socketTable, takeSavepoint, watchScript } from "./support.js";

/** @import { Page } from "playwright-core" */

const TICKS = "CREATE TABLE ticks (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '10');";

/** @type {(sink: string, query?: string) => string} */
const insert = (sink, query = "SELECT n FROM ticks") =>
  `CREATE TABLE IF NOT EXISTS ${sink} (n INT) WITH ('connector' = 'blackhole'); INSERT INTO ${sink} ${query};`;

/** @type {(page: Page, sink: string, phase: string) => import("playwright-core").Locator} */
const listed = (page, sink, phase) => page.locator("#jobs option", { hasText: new RegExp(`\\(${sink}@.*: ${phase}$`) });

/**
 * @param {Page} page
 * @param {string} sink
 * @param {string} [phase]
 */
async function chooseJob(page, sink, phase = "running") {
  await page.locator("#jobs").selectOption(await listed(page, sink, phase).getAttribute("value"));
  await page.locator("#graph", { hasText: sink }).waitFor();
}

/**
 * @param {Page} page
 * @param {string} choice
 */
async function stop(page, choice) {
  await page.getByRole("button", { name: "Stop…" }).click();
  const said = await page.locator("#stop-dialog").innerText();
  await page.locator("#stop-dialog").getByRole("button", { name: new RegExp(`^${choice}`) }).click();
  return said;
}

test("a job that failed can be chosen, with its error, after the process has ended", async (t) => {
  const fed = await socketTable(t);
  const { page, flott } = await watchScript(t, `${TICKS} CREATE TABLE fed (n INT) WITH (${fed.options});
    ${insert("first")} ${insert("doomed", "SELECT n FROM fed")} ${insert("third")}`);
  await chooseJob(page, "third");
  (await fed.connection).write("no number\n");
  assert.equal(await flott.ended, 1);

  await page.getByText("flott does not answer").waitFor();
  assert.match(await page.locator("#alerts").innerText(), /Another job failed.*doomed@.*no number/);
  await chooseJob(page, "doomed", "failed");
  assert.match(await page.locator("#alerts").innerText(), /The job failed.*no number/);
  assert.equal(await page.locator("#phase").innerText(), "failed");
  await chooseJob(page, "first", "stopped");
  assert.doesNotMatch(await page.locator("#events").innerText(), /no number/);
});

test("Stop names its job and stays with it, and the banner has that job's newest path", async (t) => {
  const { page, problems } = await watchScript(t, `SET 'execution.checkpointing.dir' = 'state';
    ${TICKS} ${insert("first")} ${insert("other")}`);
  await listed(page, "other", "running").waitFor({ state: "attached" });
  const sink = (await page.locator("h1").innerText()).includes("first@") ? "first" : "other";
  const rest = sink === "first" ? "other" : "first";
  await page.getByRole("button", { name: "Take savepoint" }).click();
  await page.locator("#outcome code", { hasText: "savepoint-" }).waitFor();
  assert.match(await stop(page, "Stop"), new RegExp(`Stop job \\(${sink}@ticks\\)[^]*other jobs that are running go on`));

  await page.locator("#outcome", { hasText: "Stopped at a checkpoint" }).waitFor();
  assert.match(await page.locator("#outcome code").innerText(), new RegExp(`^-s state/job/${sink}@ticks/chk-2$`));
  await page.waitForResponse(/flott\/jobs$/);
  await page.waitForResponse(/flott\/jobs$/);
  assert.match(await page.locator("h1").innerText(), new RegExp(`${sink}@`));
  assert.equal(await page.evaluate(() => document.activeElement?.id), "stop");
  await page.keyboard.press("Enter");
  assert.ok(await page.locator("#stop-dialog").isHidden());

  await chooseJob(page, rest);
  assert.ok(await page.locator("#outcome").isHidden());
  assert.deepEqual(problems, []);
});

test("cancelling one job of a script leaves the others running", async (t) => {
  const { page, flott } = await watchScript(t, `${TICKS} ${insert("first")} ${insert("other")}`);
  await listed(page, "other", "running").waitFor({ state: "attached" });
  await chooseJob(page, "first");
  await stop(page, "Cancel");
  await page.locator("#phase", { hasText: "cancelled" }).waitFor();

  await chooseJob(page, "other");
  const read = page.locator('[data-figure="Records read"] .note');
  for (let times = 0; times < 3; times++) await read.filter({ hasNotText: await read.innerText() }).waitFor();
  await stop(page, "Drain");
  assert.equal(await flott.ended, 1);
  assert.match(flott.output.stderr, /first@ticks\) was cancelled/);
  await page.locator("#phase", { hasText: "finished" }).waitFor();
});

test("two runs of one statement are told apart", async (t) => {
  const { page } = await watchScript(t, `${TICKS} ${insert("same", "VALUES (1)")} ${insert("same", "VALUES (1)")} ${insert("last")}`);
  await listed(page, "last", "running").waitFor({ state: "attached" });
  const [first, second] = await page.locator("#jobs option").allTextContents();
  for (const run of [first, second]) assert.match(run, /· \d\d:\d\d:\d\d · \w{6}: finished$/);
  assert.notEqual(first.slice(-16), second.slice(-16));
});

test("a batch job that waits for its rate limit is no bottleneck, and cannot be drained", async (t) => {
  const { page } = await watchScript(t, `SET 'execution.runtime-mode' = 'batch';
    CREATE TABLE ticks (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '10', 'number-of-rows' = '100000');
    ${insert("most", "SELECT MAX(n) FROM ticks")}`);
  await page.locator("#throughput .curve").first().waitFor({ state: "attached" });
  assert.equal(await page.locator(".bottleneck").count(), 0);

  await page.getByRole("button", { name: "Stop…" }).click();
  const offered = await page.locator("#stop-dialog .choice:visible b").allInnerTexts();
  assert.deepEqual(offered, ["Cancel"]);
  const answer = await page.request.post(page.url().replace("#", "flott/jobs/") + "/stop", { data: { drain: true } });
  assert.equal(answer.status(), 409);
});

test("a savepoint under ~ goes to the home folder, and its command survives a shell", async (t) => {
  const { page, folder } = await watchScript(t, TICKS + insert("only"));
  await takeSavepoint(page, "~other/x");
  await page.locator("#outcome.bad", { hasText: "Give its whole path" }).waitFor();

  await takeSavepoint(page, "~/it's mine");
  const command = await page.locator("#outcome code").innerText();
  const [flag, path] = execFileSync("sh", ["-c", `printf '%s\\n' ${command}`], { encoding: "utf8" }).split("\n");
  assert.ok(flag === "-s" && path.startsWith(join(folder, "it's mine/savepoint-")), command);
  assert.ok(existsSync(join(path, "_metadata")) && !existsSync(join(folder, "~")));
});
