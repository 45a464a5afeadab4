/** What the dashboard says of a job that is in trouble. */

import assert from "node:assert/strict";
import test from "node:test";

import { socketTable, watchScript } from "./support.js";

test("a key that turns hot is marked on the graph, though the totals are even", async (t) => {
  const fed = await socketTable(t);
  const { page } = await watchScript(t, `CREATE TABLE fed (k INT, arrival AS PROCTIME()) WITH (${fed.options});
    CREATE TABLE nowhere (n BIGINT) WITH ('connector' = 'blackhole');
    INSERT INTO nowhere SELECT COUNT(*) OVER (PARTITION BY k ORDER BY arrival) FROM fed;`, { workers: 2 });
  const socket = await fed.connection;
  socket.write(Array.from({ length: 100_000 }, (_, k) => `${k}\n`).join(""));
  await page.locator('[data-figure="Records written"]', { hasText: "100,000 in all" }).waitFor();
  assert.equal(await page.locator("#graph").getByText("skewed").count(), 0);

  const hot = setInterval(() => socket.write("7\n".repeat(10)), 100);
  t.after(() => clearInterval(hot));
  await page.locator(".stage", { hasText: "Stage 2" }).getByText("skewed 2.0×").waitFor();
  assert.equal(await page.locator("#graph").getByText("skewed").count(), 1);
});

test("an only socket that goes quiet with a window open is explained until it speaks again", async (t) => {
  const fed = await socketTable(t);
  const { page } = await watchScript(t, `SET 'flott.watermark.warn-after' = '2 s';
    CREATE TABLE fed (t TIMESTAMP(3), WATERMARK FOR t AS t) WITH (${fed.options});
    CREATE TABLE counts (n BIGINT) WITH ('connector' = 'blackhole');
    INSERT INTO counts SELECT COUNT(*) FROM TUMBLE(TABLE fed, DESCRIPTOR(t), INTERVAL '1' MINUTE) GROUP BY window_start, window_end;`);
  const socket = await fed.connection;
  socket.write("2020-01-01 10:00:00\n");
  const notice = page.locator("#alerts .alert", { hasText: "The input is quiet" });
  await notice.filter({ hasText: /'source fed' for \d+ s, so event time stands at 2020-01-01 10:00:00. An open window/ }).waitFor();

  const rows = setInterval(() => socket.write("2020-01-01 10:00:01\n"), 100);
  t.after(() => clearInterval(rows));
  await notice.waitFor({ state: "detached" });
});

test("on a phone a join's graph and its dead letters fit, and these say that they are a cut sample", async (t) => {
  const [fed, width] = [await socketTable(t), 360];
  const { page } = await watchScript(t, `CREATE TABLE fed (k INT) WITH (${fed.options}, 'dead-letter.path' = 'dead');
    CREATE TABLE a_table_with_a_long_name (k INT) WITH ('connector' = 'datagen', 'rows-per-second' = '5');
    CREATE TABLE nowhere (k INT) WITH ('connector' = 'blackhole');
    INSERT INTO nowhere SELECT k FROM fed JOIN a_table_with_a_long_name USING (k);`, { page: { viewport: { width, height: 700 } } });
  (await fed.connection).write(`${"x".repeat(3000)}\n`.repeat(30));

  await page.locator("#events h2", { hasText: /These are a sample: \d+ of 30 dead letters/ }).waitFor();
  assert.match(await page.locator("#events pre").first().innerText(), /^x{500} … cut here, of 3,000 bytes$/);
  assert.equal(await page.locator(".stage").count(), 3);
  const outside = await page.locator(".stage, #events td, #splits td").evaluateAll((all, limit) =>
    all.filter((each) => each.getBoundingClientRect().right > limit || each.scrollWidth > each.clientWidth + 1).map((each) => each.textContent), width);
  assert.deepEqual(outside, []);
});
