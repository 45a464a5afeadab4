/**
 * One view of a cache on a Leaflet map.
 *
 * A cache's levels may have any scales, and gaps. So Leaflet's zoom is here an index into the view's levels, and
 * beyond their ends each step halves or doubles the scale.
 */

/* global L */

import { FetchedTiles } from "./layer.js";

/** @import { Point, View } from "./preview.js" */

/**
 * What views of one cache share. `zoom` is XYZ's, and need not be whole.
 * @typedef {{ center: Point, zoom: number }} Place
 */

/** How far a view zooms beyond its finest level, and beyond its whole extent. */
const EXTRA_STEPS = 2;

/** A coarsest level of at most so many tiles is drawn however small they are. */
const FEW_TILES = 500;

/** In pixels. Each step outwards takes four times the tiles, so a larger level is not drawn smaller than this. */
const SMALLEST_TILE = 32;

/** Beyond so many pixels from the origin, a number is too coarse to count tiles with. */
const FARTHEST_PIXEL = 2 ** 48;

const METRES_PER_DEGREE = (6378137 * Math.PI) / 180;

/** @param {Point} point */
const latLng = ([x, y]) => L.latLng(y, x);

/** @param {View} view */
function crsOf({ projection, origin, levels }) {
  const logs = levels.map(({ resolution }) => -Math.log2(resolution));
  /** @param {number} index */
  const stride = (index) => (index >= 0 && index < logs.length - 1 ? logs[index + 1] - logs[index] : 1);
  return /** @type {L.CRS} */ ({
    ...L.CRS.Simple,
    projection: projection === "mercator" ? L.Projection.SphericalMercator : L.Projection.LonLat,
    transformation: new L.Transformation(1, -origin[0], -1, origin[1]),
    scale(zoom) {
      const index = Math.max(0, Math.min(logs.length - 1, Math.floor(zoom)));
      return 2 ** ((zoom - index) * stride(Math.floor(zoom))) / levels[index].resolution;
    },
    zoom(scale) {
      const below = logs.findLastIndex((log) => log <= Math.log2(scale));
      const index = Math.max(0, below);
      return index + (Math.log2(scale) - logs[index]) / stride(below);
    },
  });
}

export class ViewMap {
  #view;
  #crs;
  #map;
  #tiles;
  #extent;
  /** The pixels per unit at XYZ's zoom 0. */
  #worldScale;
  /** The outermost step at which tiles are drawn. */
  #outermost;

  /**
   * @param {HTMLElement} frame which must be in the page
   * @param {View} view
   * @param {{ moved: () => void, changed: () => void }} listeners for the end of a move, and for anything that may alter `trouble`
   */
  constructor(frame, view, { moved, changed }) {
    const { levels, template } = view;
    const last = levels.length - 1;
    this.#view = view;
    this.#crs = crsOf(view);
    this.#extent = L.latLngBounds(view.extent.map(latLng));
    this.#worldScale = view.tileSize / 360 / (view.projection === "mercator" ? METRES_PER_DEGREE : 1);
    this.#map = L.map(frame, { crs: this.#crs, attributionControl: false, minZoom: -64, maxZoom: last + EXTRA_STEPS });
    const [low, high] = view.bounds.map((corner) => this.#map.project(latLng(corner), 0).divideBy(view.tileSize));
    const isSmall = (high.x - low.x) * (low.y - high.y) <= FEW_TILES;
    this.#outermost = isSmall ? -Infinity : Math.min(0, Math.ceil(Math.log2(SMALLEST_TILE / view.tileSize)));
    // Halfway across a gap, a pinch would ask for the finer level's tiles by the thousand.
    const hasGap = levels.some((level, index) => index < last && level.resolution > 4 * levels[index + 1].resolution);
    this.#tiles = new FetchedTiles(({ x, y, z }) => L.Util.template(template, { x, y, z: levels[z].id }), {
      tileSize: view.tileSize,
      bounds: L.latLngBounds(view.bounds.map(latLng)),
      minZoom: this.#outermost,
      minNativeZoom: 0,
      maxNativeZoom: last,
      updateWhenIdle: hasGap,
      updateWhenZooming: !hasGap,
    });
    this.#map.setMinZoom(Math.min(0, this.#map.getBoundsZoom(this.#extent)) - EXTRA_STEPS);
    this.#tiles.on("settle", changed).addTo(this.#map);
    L.rectangle(this.#extent, { className: "extent", fill: false, interactive: false }).addTo(this.#map);
    // The layer is to hear of a move first, and it starts to listen when the map has its first place.
    this.#map.whenReady(() => this.#map.on("moveend", moved).on("moveend", changed));
  }

  /** @returns {Place} */
  get place() {
    const { lng, lat } = this.#map.getCenter();
    return { center: [lng, lat], zoom: Math.log2(this.#crs.scale(this.#map.getZoom()) / this.#worldScale) };
  }

  /** Goes to the nearest step in scale. @param {Place} place */
  show({ center, zoom }) {
    const map = this.#map.invalidateSize();
    if (map.project(latLng(center), map.getMaxZoom()).distanceTo([0, 0]) > FARTHEST_PIXEL) return this.showExtent();
    map.setView(latLng(center), Math.round(this.#crs.zoom(this.#worldScale * 2 ** zoom)), { animate: false });
  }

  showExtent() {
    this.#map.invalidateSize().fitBounds(this.#extent, { animate: false, maxZoom: this.#view.levels.length - 1 });
  }

  /** Goes to a place that is known to have a tile. */
  showTile() {
    const { center, level, levels } = this.#view;
    this.#map.setView(latLng(center), levels.findIndex(({ id }) => id === level), { animate: false });
  }

  retry() {
    this.#tiles.retry();
  }

  /** The tile and the coordinates in the middle. */
  get address() {
    const { levels, tileSize, projection } = this.#view;
    const [center, index] = [this.#map.getCenter(), Math.max(0, Math.min(levels.length - 1, Math.round(this.#map.getZoom())))];
    const { x, y } = this.#map.project(center, index).divideBy(tileSize).floor();
    const coordinates = [center.lng, center.lat].map((at) => at.toFixed(projection ? 5 : 2).replace(/^-(?=[0.]+$)/, "")).join(", ");
    return `level ${levels[index].id}, row ${y}, column ${x} · ${coordinates}`;
  }

  /** @returns {{ faults: string[] } | "too far out" | "empty" | null} why tiles are not to be seen */
  get trouble() {
    if (this.#map.getZoom() < this.#outermost) return "too far out";
    const loads = this.#tiles.within(this.#map.getContainer().getBoundingClientRect());
    const faults = loads.flatMap(({ state, fault }) => (state === "failed" && fault ? [fault] : []));
    if (faults.length > 0) return { faults };
    return loads.every(({ state }) => state === "absent") ? "empty" : null;
  }
}
