/** Tile caches of red tiles, written by the layouts' own rules, and a look at what a page draws. */

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { PATIENCE_MS, openPage, startFlott, temporaryFolder } from "./support.js";

/** @import { Page } from "playwright-core" */
/** @typedef {[level: number, column: number, row: number]} Address */

export const [NANJING, SHANGHAI] = [[118.78, 32.04], [121.47, 31.23]];

/** ArcGIS's grid for EPSG:4326, with the scales 1:32,000, 1:16,000 and 1:10,000. */
const GEOGRAPHIC = { wkid: 4326, origin: [-400, 400], resolutions: [7.614e-5, 3.807e-5, 2.379e-5] };
const HALF_EQUATOR = 6378137 * Math.PI;
const MERCATOR = {
  wkid: 3857,
  origin: [-HALF_EQUATOR, HALF_EQUATOR],
  resolutions: Array.from({ length: 20 }, (_, zoom) => HALF_EQUATOR / 128 / 2 ** zoom),
};

/**
 * @param {number} zoom
 * @param {number[]} place
 * @returns {Address}
 */
export function xyzTile(zoom, [lon, lat]) {
  const [x, y] = [lon / 180, -Math.asinh(Math.tan((lat * Math.PI) / 180)) / Math.PI];
  return [zoom, Math.floor((1 + x) * 2 ** (zoom - 1)), Math.floor((1 + y) * 2 ** (zoom - 1))];
}

/**
 * The tiles within `reach` of one.
 * @param {Address} tile
 * @param {number} reach
 * @returns {Address[]}
 */
export function around([level, column, row], reach) {
  const steps = Array.from({ length: 2 * reach + 1 }, (_, index) => index - reach);
  return steps.flatMap((right) => steps.map((down) => /** @type {Address} */ ([level, column + right, row + down])));
}

/**
 * @param {typeof GEOGRAPHIC} grid
 * @param {string} storage
 */
function conf({ wkid, origin: [x, y], resolutions }, storage) {
  const levels = resolutions.map((size, id) => `<LODInfo><LevelID>${id}</LevelID><Resolution>${size}</Resolution></LODInfo>`);
  return `<CacheInfo><TileCacheInfo><SpatialReference><WKID>${wkid}</WKID></SpatialReference>
    <TileOrigin><X>${x}</X><Y>${y}</Y></TileOrigin><TileCols>256</TileCols><TileRows>256</TileRows>
    <LODInfos>${levels.join("")}</LODInfos></TileCacheInfo><CacheStorageInfo>
    <StorageFormat>esriMapCacheStorageMode${storage}</StorageFormat><PacketSize>128</PacketSize></CacheStorageInfo></CacheInfo>`;
}

/**
 * A page, a folder to write caches into, and a way to serve them.
 * @param {import("node:test").TestContext} test
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export async function tileFixture(test, options) {
  const [folder, { page, problems }] = [temporaryFolder(test), await openPage(test, options)];
  const [png, webp] = (await page.evaluate(async () => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 256, height: 256 });
    Object.assign(canvas.getContext("2d") ?? {}, { fillStyle: "red" });
    canvas.getContext("2d")?.fillRect(0, 0, 256, 256);
    return ["image/png", "image/webp"].map((type) => canvas.toDataURL(type).split(",")[1]);
  })).map((text) => Buffer.from(text, "base64"));
  /** @type {(path: string, contents: string | Buffer) => void} */
  const write = (path, contents) => {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), contents);
  };
  /** @type {(number: number, digits: number) => string} */
  const hex = (number, digits) => number.toString(16).padStart(digits, "0");
  return {
    folder,
    page,
    write,
    /** The maps ask for absent tiles too. */
    problems: () => problems.filter((problem) => !problem.includes("status of 404")),

    /** @type {(name: string, tiles: Address[], type?: "png" | "webp") => void} */
    xyz: (name, tiles, type = "png") => tiles.forEach((tile) => write(`${name}/${tile.join("/")}.${type}`, { png, webp }[type])),

    /**
     * An exploded cache around Nanjing, whose levels are not XYZ's.
     * @param {string} name
     * @param {number} [wkid] to pass its degrees off as another system's unit
     */
    geographic(name, wkid = GEOGRAPHIC.wkid) {
      write(`${name}/conf.xml`, conf({ ...GEOGRAPHIC, wkid }, "Exploded"));
      GEOGRAPHIC.resolutions.forEach((size, id) => {
        const [x, y] = [400 + NANJING[0], 400 - NANJING[1]].map((degrees) => Math.floor(degrees / size / 256));
        for (const [, column, row] of around([id, x, y], id + 1)) write(`${name}/_alllayers/L0${id}/R${hex(row, 8)}/C${hex(column, 8)}.png`, png);
      });
    },

    /**
     * A compact V2 cache of tiles that share a bundle.
     * @param {string} name
     * @param {Address[]} tiles
     */
    compact(name, tiles) {
      const index = Buffer.alloc(64 + 8 * 128 * 128);
      index[0] = 3;
      tiles.forEach(([, column, row], place) => {
        const entry = BigInt(index.length + place * png.length) | (BigInt(png.length) << 40n);
        index.writeBigUInt64LE(entry, 64 + 8 * (128 * (row % 128) + (column % 128)));
      });
      const [level, column, row] = tiles[0];
      const [path, bytes] = [`${name}/_alllayers/L${level}/R${hex(row & ~127, 4)}C${hex(column & ~127, 4)}.bundle`, Buffer.concat([index, ...tiles.map(() => png)])];
      write(`${name}/conf.xml`, conf(MERCATOR, "CompactV2"));
      write(path, bytes);
      return { path, bytes };
    },

    /** Opens the preview, and gives its address. @param {string[]} names */
    async serve(...names) {
      const server = startFlott(test, folder, ["tiles", "serve", "--listen", "127.0.0.1:0", ...names]);
      const [address] = await server.printed("stderr", / at (http\S+)\n/);
      await page.goto(address);
      await page.locator("section").nth(names.length - 1).waitFor();
      return address;
    },
  };
}

/**
 * Waits until a point of the window is drawn in the tiles' red.
 * @param {Page} page
 * @param {{ x: number, y: number }} point
 */
export async function becomesRed(page, point) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(50)) {
    const png = await page.screenshot({ clip: { ...point, width: 1, height: 1 } });
    const [red, green, blue] = await page.evaluate(async (bytes) => {
      const context = new OffscreenCanvas(1, 1).getContext("2d");
      context?.drawImage(await createImageBitmap(new Blob([new Uint8Array(bytes)])), 0, 0);
      return [...(context?.getImageData(0, 0, 1, 1).data ?? [])];
    }, [...png]);
    if (red > 240 && green < 16 && blue < 16) return;
    assert.ok(Date.now() < deadline, `the colour is ${[red, green, blue]}`);
  }
}
