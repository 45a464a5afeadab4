/** The tile preview, used as a visitor would. */

import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";

import { SHANGHAI, around, becomesRed, tileFixture, xyzTile } from "./tile-caches.js";

/** @import { Page } from "playwright-core" */

/** In Beijing. On AMap its ground lies two tiles east and one north. */
const [ZOOM, COLUMN, ROW] = [17, 107910, 49665];

/**
 * One cache's part of the page.
 * @param {Page} page
 * @param {string} name
 */
function cacheOn(page, name) {
  const section = page.getByRole("region", { name, exact: true });
  const map = section.locator(".map:visible");
  const frame = async () => {
    await map.scrollIntoViewIfNeeded();
    const { x, y, width, height } = (await map.boundingBox()) ?? assert.fail("there is no map");
    return { left: x, top: y, right: x + width, bottom: y + height, x: x + width / 2, y: y + height / 2 };
  };
  return {
    section,
    map,
    frame,
    address: () => section.locator("output").innerText(),
    /** @param {string} label */
    click: (label) => section.getByRole("button", { name: label }).click(),
    /** @param {string} route */
    tile: (route) => map.locator(`[data-url$="${route}"][data-state=shown]`),
    /** Waits for the end of a zoom, before which a map takes no other gesture. @param {string} zoom a pattern */
    reaches: (zoom) => page.waitForURL(new RegExp(`=stored_${zoom}_`)),
    /** Beside the cross in the middle. */
    showsRed: async () => frame().then(({ x, y }) => becomesRed(page, { x: x + 20, y: y + 20 })),
    /** @param {number} right */
    async drag(right) {
      const { x, y } = await frame();
      await page.mouse.move(x - right / 2, y);
      await page.mouse.down();
      await page.mouse.move(x + right / 2, y, { steps: 2 });
      // A map that is let go while it moves would glide on.
      await page.waitForTimeout(120);
      await page.mouse.up();
    },
  };
}

test("the preview shows a cache with npm's own Leaflet, and shifts it for AMap", async (t) => {
  const name = "city <b onclick=alert(1)> & `${more}`";
  const { page, problems, xyz, serve } = await tileFixture(t, { viewport: { width: 2400, height: 1200 } });
  xyz(name, [[ZOOM, COLUMN, ROW]]);
  const [address, city] = [await serve(name), cacheOn(page, name)];
  assert.equal(await page.locator("h2").innerText(), name);
  assert.equal(await page.locator("b").count(), 0);
  await city.showsRed();
  assert.match(await city.address(), new RegExp(`^level ${ZOOM}, row ${ROW}, column ${COLUMN} `));

  await city.drag(-256);
  await city.section.locator("output", { hasText: `column ${COLUMN + 1} ` }).waitFor();
  await city.click("GCJ-02");
  await city.tile(`/gcj02/${ZOOM}/${COLUMN + 2}/${ROW - 1}`).waitFor();
  await page.reload();
  await city.tile(`/gcj02/${ZOOM}/${COLUMN + 2}/${ROW - 1}`).waitFor();

  for (const file of ["leaflet.js", "leaflet.css"]) {
    const served = await fetch(address + file).then((reply) => reply.text());
    assert.ok(served === readFileSync(new URL(`node_modules/leaflet/dist/${file}`, import.meta.url), "utf8"), file);
  }
  assert.deepEqual(problems(), []);
});

test("a geographic cache stays in place when its view changes, and after a reload", async (t) => {
  const { page, problems, geographic, serve } = await tileFixture(t);
  geographic("nanjing");
  const [address, city] = [await serve("nanjing"), cacheOn(page, "nanjing")];
  const coordinates = async () => (await city.address()).split(" · ")[1].split(", ").map(Number);
  const opening = await city.address();
  await city.drag(100);
  await page.waitForURL(/#nanjing=stored_/);
  const [moved, place] = [await city.address(), await coordinates()];
  assert.notEqual(moved, opening);

  await city.click("GCJ-02");
  // A pixel is at most 0.0002° here.
  (await coordinates()).forEach((at, axis) => assert.ok(Math.abs(at - place[axis]) < 0.0002, `${at} is not ${place[axis]}`));
  const zoom = Number((await city.address()).match(/level (\d+)/)?.[1]);
  await city.tile(`/gcj02/${xyzTile(zoom, place).join("/")}`).waitFor();
  await city.click("As stored");
  assert.equal(await city.address(), moved);
  await page.reload();
  await city.showsRed();
  assert.equal(await city.address(), moved);

  for (const broken of ["stored_15_1e300_0", "nonsense_a_b"]) {
    await page.goto("about:blank");
    await page.goto(`${address}#nanjing=${broken}`);
    await city.showsRed();
    assert.equal(await city.address(), opening);
  }
  assert.deepEqual(problems(), []);
});

test("the wheel and a pinch zoom through the levels that have tiles, and there is a way back", async (t) => {
  const { folder, page, problems, xyz, serve } = await tileFixture(t, { hasTouch: true });
  xyz("city", [...around(xyzTile(16, SHANGHAI), 2), ...around(xyzTile(15, SHANGHAI), 1), xyzTile(9, SHANGHAI)]);
  for (const empty of [3, 14, 18]) mkdirSync(join(folder, `city/${empty}`));
  await serve("city");
  const city = cacheOn(page, "city");
  await city.section.getByText("levels 9, 15–16").waitFor();
  assert.match(await city.address(), /^level 9,/);
  const { x, y, left, right } = await city.frame();

  let requests = 0;
  page.on("request", () => requests++);
  const touch = await page.context().newCDPSession(page);
  /** @type {(type: "touchStart" | "touchMove", apart: number) => Promise<unknown>} */
  const fingers = (type, apart) => touch.send("Input.dispatchTouchEvent", { type, touchPoints: [{ x: x - apart, y }, { x: x + apart, y }] });
  await fingers("touchStart", 8);
  for (const apart of [30, 80, 160, 300]) await fingers("touchMove", apart);
  await page.evaluate(() => new Promise(requestAnimationFrame));
  await touch.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  await city.reaches("15");
  await city.showsRed();
  assert.ok(requests < 50, `${requests} requests`);

  await page.mouse.move(x, y);
  await page.mouse.wheel(0, -100);
  // How far a notch goes depends on the system.
  await city.reaches("1[678]");
  assert.match(await city.address(), /^level 16,/);
  await city.showsRed();

  for (let step = 0; step < 5; step++) await city.drag(right - left - 100);
  await city.section.getByText("The cache has no tiles here.").waitFor();
  await city.click("Whole extent");
  await city.showsRed();
  await city.section.locator(".notice").waitFor({ state: "hidden" });
  assert.deepEqual(problems(), []);
});

test("each cache opens on its whole extent, with only the views that work", async (t) => {
  const { page, problems, xyz, geographic, serve } = await tileFixture(t);
  const corners = around([ZOOM, COLUMN, ROW], 9).filter((_, index) => index % 180 === 0);
  xyz("diagonal", corners);
  xyz("scattered", [xyzTile(ZOOM, SHANGHAI), [ZOOM, COLUMN, ROW]]);
  xyz("webp", [[ZOOM, COLUMN, ROW]], "webp");
  geographic("local", 4547);
  await serve("diagonal", "local", "scattered", "webp");
  const [diagonal, local, scattered, webp] = ["diagonal", "local", "scattered", "webp"].map((name) => cacheOn(page, name));

  const frame = await diagonal.frame();
  for (const [level, column, row] of corners) {
    const { x, y, width, height } = (await diagonal.tile(`/${level}/${row}/${column}`).boundingBox()) ?? assert.fail();
    assert.ok(x >= frame.left && y >= frame.top && x + width <= frame.right && y + height <= frame.bottom);
  }

  await scattered.section.getByText("The cache has no level this far out.").waitFor();
  assert.equal(await scattered.map.locator("[data-url]").count(), 0);
  await scattered.click("Go to the tiles");
  await scattered.showsRed();

  const labels = (/** @type {typeof webp} */ cache) => cache.section.locator("[aria-pressed]").allInnerTexts();
  assert.deepEqual(await labels(webp), ["As stored", "WGS-84", "Leaflet", "OpenLayers modules", "OpenLayers script"]);
  await webp.section.getByText("only PNG and JPEG can be warped").waitFor();
  await webp.click("WGS-84");
  await webp.showsRed();
  assert.deepEqual(await labels(local), ["As stored"]);
  await local.showsRed();
  assert.deepEqual(problems(), []);
});

test("a tile that fails shows the server's reason, and can be tried again", async (t) => {
  const { page, problems, compact, write, serve } = await tileFixture(t);
  const { path, bytes } = compact("city", [[ZOOM, COLUMN, ROW + 1]]);
  write(path, bytes.subarray(0, 1000));
  await serve("city");
  const city = cacheOn(page, "city");
  await city.section.getByText(/\.bundle: damaged: .* ends at 1000/).waitFor();

  write(path, bytes.subarray(0, -10));
  await city.click("Reload");
  await city.section.getByText(new RegExp(`A tile failed\\. city/.*\\.bundle: damaged: .* ends at ${bytes.length - 10}`)).waitFor();
  write(path, bytes);
  await city.click("Retry");
  await city.showsRed();
  await city.section.locator(".notice").waitFor({ state: "hidden" });

  await page.context().setOffline(true);
  await city.click("WGS-84");
  await city.section.getByText("failed. The server cannot be reached.").waitFor();
  await city.map.locator("[data-state=loading]").first().waitFor({ state: "detached" });
  await page.context().setOffline(false);
  // Chromium's own event may come before its network is back.
  await page.evaluate(async () => {
    while (!(await fetch("caches.json").catch(() => null)));
    dispatchEvent(new Event("online"));
  });
  await city.showsRed();
  assert.deepEqual(problems().filter((problem) => !/status of 500|ERR_INTERNET_DISCONNECTED/.test(problem)), []);
});
