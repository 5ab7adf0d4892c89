// The charts over time: a lane for each queue, and the SRAM in use.

import { Chart } from "./chart.js";
import { bytes, percent, time } from "./format.js";
import { extent } from "./scale.js";
import { AXIS_HEIGHT } from "./zoom.js";

/** @import { Box } from "./chart.js" */
/** @import { Commands } from "./commands.js" */
/** @import { TimeView } from "./zoom.js" */

const LANE_HEIGHT = 32;
const LANE_GAP = 6;
/** A slice narrower than this is merged with its neighbours, a pixel at a time. */
const OWN_BAR_PIXELS = 2;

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
function* inView(slices, view, box) {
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
function sliceAt(slices, view, box, x) {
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
function shadeSelected(chart, commands, view) {
  const box = view.box(chart);
  const { jobs } = commands.data;
  for (const { index, left, width } of inView(commands.selected < 0 ? [] : jobs, view, box)) {
    if (jobs[index][3] === commands.selected) chart.fill({ ...box, left, width: Math.max(width, 2) }, "text", 0.16);
  }
}

/**
 * A bar is as high as its slice is busy.
 * @param {Chart} chart
 * @param {Box} lane
 * @param {Track} track
 * @param {RunData} data
 * @param {TimeView} view
 */
function drawLane(chart, lane, track, { commands, short_names }, view) {
  /** @param {number} left @param {number} width @param {number} busy @param {string} colour */
  const bar = (left, width, busy, colour) => {
    const height = Math.max(1, Math.min(busy, 1) * lane.height);
    chart.fill({ ...lane, left, width }, colour, 0.22);
    chart.fill({ left, width, top: lane.top + lane.height - height, height }, colour);
  };
  /** @type {Map<number, { busy: number, widest: number, colour: string }>} */
  const pixels = new Map();
  for (const { index, left, width } of inView(track.slices, view, lane)) {
    const [start, end, busyTime, command] = track.slices[index];
    const colour = track.colour ?? commands[command].bound;
    const busy = busyTime / (end - start) || 0;
    if (width >= OWN_BAR_PIXELS) {
      bar(left, width > 4 ? width - 1 : width, busy, colour);
      if (track.colour || width < 56) continue;
      chart.text(short_names[command], left + 5, lane.top + lane.height / 2, { colour: "on-fill", room: width - 10 });
      continue;
    }
    for (let x = Math.floor(left); x < left + width; x++) {
      const covered = Math.min(x + 1, left + width) - Math.max(x, left);
      const pixel = pixels.get(x) ?? { busy: 0, widest: 0, colour };
      pixel.busy += covered * busy;
      if (covered > pixel.widest) Object.assign(pixel, { widest: covered, colour });
      pixels.set(x, pixel);
    }
  }
  for (const [x, { busy, colour }] of pixels) bar(x, 1, track.colour ? busy : 1, colour);
}

/** @param {Commands} commands @param {TimeView} view */
export function showTimeline(commands, view) {
  const { data } = commands;
  const tracks = [{ name: "Commands", colour: null, slices: data.jobs }, ...data.tracks];
  const chart = new Chart("timeline", () => {
    const box = view.box(chart);
    view.drawAxis(chart);
    tracks.forEach((track, index) => {
      const lane = { ...box, top: index * LANE_HEIGHT + LANE_GAP / 2, height: LANE_HEIGHT - LANE_GAP };
      const label = chart.pen.measureText(track.name).width < box.left - 6 ? track.name : track.name.split(" ")[0];
      chart.text(label, 0, lane.top + lane.height / 2, { colour: "text" });
      chart.fill(lane, "text", 0.035);
      drawLane(chart, lane, track, data, view);
    });
    shadeSelected(chart, commands, view);
  });
  chart.canvas.style.height = `${tracks.length * LANE_HEIGHT + AXIS_HEIGHT}px`;
  chart.onPoint(
    (x, y) => {
      const track = tracks[Math.floor(y / LANE_HEIGHT)];
      const index = track && sliceAt(track.slices, view, view.box(chart), x);
      return index === undefined ? undefined : { track, slice: track.slices[index] };
    },
    ({ track, slice: [start, end, busy, command, moved] }) => {
      const waiting = end - start - busy > 0.002 ? `, waiting for ${time(end - start - busy, 3)}` : "";
      const what = `${moved ? `${bytes(moved)} in ` : ""}${time(end - start)} from ${time(start)}${waiting}`;
      return commands.describe(command, [[track.colour ? track.name.split(" ")[0] : "Runs", what]]);
    },
    ({ slice }) => commands.select(slice[3]),
  );
  view.attach(chart);
  commands.onSelect(() => chart.redraw());
}

/** @param {Commands} commands @param {TimeView} view */
export function showSram(commands, view) {
  const { jobs, sram } = commands.data;
  const [, peak] = extent(sram.bytes_per_job);
  // A memory that is mostly empty would flatten the chart.
  const top = 1.18 * Math.max(peak, sram.capacity_bytes <= 4 * peak ? sram.capacity_bytes : 1);
  const chart = new Chart("sram", () => {
    const box = view.box(chart);
    const y = (/** @type {number} */ amount) => box.height * (1 - amount / top);
    const step = 2 ** Math.max(0, Math.ceil(Math.log2(top / 5)));
    view.drawAxis(chart);
    for (let amount = 0; amount < top * 0.95; amount += step) {
      chart.level(y(amount), box);
      chart.text(bytes(amount), box.left - 8, y(amount) - (amount ? 0 : 4), { align: "right" });
    }
    // Each pixel shows the most that is in use during it, so that no peak is lost.
    const highest = new Float64Array(chart.width);
    for (const { index, left, width } of inView(jobs, view, box)) {
      for (let x = Math.floor(left); x < left + width; x++)
        highest[x] = Math.max(highest[x], sram.bytes_per_job[index]);
    }
    highest.forEach((amount, left) => {
      if (!amount) return;
      const colour = amount > sram.capacity_bytes ? "bad" : "vector";
      chart.fill({ left, width: 1, top: y(amount), height: box.height - y(amount) }, colour, 0.4);
      chart.fill({ left, width: 1, top: y(amount), height: 1.5 }, colour);
    });
    const limit = y(sram.capacity_bytes);
    chart.line(
      [box.left, chart.width].map((x) => [x, limit]),
      "text",
      1,
      [5, 4],
    );
    chart.text(`capacity ${bytes(sram.capacity_bytes)}`, chart.width - 4, limit - 9, {
      align: "right",
      colour: "text",
    });
    shadeSelected(chart, commands, view);
  });
  chart.onPoint(
    (x) => sliceAt(jobs, view, view.box(chart), x),
    (job) => {
      const used = sram.bytes_per_job[job];
      return commands.describe(jobs[job][3], [["SRAM", `${bytes(used)}, ${percent(used / sram.capacity_bytes)}`]]);
    },
    (job) => commands.select(jobs[job][3]),
  );
  view.attach(chart);
  commands.onSelect(() => chart.redraw());
}
