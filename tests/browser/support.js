/** Starts Chromium and the flott binary, and ends both with the test. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

/** @import { TestContext } from "node:test" */

/** Past this a wait counts as hung. No test depends on being quick. */
export const PATIENCE_MS = 120_000;

const TARGET = resolve(fileURLToPath(new URL("../..", import.meta.url)), process.env.CARGO_TARGET_DIR ?? "target");
const FLOTT = process.env.FLOTT ?? join(TARGET, "debug/flott");

/**
 * A page in the `chromium` on PATH. `problems` gathers its errors, and requests that leave loopback, which are refused.
 * @param {TestContext} test
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export async function openPage(test, options) {
  const executablePath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
  if (!executablePath) throw new Error("there is no chromium on PATH");
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
  const browser = await chromium.launch({ executablePath, args, timeout: PATIENCE_MS });
  test.after(() => browser.close());
  const page = await browser.newPage(options);
  page.setDefaultTimeout(PATIENCE_MS);
  /** @type {string[]} */
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  // The dashboard learns from a 404 that its server is no gateway.
  const isExpected = (/** @type {string} */ url) => url.endsWith("/api_versions");
  page.on("console", (message) => message.type() === "error" && !isExpected(message.location().url) && problems.push(message.text()));
  await page.route(({ hostname }) => hostname !== "127.0.0.1", (route) => {
    problems.push(`a request for ${route.request().url()}`);
    return route.abort();
  });
  return { page, problems };
}

/** @param {TestContext} test */
export function temporaryFolder(test) {
  const folder = mkdtempSync(join(tmpdir(), "flott-"));
  test.after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/**
 * @param {TestContext} test
 * @param {string} folder
 * @param {string[]} args
 * @param {Record<string, string>} [env]
 */
export function startFlott(test, folder, args, env = {}) {
  const child = spawn(FLOTT, args, { cwd: folder, env: { ...process.env, TZ: "UTC", ...env } });
  test.after(() => child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  child.stdout.on("data", (text) => (output.stdout += text));
  child.stderr.on("data", (text) => (output.stderr += text));
  return {
    output,
    /** The exit status. */
    ended: once(child, "close").then(([status]) => status),
    /**
     * Waits for output that matches, and gives the pattern's groups.
     * @param {"stdout" | "stderr"} stream
     * @param {RegExp} pattern
     */
    async printed(stream, pattern) {
      for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline && child.exitCode === null; await sleep(20)) {
        const found = output[stream].match(pattern);
        if (found) return found.slice(1);
      }
      throw new Error(`flott never printed ${pattern}:\n${output.stderr}`);
    },
  };
}

/**
 * Runs a script with a dashboard, and opens that.
 * @param {TestContext} test
 * @param {string} script
 * @param {{workers?: number, env?: Record<string, string>, page?: import("playwright-core").BrowserContextOptions}} [options]
 */
export async function watchScript(test, script, options = {}) {
  const [folder, { page, problems }] = [temporaryFolder(test), await openPage(test, options.page)];
  writeFileSync(join(folder, "job.sql"), script);
  const args = ["run", "-p", `${options.workers ?? 1}`, "--web", "127.0.0.1:0", "job.sql"];
  const flott = startFlott(test, folder, args, { HOME: folder, ...options.env });
  await page.goto((await flott.printed("stderr", /the dashboard is at (\S+)\n/))[0]);
  return { folder, page, problems, flott };
}

/**
 * A port for a `socket` table: the table's options, and its connection once the job has made it.
 * @param {TestContext} test
 */
export async function socketTable(test) {
  const server = createServer((socket) => socket.on("error", () => {})).listen(0, "127.0.0.1");
  test.after(() => void server.close());
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return {
    options: `'connector' = 'socket', 'hostname' = '127.0.0.1', 'port' = '${port}', 'format' = 'csv'`,
    /** @type {Promise<import("node:net").Socket>} */
    connection: once(server, "connection").then(([socket]) => socket),
  };
}

/**
 * Takes a savepoint of a job that has no folder for them.
 * @param {import("playwright-core").Page} page
 * @param {string} folder
 */
export async function takeSavepoint(page, folder) {
  await page.getByRole("button", { name: "Take savepoint" }).click();
  await page.getByLabel("Folder").fill(folder);
  await page.getByRole("button", { name: "Take it" }).click();
}
