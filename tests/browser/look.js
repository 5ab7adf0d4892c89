// Reads a page as its user does: its texts, and what its charts have drawn.

import assert from "node:assert/strict";
import { IS_FIREFOX } from "./browser.js";

/** @import { Page } from "playwright-core" */
/** @typedef {{ verb: string, args: any[], colour: string, alpha: number }} Stroke */

/** Runs in the page before its script, and keeps on each canvas the calls that made its present picture. */
export function recordDrawing() {
  const pen = /** @type {any} */ (CanvasRenderingContext2D.prototype);
  for (const verb of ["scale", "fillText", "fillRect", "arc", "lineTo", "fill", "stroke"]) {
    const draw = pen[verb];
    pen[verb] = function (/** @type {any[]} */ ...args) {
      if (verb === "scale") this.canvas.strokes = [];
      const colour = verb === "stroke" ? this.strokeStyle : this.fillStyle;
      this.canvas.strokes?.push({ verb, args, colour, alpha: this.globalAlpha });
      return draw.apply(this, args);
    };
  }
}

/** @param {Page} page @param {string} id @param {string} verb @returns {Promise<any[][]>} Each call's arguments. */
export async function drawn(page, id, verb) {
  await settle(page);
  /** @type {Stroke[]} */
  const strokes = await page.locator(`#${id}`).evaluate((/** @type {any} */ canvas) => canvas.strokes);
  return strokes.filter((stroke) => stroke.verb === verb).map(({ args, colour, alpha }) => [...args, colour, alpha]);
}

/** @param {Page} page @param {string} id @returns {Promise<string[]>} */
export async function labels(page, id) {
  return (await drawn(page, id, "fillText")).map(([label]) => label);
}

/**
 * The labelled facts of the selected item.
 * @param {Page} page
 */
export async function docked(page) {
  const [names, values] = await Promise.all(["dt", "dd"].map((tag) => page.locator(`#dock ${tag}`).allTextContents()));
  return Object.fromEntries(names.map((name, place) => [name, values[place]]));
}

/** @param {Page} page @param {string} selector */
export function isInView(page, selector) {
  return page.locator(selector).evaluate((part) => {
    const { left, top, width, height } = part.getBoundingClientRect();
    return part.contains(document.elementFromPoint(left + width / 2, top + height / 2));
  });
}

/** @param {string} shown */
export function number(shown) {
  return Number.parseFloat(shown.replaceAll(",", ""));
}

/** @param {number[]} shown @param {number[]} expected */
export function assertFigures(shown, expected) {
  assert.equal(shown.length, expected.length);
  const areNear = shown.every((value, place) => Math.abs(value / expected[place] - 1) < 6e-4);
  assert.ok(areNear, `${shown} are not ${expected}`);
}

/**
 * Waits until the charts have been drawn.
 * @param {Page} page
 */
export function settle(page) {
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
    const names = [
      "accent",
      "series-0",
      "compute",
      "padding",
      "vector",
      "streams",
      "spill",
      "setup",
      "host",
      "plain",
      "heat-1",
      "heat-2",
      "heat-3",
      "heat-4",
    ];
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
  // Playwright cannot change a stock Firefox's scheme.
  if (!IS_FIREFOX) {
    await page.emulateMedia({ colorScheme: "dark" });
    assert.ok((await picture(page, id)) !== light[0], "the chart kept its colours");
    assert.notEqual(await background(), light[1]);
  }
  await page.setViewportSize({ width: 360, height: 700 });
  assert.ok((await ink(page, id)).pixels > 20);
  assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= 360);
}

/**
 * Leaves the page, and comes back to it as the Back button does.
 * @param {Page} page
 */
export async function leaveAndReturn(page) {
  await page.goto("about:blank");
  await page.goBack();
}
