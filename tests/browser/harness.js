// Runs the npusim that NPUSIM names, and opens its pages from files in headless Chromium.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @import { Page } from "playwright-core" */

/** Names that would run, or change the page, if they were ever taken for markup or for shell syntax. */
export const HOSTILE = ["</script><script>window.ran=1</script>", "<img src=x onerror=window.ran=1>", "<!--<script>"];

const binary = process.env.NPUSIM ?? assert.fail("set NPUSIM to the path of the npusim binary");
const folder = mkdtempSync(join(tmpdir(), "npusim-browser-"));
const browser = await chromium.launch({
  executablePath: findChromium(),
  // Chromium refuses to start as root with its sandbox, and only then goes without.
  chromiumSandbox: process.getuid?.() !== 0,
  args: [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ],
});

after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

function findChromium() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const paths = ["chromium", "chromium-browser"].flatMap((name) => folders.map((place) => join(place, name)));
  return paths.find(existsSync) ?? assert.fail("there is no chromium on PATH");
}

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
  const permissions = ["clipboard-read", "clipboard-write"];
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, offline: true, permissions });
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(`${error.stack}`));
  page.on("console", (message) => faults.push(message.text()));
  page.on("request", (request) => request.url() === url || faults.push(`requested ${request.url()}`));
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

/**
 * Waits until the charts have been drawn.
 * @param {Page} page
 */
function settle(page) {
  return page.evaluate(async () => {
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
  });
}

/**
 * A canvas as text, to tell whether it changed.
 * @param {Page} page
 * @param {string} id
 */
export async function picture(page, id) {
  await settle(page);
  return page.locator(`#${id}`).evaluate((/** @type {HTMLCanvasElement} */ canvas) => canvas.toDataURL());
}

/**
 * The middle one of a canvas's pixels in the colours of data, and their number.
 * @param {Page} page
 * @param {string} id
 */
export async function ink(page, id) {
  await settle(page);
  return page.locator(`#${id}`).evaluate((/** @type {HTMLCanvasElement} */ canvas) => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy?.drawImage(canvas, 0, 0);
    const data = copy?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
    // The colour of weights is left out, because one of the roofline's slopes has it too.
    const names = ["compute", "vector", "streams", "memory", "setup", "host", "heat-1", "heat-2", "heat-3", "heat-4"];
    const colours = names.map((name) => {
      const hex = getComputedStyle(canvas).getPropertyValue(`--${name}`);
      return [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
    });
    const found = [];
    for (let at = 0; at < data.length; at += 4) {
      const isNear = (/** @type {number[]} */ rgb) => rgb.every((value, part) => Math.abs(data[at + part] - value) < 8);
      if (data[at + 3] > 170 && colours.some(isNear)) found.push(at / 4);
    }
    const middle = found[found.length >> 1];
    return { pixels: found.length, x: middle % canvas.width, y: Math.floor(middle / canvas.width) };
  });
}

/**
 * Points at some data of a chart, and returns the tooltip's title.
 * @param {Page} page
 * @param {string} id
 */
export async function hoverData(page, id) {
  const { pixels, x, y } = await ink(page, id);
  assert.ok(pixels > 20, `#${id} shows no data`);
  await page.locator(`#${id}`).hover({ position: { x, y } });
  assert.ok(await page.locator("#tooltip").isVisible(), `#${id} has no tooltip`);
  return text(page, "#tooltip strong");
}

/** @param {Page} page @param {string} selector */
export async function text(page, selector) {
  return (await page.locator(selector).textContent()) ?? "";
}

/**
 * The cells of the table's current page under a heading.
 * @param {Page} page
 * @param {string} heading
 */
export async function column(page, heading) {
  const place = (await page.locator("#table th").allTextContents()).indexOf(heading) + 1;
  return page.locator(`#table td:nth-child(${place})`).allTextContents();
}

/**
 * The charts follow the colour scheme, and nothing sticks out of a phone's screen.
 * @param {Page} page
 * @param {string} id
 */
export async function checkDarkAndNarrow(page, id) {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = [await picture(page, id), await background()];
  await page.emulateMedia({ colorScheme: "dark" });
  assert.ok((await picture(page, id)) !== light[0], "the chart kept its colours");
  assert.notEqual(await background(), light[1]);
  await page.setViewportSize({ width: 360, height: 700 });
  assert.ok((await ink(page, id)).pixels > 20);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
}
