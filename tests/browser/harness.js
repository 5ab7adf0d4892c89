// Runs the npusim that NPUSIM names, and opens its pages from files.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";
import { IS_FIREFOX, launch } from "./browser.js";
import { recordDrawing, settle } from "./look.js";

/** @import { Page } from "playwright-core" */

/** Names that would run, or change the page, if they were ever taken for markup or for shell syntax. */
export const HOSTILE = ["</script><script>window.ran=1</script>", "<img src=x onerror=window.ran=1>", "<!--<script>"];

const binary = process.env.NPUSIM ?? assert.fail("set NPUSIM to the path of the npusim binary");
const folder = mkdtempSync(join(tmpdir(), "npusim-browser-"));
const browser = await launch();

after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/** @param {string[]} args */
export function npusim(args) {
  return execFileSync(binary, args, { cwd: folder, encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 });
}

/** @param {string[]} args */
export function npusimJson(args) {
  return JSON.parse(npusim([...args, "--format", "json"]));
}

/**
 * Runs a command as a user would who pasted it into a shell.
 * @param {string} command
 */
export function paste(command) {
  const env = { ...process.env, PATH: dirname(binary) + delimiter + process.env.PATH };
  return execFileSync("sh", ["-c", command], { cwd: folder, env, encoding: "utf8" });
}

/**
 * Writes a model whose nodes form a chain, and returns its name.
 * @param {string} name
 * @param {Record<string, string | number | number[]>[]} nodes
 */
export function chain(name, nodes) {
  const tables = nodes.map((node) => Object.entries(node).map(([key, value]) => `${key} = ${JSON.stringify(value)}`));
  const head = ["format = 1", 'inputs = [{ shape = [1, 16, 16, 16], dtype = "int8" }]'];
  writeFileSync(join(folder, name), [...head, ...tables.flatMap((lines) => ["[[nodes]]", ...lines])].join("\n"));
  return name;
}

/**
 * Opens the page of a command for `check`. Any error, console message or request fails the test, and so does markup
 * that came from a name.
 * @param {string[]} args
 * @param {(page: Page) => Promise<void>} check
 */
export async function withPage(args, check) {
  npusim([...args, "--output", "page.html"]);
  const url = pathToFileURL(join(folder, "page.html")).href;
  const chromiumOnly = IS_FIREFOX ? {} : { offline: true, permissions: ["clipboard-read", "clipboard-write"] };
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...chromiumOnly });
  await page.addInitScript(recordDrawing);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(`${error.stack}`));
  page.on("console", (message) => faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(`requested ${request.url()}`));
  try {
    await page.goto(url);
    await settle(page);
    assert.deepEqual(faults, []);
    await check(page);
    await settle(page);
    assert.deepEqual(faults, []);
    assert.equal(await page.evaluate(() => "ran" in window || document.images.length > 0), false);
  } finally {
    await page.close();
  }
}
