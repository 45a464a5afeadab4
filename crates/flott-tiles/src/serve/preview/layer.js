/** A Leaflet layer that tells a tile which is absent from one which failed, as an `<img>` cannot. */

/* global L */

import { element } from "./dom.js";

/** @typedef {{ url: string, request: AbortController, state: "loading" | "shown" | "absent" | "failed", fault?: string }} TileLoad */

/**
 * `null` if there is no such tile. What it throws is fit to show.
 * @param {TileLoad} load
 */
async function fetchImage({ url, request }) {
  /** @param {string} why */
  const fail = (why) => () => Promise.reject(new Error(why));
  const reply = await fetch(url, { signal: request.signal }).catch(fail("The server cannot be reached."));
  const body = await reply.blob().catch(fail("The connection to the server broke."));
  if (reply.status === 404) return null;
  if (!reply.ok) {
    // A proxy's page of HTML would say less than its status.
    throw new Error(body.type.startsWith("text/plain") ? (await body.text()).trim() : `The server answered ${reply.status}.`);
  }
  return createImageBitmap(body).catch(fail(`${url}: the browser cannot decode the image`));
}

/** Fires `settle`, at most once a frame, when tiles have loaded or failed. */
export class FetchedTiles extends L.GridLayer {
  /** @type {Map<HTMLCanvasElement, TileLoad>} */
  #loads = new Map();
  #urlOf;
  #frameRequest = 0;

  /**
   * @param {(coords: L.Coords) => string} urlOf
   * @param {L.GridLayerOptions} options
   */
  constructor(urlOf, options) {
    super(options);
    this.#urlOf = urlOf;
    this.on("tileunload", ({ tile }) => {
      const canvas = /** @type {HTMLCanvasElement} */ (/** @type {HTMLElement} */ (tile));
      this.#loads.get(canvas)?.request.abort();
      this.#loads.delete(canvas);
    });
  }

  /**
   * @param {L.Coords} coords
   * @param {L.DoneCallback} done
   */
  createTile(coords, done) {
    const canvas = element("canvas", { width: 1, height: 1 });
    /** @type {TileLoad} */
    const load = { url: this.#urlOf(coords), request: new AbortController(), state: "loading" };
    this.#loads.set(canvas, load);
    // Leaflet keeps a tile hidden if it is told of an error, and a failed one is to be seen.
    this.#fill(canvas, load).then(() => load.request.signal.aborted || done(undefined, canvas));
    return canvas;
  }

  /** The tiles that lie in a part of the window, wholly or partly. @param {DOMRect} frame */
  within(frame) {
    const inFrame = [...this.#loads].filter(([canvas]) => {
      const { left, right, top, bottom } = canvas.getBoundingClientRect();
      return left < frame.right && right > frame.left && top < frame.bottom && bottom > frame.top;
    });
    return inFrame.map(([, load]) => load);
  }

  retry() {
    for (const [canvas, load] of this.#loads) {
      if (load.state === "failed") this.#fill(canvas, load);
    }
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {TileLoad} load
   */
  async #fill(canvas, load) {
    canvas.dataset.url = load.url;
    canvas.dataset.state = load.state = "loading";
    try {
      const image = await fetchImage(load);
      if (image) {
        Object.assign(canvas, { width: image.width, height: image.height }).getContext("2d")?.drawImage(image, 0, 0);
        image.close();
      }
      load.state = image ? "shown" : "absent";
    } catch (error) {
      load.state = "failed";
      load.fault = /** @type {Error} */ (error).message;
    }
    canvas.dataset.state = load.state;
    cancelAnimationFrame(this.#frameRequest);
    this.#frameRequest = requestAnimationFrame(() => this.fire("settle"));
  }
}
