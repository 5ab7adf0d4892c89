// Pointing at a chart: its tooltip, and choosing among marks that hide each other.

import { showTip } from "./dom.js";

/** @import { Tip } from "./dom.js" */

/** How far from the pointer a mark is found, and how much further than the nearest one still counts as on its spot. */
const REACH_PIXELS = 14;
const SPOT_PIXELS = 4;

/**
 * Gives a tooltip and a click to what is under the pointer. Of several items, the selected one has the tooltip, and a
 * click goes on to the next.
 * @template Item
 * @param {HTMLCanvasElement} canvas
 * @param {object} items
 * @param {(x: number, y: number) => Item[]} items.at
 * @param {(item: Item) => boolean} items.isSelected
 * @param {(item: Item) => Tip} items.describe
 * @param {(item: Item) => void} items.choose
 */
export function onPoint(canvas, { at, isSelected, describe, choose }) {
  /** @type {PointerEvent | undefined} */
  let pointer;
  const under = (/** @type {MouseEvent} */ { clientX, clientY }) => {
    const { left, top } = canvas.getBoundingClientRect();
    return at(Math.round(clientX - left), Math.round(clientY - top));
  };
  const refresh = () => {
    if (!pointer) return;
    const items = pointer.buttons ? [] : under(pointer);
    const tip = items.length ? describe(items.find(isSelected) ?? items[0]) : undefined;
    if (items.length > 1) tip?.facts.push(["Also here", `${items.length - 1} more; each click takes the next`]);
    canvas.classList.toggle("pointing", items.length > 0);
    showTip(pointer, tip);
  };
  for (const name of /** @type {const} */ (["pointermove", "pointerup"])) {
    canvas.addEventListener(name, (event) => {
      pointer = event;
      refresh();
    });
  }
  // The chart can move under a pointer that stays still.
  canvas.addEventListener("painted", refresh);
  canvas.addEventListener("pointerleave", (event) => {
    pointer = undefined;
    showTip(event);
  });
  canvas.addEventListener("click", (event) => {
    const items = event.defaultPrevented ? [] : under(event);
    if (items.length) choose(items[(items.findIndex(isSelected) + 1) % items.length]);
  });
}

/**
 * The nearest mark within reach, and then the others on its spot.
 * @template {{ x: number, y: number }} Mark
 * @param {Mark[]} marks
 * @param {number} x
 * @param {number} y
 */
export function marksAt(marks, x, y) {
  const distance = (/** @type {Mark} */ mark) => Math.hypot(mark.x - x, mark.y - y);
  const near = marks.filter((mark) => distance(mark) <= REACH_PIXELS).sort((a, b) => distance(a) - distance(b));
  return near.filter((mark) => distance(mark) <= distance(near[0]) + SPOT_PIXELS);
}

/**
 * The item some steps on from `current`, or the first if that is not among them.
 * @template Item
 * @param {Item[]} items
 * @param {Item | undefined} current
 * @param {number} steps
 * @returns {Item | undefined}
 */
export function stepped(items, current, steps) {
  const place = current === undefined ? -1 : items.indexOf(current);
  return place < 0 ? items[0] : (items[place + steps] ?? current);
}
