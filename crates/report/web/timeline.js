// The timeline: a lane for the commands, and one for each engine and each way that data takes.

import { Chart } from "./chart.js";
import { bytes, time } from "./format.js";
import { onPoint } from "./pointer.js";
import { inView, shadeSelected, sliceAt } from "./slices.js";
import { AXIS_HEIGHT } from "./zoom.js";

/** @import { Box } from "./chart.js" */
/** @import { Commands } from "./commands.js" */
/** @import { TimeView } from "./zoom.js" */

const LANE_HEIGHT = 32;
const LANE_GAP = 6;
/** A slice narrower than this is merged with its neighbours, a pixel at a time. */
const OWN_BAR_PIXELS = 2;

/**
 * A bar is as high as its slice is busy.
 * @param {Chart} chart
 * @param {Box} lane
 * @param {Track} track
 * @param {Pass} pass
 * @param {TimeView} view
 */
function drawLane(chart, lane, track, { commands, labels }, view) {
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
    const colour = track.colour ?? commands[command].cause;
    const busy = busyTime / (end - start) || 0;
    if (width >= OWN_BAR_PIXELS) {
      bar(left, width > 4 ? width - 1 : width, busy, colour);
      if (track.colour || width < 56) continue;
      chart.text(labels[command], left + 5, lane.top + lane.height / 2, {
        colour: colour === "padding" ? "text" : "on-fill",
        room: width - 10,
      });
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
  const tracks = () => [
    { name: "Commands", brief: "Commands", colour: null, slices: commands.pass.jobs },
    ...commands.pass.tracks,
  ];
  const chart = new Chart("timeline", () => {
    const box = view.box(chart);
    view.drawAxis(chart);
    tracks().forEach((track, index) => {
      const lane = { ...box, top: index * LANE_HEIGHT + LANE_GAP / 2, height: LANE_HEIGHT - LANE_GAP };
      const label = chart.pen.measureText(track.name).width < box.left - 6 ? track.name : track.brief;
      chart.text(label, 0, lane.top + lane.height / 2, { colour: "text", room: box.left - 2 });
      chart.fill(lane, "text", 0.035);
      drawLane(chart, lane, track, commands.pass, view);
    });
    shadeSelected(chart, commands, view);
  });
  onPoint(chart.canvas, {
    at: (x, y) => {
      const track = tracks()[Math.floor(y / LANE_HEIGHT)];
      const index = track && sliceAt(track.slices, view, view.box(chart), x);
      return index === undefined ? [] : [{ track, slice: track.slices[index] }];
    },
    isSelected: ({ slice }) => slice[3] === commands.selected,
    describe: ({ track, slice: [start, end, busy, command, moved] }) => {
      const waiting = end - start - busy > 0.002 ? `, waiting for ${time(end - start - busy, 3)}` : "";
      const what = `${moved ? `${bytes(moved)} in ` : ""}${time(end - start)} from ${time(start)}${waiting}`;
      return commands.describe(command, [[track.colour ? track.name : "Runs", what]]);
    },
    choose: ({ slice }) => commands.select(slice[3]),
  });
  view.attach(chart);
  commands.state.draw(() => {
    chart.canvas.style.height = `${tracks().length * LANE_HEIGHT + AXIS_HEIGHT}px`;
    chart.redraw();
  });
}
