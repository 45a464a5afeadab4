/** The code that the tile preview offers, pasted into pages with the real Leaflet and OpenLayers. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import test from "node:test";

import { NANJING, SHANGHAI, around, becomesRed, tileFixture, xyzTile } from "./tile-caches.js";

const [WIDTH, HEIGHT] = [800, 600];
const IMPORTS = { "ol/": "/ol/", rbush: "/rbush/index.js", quickselect: "/quickselect/index.js" };

/**
 * Each has a `map` of the earth at 0, 0, and a `zoomTo` that ends when the map has asked for all its tiles.
 * @param {string} prefix of OpenLayers' classes
 * @param {string} projection
 */
const openLayers = (prefix, projection) => `
  const map = new ${prefix}Map({ target: "map", view: new ${prefix}View({ center: [0, 0], zoom: 2, projection: "${projection}" }) });
  window.zoomTo = (zoom) => new Promise((done) => {
    map.getView().setZoom(zoom);
    map.once("rendercomplete", () => done(map.getView().getZoom()));
    map.render();
  });`;

/** The preview's button, the page's head, and the start of its script. */
const PAGES = [
  [
    "Leaflet",
    `<link rel="stylesheet" href="/leaflet/dist/leaflet.css"><script src="/leaflet/dist/leaflet.js"></script>`,
    `const map = L.map("map", { minZoom: 0 }).setView([0, 0], 2);
     window.zoomTo = (zoom) => map.setZoom(zoom, { animate: false }).getZoom();`,
  ],
  ["OpenLayers script", `<script src="/ol/dist/ol.js"></script>`, openLayers("ol.", "EPSG:3857")],
  ["OpenLayers script", `<script src="/ol/dist/ol.js"></script>`, openLayers("ol.", "EPSG:4326")],
  [
    "OpenLayers modules",
    `<script type="importmap">${JSON.stringify({ imports: IMPORTS })}</script>`,
    `import Map from "ol/Map.js"; import View from "ol/View.js"; ${openLayers("", "EPSG:3857")}`,
  ],
];

/**
 * A user's own site, on another port than the tiles: a page, and the libraries as npm installed them.
 * @param {import("node:test").TestContext} test
 */
async function startSite(test) {
  const site = { html: "", address: "" };
  const server = createServer(async (request, response) => {
    const { pathname } = new URL(request.url ?? "/", site.address);
    if (pathname === "/") return void response.setHeader("content-type", "text/html").end(site.html);
    const file = await readFile(new URL(`node_modules${pathname}`, import.meta.url)).catch(() => null);
    response.writeHead(file ? 200 : 404, { "content-type": pathname.endsWith(".css") ? "text/css" : "text/javascript" }).end(file);
  }).listen(0, "127.0.0.1");
  test.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  site.address = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}/`;
  return site;
}

test("the copied code shows the tiles in a map at 0, 0, and asks for few when zoomed out", async (t) => {
  const options = { viewport: { width: WIDTH, height: HEIGHT }, permissions: ["clipboard-read", "clipboard-write"] };
  const [{ page, problems, xyz, geographic, serve }, site] = [await tileFixture(t, options), await startSite(t)];
  const names = ["nanjing", "上海 \"`${x}` {s}"];
  geographic(names[0]);
  xyz(names[1], [15, 16].flatMap((zoom) => around(xyzTile(zoom, SHANGHAI), 1)));
  // With these, its bounds alone do not keep a map from asking for thousands of tiles.
  const [, column, row] = xyzTile(15, SHANGHAI);
  xyz(names[1], [[15, column - 100, row - 100], [15, column + 100, row + 100]]);
  const tileServer = await serve(...names);

  /** @type {(name: string, library: string) => Promise<string>} */
  const copy = async (name, library) => {
    const section = page.getByRole("region", { name, exact: true });
    await section.getByRole("button", { name: library }).click();
    await section.getByRole("button", { name: "Copy" }).click();
    await section.getByRole("button", { name: "Copied" }).waitFor();
    return page.evaluate(() => navigator.clipboard.readText());
  };
  const pastes = [];
  for (const name of names) {
    for (const [library, head, start] of PAGES) pastes.push({ library, head, start, code: await copy(name, library) });
  }

  // AMap's library comes only from its own servers, so its code runs against a stand-in that keeps the arguments.
  for (const [name, place] of /** @type {const} */ ([[names[0], NANJING], [names[1], SHANGHAI]])) {
    /** @type {any[]} */
    const calls = [];
    const keep = (/** @type {unknown[]} */ ...values) => calls.push(...values);
    new Function("AMap", "map", await copy(name, "AMap"))({ TileLayer: Object }, { add: keep, setZoomAndCenter: keep });
    const [layer, zoom, center] = calls;
    assert.ok(Math.hypot(center[0] - place[0], center[1] - place[1]) < 0.03, `${center}`);
    const [, x, y] = xyzTile(zoom, center);
    const reply = await fetch(layer.getTileUrl(x, y, zoom));
    assert.deepEqual([reply.status, reply.headers.get("content-type")], [200, "image/png"]);
  }

  let requests = 0;
  page.on("request", (request) => (requests += Number(request.url().startsWith(tileServer))));
  for (const { library, head, start, code } of pastes) {
    site.html = `<!doctype html><meta charset="utf-8">${head}<body style="margin: 0">
      <div id="map" style="height: ${HEIGHT}px"></div><script type="module">${start}\n${code}</script>`;
    await page.goto(site.address);
    assert.deepEqual(problems(), [], library);
    await becomesRed(page, { x: WIDTH / 2, y: HEIGHT / 2 });
    requests = 0;
    for (const zoom of [11, 2]) {
      const reached = await page.evaluate(`zoomTo(${zoom})`);
      assert.equal(Math.round(Number(reached)), zoom, library);
    }
    // Tiles of the first view may still be on their way.
    assert.ok(requests < 200, `${library} asked for ${requests} tiles`);
  }
  assert.deepEqual(problems(), []);
});
