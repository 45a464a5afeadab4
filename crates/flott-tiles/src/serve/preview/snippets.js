/** Code to paste into a page that has a `map`: it adds the cache's layer, and goes to where that has tiles. */

import { button, choices, element } from "./dom.js";

/** @import { View } from "./preview.js" */

/** That of a tile layer which does not say. */
const LEAFLET_MAX_ZOOM = 18;

/** @param {number[]} degrees */
const list = (...degrees) => `[${degrees.map((at) => Number(at.toFixed(6))).join(", ")}]`;

/** @param {View} view */
function partsOf({ template, levels, bounds: [[west, south], [east, north]], center: [lon, lat], level }) {
  const url = new URL(".", location.href).href + template;
  return { url, min: levels[0].id, max: levels[levels.length - 1].id, west, south, east, north, lon, lat, zoom: level };
}

/** @param {View} view */
function leaflet(view) {
  const { url, min, max, west, south, east, north, lon, lat, zoom } = partsOf(view);
  return `L.tileLayer(${JSON.stringify(url)}, {
  minZoom: ${min}, maxNativeZoom: ${max}, maxZoom: ${Math.max(max, LEAFLET_MAX_ZOOM)},
  bounds: [${list(south, west)}, ${list(north, east)}],
}).addTo(map);
map.setView(${list(lat, lon)}, ${zoom}, { animate: false });`;
}

/**
 * Without the layer's own `minZoom`, which is exclusive, OpenLayers fills a view of the earth with the source's
 * coarsest tiles, by the million.
 * @param {View} view
 * @param {string[]} names by which the page knows the layer's class, the source's, and the functions of `ol/proj`
 */
function openLayers(view, [layer, source, proj]) {
  const { url, min, max, west, south, east, north, lon, lat, zoom } = partsOf(view);
  return `map.addLayer(new ${layer}({
  source: new ${source}({ url: ${JSON.stringify(url)}, minZoom: ${min}, maxZoom: ${max} }),
  extent: ${proj}transformExtent(${list(west, south, east, north)}, "EPSG:4326", map.getView().getProjection()),
  minZoom: ${min - 1},
}));
map.getView().setCenter(${proj}fromLonLat(${list(lon, lat)}, map.getView().getProjection()));
map.getView().setZoom(${zoom});`;
}

const OPENLAYERS_IMPORTS = `import TileLayer from "ol/layer/Tile.js";
import XYZ from "ol/source/XYZ.js";
import { fromLonLat, transformExtent } from "ol/proj.js";

`;

/** @param {View} view */
function amap(view) {
  const { url, min, max, lon, lat, zoom } = partsOf(view);
  return `map.add(new AMap.TileLayer({
  getTileUrl: (x, y, z) => \`${url.replaceAll("{", "${")}\`,
  zooms: [${min}, ${max}], zIndex: 10,
}));
map.setZoomAndCenter(${zoom}, ${list(lon, lat)});`;
}

/** @type {{ library: string, datum: string, write: (view: View) => string }[]} */
const SNIPPETS = [
  { library: "Leaflet", datum: "wgs84", write: leaflet },
  { library: "OpenLayers modules", datum: "wgs84", write: (view) => OPENLAYERS_IMPORTS + openLayers(view, ["TileLayer", "XYZ", ""]) },
  { library: "OpenLayers script", datum: "wgs84", write: (view) => openLayers(view, ["ol.layer.Tile", "ol.source.XYZ", "ol.proj."]) },
  { library: "AMap", datum: "gcj02", write: amap },
];

/** The code for each library whose datum is among the views. @param {View[]} views */
export function snippetPanel(views) {
  const offered = SNIPPETS.flatMap(({ library, datum, write }) =>
    views.filter(({ id }) => id === datum).map((view) => ({ library, text: write(view) })),
  );
  if (offered.length === 0) return "";
  const code = element("pre", {}, offered[0].text);
  const copy = button("Copy", async () => {
    // A page without HTTPS has no clipboard, unless it is on loopback. The code is then ready for Ctrl-C.
    getSelection()?.selectAllChildren(code);
    const copied = await navigator.clipboard?.writeText(code.textContent ?? "").then(() => true, () => false);
    copy.textContent = copied ? "Copied" : "Press Ctrl-C";
  });
  const libraries = choices(offered.map(({ library }) => library), 0, (index) => {
    code.textContent = offered[index].text;
    copy.textContent = "Copy";
  });
  return element(
    "div",
    {},
    element("div", { className: "bar" }, element("h3", {}, "Add it to your map"), copy),
    element("div", { className: "bar libraries" }, ...libraries),
    code,
  );
}
