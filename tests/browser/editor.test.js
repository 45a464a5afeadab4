/** The SQL editor, on a gateway. */

import assert from "node:assert/strict";
import test from "node:test";

import { openPage, socketTable, startFlott, temporaryFolder } from "./support.js";

/** @param {import("node:test").TestContext} t */
async function openEditor(t) {
  const { page, problems } = await openPage(t);
  const gateway = startFlott(t, temporaryFolder(t), ["gateway", "--listen", "127.0.0.1:0"]);
  await page.goto((await gateway.printed("stderr", /(http:\/\/127\.0\.0\.1:\d+)\D/))[0]);
  await page.getByRole("link", { name: "SQL" }).click();
  const [text, newest] = [page.getByRole("textbox", { name: "SQL" }), page.locator(".result").first()];
  return {
    page,
    problems,
    text,
    newest,
    /** @param {string} script */
    async run(script) {
      await page.getByRole("button", { name: "Run", disabled: false }).waitFor();
      await text.fill(script);
      await text.press("Control+Enter");
    },
    /** @param {string[]} rows Each with its cells between commas. */
    shows: (...rows) => page.waitForFunction((wanted) => {
      const shown = document.querySelector(".result")?.querySelectorAll("tbody tr") ?? [];
      return [...shown].map((row) => [...row.children].map((cell) => cell.textContent).join()).join("|") === wanted;
    }, rows.join("|")),
  };
}

test("a query's changes make a live table, until it is cancelled", async (t) => {
  const [{ page, problems, newest, run, shows }, fed] = [await openEditor(t), await socketTable(t)];
  await run(`SET 'parallelism.default' = '1'; CREATE TABLE fed (word STRING) WITH (${fed.options});
    SELECT NULLIF(word, 'none') AS word, COUNT(*) AS n FROM fed GROUP BY word HAVING COUNT(*) < 3;
    SELECT 'never run';`);
  const socket = await fed.connection;
  for (const [word, ...rows] of [
    ["a", "a,1"],
    ["<b>", "a,1", "<b>,1"],
    ["a", "a,2", "<b>,1"],
    ["none", "a,2", "<b>,1", "NULL,1"],
    ["a", "<b>,1", "NULL,1"],
  ]) {
    socket.write(`${word}\n`);
    await shows(...rows);
  }
  await page.getByRole("button", { name: "Cancel" }).click();
  await newest.getByText("cancelled").waitFor();
  await page.getByRole("button", { name: "Run", disabled: false }).waitFor();
  assert.equal(await page.locator(".result").count(), 3);
  await page.getByRole("link", { name: "Jobs" }).click();
  await page.locator("#phase", { hasText: /cancelled|stopped/ }).waitFor();
  assert.deepEqual(problems, []);
});

test("a long result keeps its newest rows, a reload its session, and an INSERT links to its job", async (t) => {
  const { page, newest, run } = await openEditor(t);
  await run(`SET 'parallelism.default' = '1'; CREATE TEMPORARY TABLE numbers (n INT) WITH ('connector' = 'datagen',
    'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '2500'); SELECT n FROM numbers`);
  await newest.getByText("2,500 rows, of which the newest 1,000 are shown").waitFor();
  assert.deepEqual(await newest.locator("td").allTextContents(), Array.from({ length: 1000 }, (_, n) => `${1501 + n}`));

  await page.reload();
  await run("CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole'); INSERT INTO nowhere SELECT n FROM numbers;");
  await newest.getByRole("link").click();
  await page.locator('[data-figure="Records written"]', { hasText: "2,500 in all" }).waitFor();
});

test("an error is marked at its place in the whole text, also when a selection is run", async (t) => {
  const { page, text, run } = await openEditor(t);
  const script = "SELECT 1;\n-- ; '\nSELECT '😀'; SELECT '😀', nothing FROM (VALUES (1)) AS t (n);";
  const check = async (/** @type {number} */ results) => {
    assert.match(await page.getByRole("alert").innerText(), /^Line 3, column 25.*nothing/);
    assert.equal(await page.locator("#sql-copy mark").innerText(), "nothing");
    assert.equal(await text.evaluate((/** @type {HTMLTextAreaElement} */ area) => area.selectionStart), script.indexOf("nothing"));
    assert.equal(await page.locator(".result").count(), results);
  };
  await run(script);
  await check(3);
  await text.evaluate((/** @type {HTMLTextAreaElement} */ area) => area.setSelectionRange(area.value.lastIndexOf("SELECT"), area.value.length));
  await page.getByRole("button", { name: "Run" }).click();
  await check(1);
  await text.press("x");
  assert.equal(await page.locator("#sql-copy mark").count(), 0);
});

test("tables and columns are completed", async (t) => {
  const { page, text, newest, run } = await openEditor(t);
  await run("CREATE VIEW harbours (tonnage) AS VALUES (7)");
  await newest.getByText("done").waitFor();
  await text.fill("");
  await text.pressSequentially("SELECT 1; SELECT  FROM harb");
  await page.getByRole("option", { name: "harbours" }).waitFor();
  await text.press("Tab");
  await text.evaluate((/** @type {HTMLTextAreaElement} */ area) => area.setSelectionRange(17, 17));
  await text.pressSequentially("tonn");
  await text.press("Control+Space");
  await page.getByRole("option", { name: "tonnage", selected: true }).waitFor();
  await text.press("Enter");
  assert.equal(await text.inputValue(), "SELECT 1; SELECT tonnage FROM harbours");
});
