import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";

import { openPage, startFlott, temporaryFolder } from "./support.js";

/** Each worker makes the numbers of one key, so a number's running count is known: half of it, rounded up. */
const SLOW_JOB = `
  SET 'execution.checkpointing.savepoint-dir' = 'savepoints';
  CREATE TABLE numbers (n INT, arrival AS PROCTIME()) WITH ('connector' = 'datagen', 'rows-per-second' = '1000000',
    'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '1000000000');
  CREATE TABLE shown (n INT, so_far BIGINT, digest STRING) WITH ('connector' = 'print');
  INSERT INTO shown
  SELECT n, so_far, SHA256(REPEAT(CAST(so_far AS STRING), 20000))
  FROM (SELECT n, COUNT(*) OVER (PARTITION BY MOD(n, 2) ORDER BY arrival) AS so_far FROM numbers);`;

const ADDRESS = /the dashboard is at (\S+)\n/;

test("the figures move, the slow stage is marked, and a savepoint restores", async (t) => {
  const [folder, { page, problems }] = [temporaryFolder(t), await openPage(t)];
  writeFileSync(join(folder, "slow.sql"), SLOW_JOB);
  const job = startFlott(t, folder, ["run", "-p", "2", "--web", "127.0.0.1:0", "slow.sql"]);
  await page.goto((await job.printed("stderr", ADDRESS))[0]);

  const written = page.locator('[data-figure="Records written"] .note');
  const before = await written.filter({ hasText: /^[1-9]/ }).innerText();
  await written.filter({ hasNotText: before }).waitFor();
  await page.locator("#throughput .curve").first().waitFor();
  assert.match(await page.locator(".stage", { hasText: "bottleneck" }).innerText(), /Stage 2[^]*shown/);
  await page.locator("#edges .blocked").waitFor({ state: "attached" });
  await page.locator(".stage", { hasText: "source numbers" }).click();
  assert.match(await page.locator("#operators").innerText(), /Stage 1 by worker[^]*source numbers/);
  assert.equal(await page.locator("#splits tbody tr").count(), 2);

  await page.getByRole("button", { name: "Take savepoint" }).click();
  const savepoint = (await page.locator("#outcome code").innerText()).replace("-s ", "");
  await page.locator("#checkpoints tr", { hasText: savepoint }).waitFor();
  assert.equal(await page.evaluate(() => document.activeElement?.id), "savepoint");
  assert.ok(await page.locator("#views").isHidden(), "without a gateway there is no editor");
  assert.deepEqual(problems, []);
  await page.getByRole("button", { name: "Stop…" }).click();
  await page.locator("#stop-dialog").getByRole("button", { name: /^Stop/ }).click();
  assert.equal(await job.ended, 0);

  const restored = startFlott(t, folder, ["run", "-p", "2", "-s", savepoint, "slow.sql"]);
  const [n, soFar] = (await restored.printed("stdout", /\+I\[(\d+), (\d+),/)).map(Number);
  assert.ok(n > 2, `it started over, at ${n}`);
  assert.equal(soFar, Math.ceil(n / 2));
});

test("behind a token, on a narrow dark screen, text stays text and secrets are masked", async (t) => {
  const markup = "<img src=x onerror=alert(1)>";
  const httpCredentials = { username: "", password: "a token for this test" };
  const { page, problems } = await openPage(t, { httpCredentials, colorScheme: "dark", viewport: { width: 380, height: 800 } });
  const folder = temporaryFolder(t);
  mkdirSync(join(folder, "in"));
  writeFileSync(join(folder, "in/a.json"), `{"password": "fine"}\n${markup}\n`);
  writeFileSync(join(folder, "job.sql"), `
    SET 'pipeline.name' = '${markup}'; SET 's3.secret-key' = 'hunter2';
    CREATE TABLE \`${markup}\` (password STRING) WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'json',
      'source.monitor-interval' = '1 s', 'dead-letter.path' = 'dead');
    CREATE TABLE made (password STRING) WITH ('connector' = 'datagen', 'rows-per-second' = '5', 'fields.password.null-rate' = '0.0625');
    CREATE TABLE nowhere (s STRING) WITH ('connector' = 'blackhole');
    INSERT INTO nowhere SELECT password || '${markup}' FROM \`${markup}\`
    UNION ALL SELECT password FROM made /*+ OPTIONS('fields.password.length' = '4321') */;`);
  const job = startFlott(t, folder, ["run", "-p", "1", "--web", "127.0.0.1:0", "job.sql"], { FLOTT_WEB_TOKEN: httpCredentials.password });
  await page.goto((await job.printed("stderr", ADDRESS))[0]);

  assert.equal(await page.locator("#events pre").innerText(), markup);
  for (const part of ["h1", "#graph", "#definition"]) assert.ok((await page.locator(part).innerText()).includes(markup), part);
  assert.equal(await page.locator("img[src=x]").count(), 0);
  const definition = await page.locator("#definition").innerText();
  assert.match(definition, /OPTIONS\('fields.password.length' = '\*+'\)[^]*'s3.secret-key' = '\*+'/);
  assert.doesNotMatch(definition, /hunter2|'4321'|'0.0625'/);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 380);

  const brightness = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)));
  assert.ok((await brightness()) < 50);
  await page.locator("#theme").click();
  assert.ok((await brightness()) > 200);
  assert.deepEqual(problems, []);
});
