/** A cache's maps, one for each view, and the controls around them. The page's address keeps where each cache is. */

import { button, choices, element } from "./dom.js";
import { ViewMap } from "./map.js";

/** @import { Place } from "./map.js" */
/** @import { View } from "./preview.js" */

const savedPlaces = () => new URLSearchParams(location.hash.slice(1));

/**
 * Reads `#NAME=VIEW_ZOOM_X_Y`.
 * @param {string} name
 * @returns {{ id: string, place: Place | null }}
 */
function restore(name) {
  const [id, ...parts] = (savedPlaces().get(name) ?? "").split("_");
  const [zoom, x, y] = parts.map(Number);
  return { id, place: [x, y].every(Number.isFinite) && Math.abs(zoom) < 64 ? { center: [x, y], zoom } : null };
}

/**
 * @param {string} name
 * @param {View} view
 * @param {Place} place
 */
function save(name, view, { center, zoom }) {
  const places = savedPlaces();
  places.set(name, [view.id, Number(zoom.toFixed(3)), ...center.map((at) => Number(at.toFixed(8)))].join("_"));
  history.replaceState(null, "", `#${places}`);
}

export class Viewer {
  #name;
  #views;
  /** Which view is shown. */
  #index;
  /** Where the user last went. A change of view leaves it alone, so that a change back shows the very same. */
  #place;
  #isSwitching = false;
  /** Made when they are first shown. @type {ViewMap[]} */
  #maps = [];
  #frames;
  #address = element("output", {});
  #message = element("span", {});
  #retry = button("Retry", () => this.#map.retry());
  #toTiles = button("Go to the tiles", () => this.#map.showTile());
  #notice = element("div", { className: "notice", role: "status", hidden: true }, this.#message, this.#retry, this.#toTiles);

  /**
   * @param {HTMLElement} parent which must be in the page
   * @param {string} name
   * @param {View[]} views
   */
  constructor(parent, name, views) {
    const { id, place } = restore(name);
    this.#name = name;
    this.#views = views;
    this.#index = Math.max(0, views.findIndex((view) => view.id === id));
    this.#place = place;
    this.#frames = views.map(({ title }) => element("div", { className: "map", role: "application", ariaLabel: `Map, ${title}` }));
    const switches = choices(views.map(({ title }) => title), this.#index, (index) => {
      this.#place ??= this.#map.place;
      this.#show(index);
      save(name, views[index], this.#place);
    });
    parent.append(
      element("div", { className: "bar" }, ...switches, element("span", { className: "gap" }), button("Whole extent", () => this.#map.showExtent())),
      element("div", { className: "stage" }, ...this.#frames, this.#notice),
      this.#address,
    );
    this.#show(this.#index);
    addEventListener("online", () => this.#map.retry());
  }

  get #map() {
    return this.#maps[this.#index];
  }

  /** @param {number} index */
  #show(index) {
    this.#index = index;
    this.#frames.forEach((frame, each) => (frame.hidden = each !== index));
    this.#isSwitching = true;
    this.#maps[index] ??= new ViewMap(this.#frames[index], this.#views[index], {
      moved: () => this.#isCurrent(index) && save(this.#name, this.#views[index], (this.#place = this.#map.place)),
      changed: () => this.#isCurrent(index) && this.#report(),
    });
    // Every view shows the same coordinates, so it is the tiles that are seen to shift.
    if (this.#place) this.#map.show(this.#place);
    else this.#map.showExtent();
    this.#isSwitching = false;
    this.#report();
  }

  /** @param {number} index */
  #isCurrent(index) {
    return index === this.#index && !this.#isSwitching;
  }

  #report() {
    const { address, trouble } = this.#map;
    const faults = trouble && typeof trouble === "object" ? trouble.faults : [];
    this.#address.value = address;
    this.#notice.hidden = !trouble;
    this.#retry.hidden = faults.length === 0;
    this.#toTiles.hidden = faults.length > 0;
    this.#message.className = faults.length > 0 ? "fault" : "";
    if (faults.length > 0) {
      this.#message.textContent = `${faults.length === 1 ? "A tile" : `${faults.length} tiles`} failed. ${faults[0]}`;
    } else if (trouble) {
      this.#message.textContent = trouble === "empty" ? "The cache has no tiles here." : "The cache has no level this far out. The outline is its extent.";
    }
  }
}
