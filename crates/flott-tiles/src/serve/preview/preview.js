/** Shows each cache on a map, with code to paste. */

import { button, element } from "./dom.js";
import { snippetPanel } from "./snippets.js";
import { Viewer } from "./viewer.js";

/**
 * @typedef {[number, number]} Point
 *
 * @typedef {object} View One route to a cache's tiles. Places are in degrees, or without a projection in the grid's unit.
 * @property {"stored" | "wgs84" | "gcj02"} id
 * @property {string} title
 * @property {string} template
 * @property {"mercator" | "geographic" | null} projection
 * @property {Point} origin in the grid's unit
 * @property {number} tileSize
 * @property {{ id: number, resolution: number }[]} levels those that have tiles, the coarsest first
 * @property {[Point, Point]} bounds of the tiles
 * @property {[Point, Point]} extent of the data
 * @property {Point} center a place that has a tile in `level`
 * @property {number} level
 *
 * @typedef {object} TileCache
 * @property {string} name
 * @property {string} summary
 * @property {string | null} fault what went wrong in listing its tiles
 * @property {string | null} limit why a view is missing
 * @property {View[]} views
 * @property {string} service
 * @property {string | null} tilejson
 */

/** Such as "levels 3–5, 9". @param {View} view */
function levelRanges({ levels }) {
  const ids = levels.map(({ id }) => id).sort((a, b) => a - b);
  const [starts, ends] = [-1, 1].map((step) => ids.filter((id) => !ids.includes(id + step)));
  const ranges = starts.map((start, index) => (start === ends[index] ? start : `${start}–${ends[index]}`));
  return `${ids.length === 1 ? "level" : "levels"} ${ranges.join(", ")}`;
}

/** The address keeps each map's place, so nothing is lost by the reload. @param {string} fault */
function faultLine(fault) {
  return element("p", { className: "fault" }, fault, " ", button("Reload", () => location.reload()));
}

/** @param {TileCache} cache */
function addSection({ name, summary, fault, limit, views, service, tilejson }) {
  const details = element(
    "div",
    {},
    element("h2", {}, name),
    element("p", {}, [summary, ...views.slice(0, 1).map(levelRanges)].join(", ")),
    fault ? faultLine(fault) : "",
    limit ? element("p", {}, `Not every view can be made. ${limit}`) : "",
    snippetPanel(views),
    element("a", { href: `${service}?f=json` }, "ArcGIS MapServer"),
    tilejson ? element("a", { href: tilejson }, "TileJSON") : "",
  );
  const maps = element("div", {}, views.length > 0 ? "" : element("p", {}, "No tiles were found."));
  document.getElementById("caches")?.append(element("section", { ariaLabel: name }, maps, details));
  if (views.length > 0) new Viewer(maps, name, views);
}

/** @returns {Promise<TileCache[]>} */
async function fetchCaches() {
  const reply = await fetch("caches.json");
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

const status = document.getElementById("status");
// Only a link or an edit of the address fires this, and a map's own move does not.
addEventListener("hashchange", () => location.reload());
await fetchCaches().then(
  (caches) => {
    caches.forEach(addSection);
    status?.replaceChildren("Drag a map to move it, and use the wheel to zoom. AMap needs GCJ-02; most other maps need WGS-84.");
  },
  (error) => status?.replaceWith(faultLine(`The caches cannot be listed: ${error.message}`)),
);
