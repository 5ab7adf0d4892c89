// Finding the slices of time that a chart has in view, or under the pointer.

/** @import { Box, Chart } from "./chart.js" */
/** @import { Commands } from "./commands.js" */
/** @import { TimeView } from "./zoom.js" */

/**
 * The place of the first slice that ends after a time.
 * @param {Slice[]} slices
 * @param {number} at
 */
function firstAfter(slices, at) {
  let [low, high] = [0, slices.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (slices[middle][1] > at) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * Each slice in view, with its edges cut to the box.
 * @param {Slice[]} slices
 * @param {TimeView} view
 * @param {Box} box
 */
export function* inView(slices, view, box) {
  const end = view.start + view.length;
  for (let index = firstAfter(slices, view.start); index < slices.length && slices[index][0] < end; index++) {
    const left = Math.max(view.x(box, slices[index][0]), box.left);
    yield { index, left, width: Math.min(view.x(box, slices[index][1]), box.left + box.width) - left };
  }
}

/**
 * The place of the slice under `x`, or within two pixels.
 * @param {Slice[]} slices
 * @param {TimeView} view
 * @param {Box} box
 * @param {number} x
 */
export function sliceAt(slices, view, box, x) {
  if (x < box.left) return undefined;
  const next = firstAfter(slices, view.timeAt(box, x));
  const isNear = (/** @type {Slice | undefined} */ slice) =>
    slice && view.x(box, slice[0]) <= x + 2 && view.x(box, slice[1]) >= x - 2;
  return [next, next - 1].find((index) => isNear(slices[index]));
}

/**
 * Shades the selected command's jobs.
 * @param {Chart} chart
 * @param {Commands} commands
 * @param {TimeView} view
 */
export function shadeSelected(chart, { pass: { jobs }, selected }, view) {
  const box = view.box(chart);
  // Many tiles can share a pixel, which is shaded only once.
  let shadedTo = 0;
  for (const { index, left, width } of inView(selected === undefined ? [] : jobs, view, box)) {
    const [from, to] = [Math.max(Math.floor(left), shadedTo), Math.ceil(left + Math.max(width, 1))];
    if (jobs[index][3] !== selected || to <= from) continue;
    chart.fill({ ...box, left: from, width: to - from }, "text", 0.14);
    shadedTo = to;
  }
}
