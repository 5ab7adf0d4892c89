// Each command's rate of arithmetic against its MACs per byte, under the limits of the chip.

import { Chart } from "./chart.js";
import { byId, element, onOwnKeys } from "./dom.js";
import { figure } from "./format.js";
import { marksAt, onPoint, stepped } from "./pointer.js";
import { extent, logScale } from "./scale.js";

/** @import { Commands } from "./commands.js" */
/** @typedef {ReturnType<Chart["axes"]>} Plot */

/** @param {Chart} chart @param {Plot} plot @param {Roofline} roofline @param {[number, number]} range */
function drawRoofs(chart, { box, x, y }, { peak_gmacs: peak, slopes }, [low, high]) {
  const ridge = slopes.length ? peak / slopes[0].gb_per_s : low;
  chart.line(
    [ridge, high].map((at) => [x(at), y(peak)]),
    "text",
    1.5,
  );
  chart.text(`peak ${figure(peak, 3)} GMAC/s`, box.left + box.width - 6, y(peak) - 10, {
    align: "right",
    colour: "text",
  });
  slopes.forEach(({ gb_per_s }, index) => {
    const { colour, dash } = index ? { colour: "weights", dash: [5, 4] } : { colour: "text", dash: [] };
    chart.line(
      [low, peak / gb_per_s].map((at) => [x(at), y(at * gb_per_s)]),
      colour,
      1.5,
      dash,
    );
  });
}

/** @param {Chart} chart @param {Commands} commands */
function drawRoofline(chart, commands) {
  const { roofline } = commands.pass;
  const { peak_gmacs: peak, slopes, points } = roofline;
  const ridges = slopes.flatMap(({ gb_per_s }) => [peak / gb_per_s, peak / gb_per_s / 10]);
  const [least, most] = extent([...points.map((point) => point.macs_per_byte ?? NaN), ...ridges]);
  const [slowest, fastest] = extent([...points.map((point) => point.gmacs), peak, peak / 10]);
  const [low, high] = [least / 2, most * 3];
  const across = logScale(low, high);
  // Commands that move no bytes have a place of their own, past the numbers.
  const [beyond, numbered] = [most * 2.2, across.ticks];
  if (points.some((point) => point.macs_per_byte === null)) {
    across.ticks = (count) => [...numbered(count).filter(([value]) => value < most), [beyond, "no bytes"]];
  }
  const plot = chart.axes(
    { scale: across, title: roofline.x_title },
    { scale: logScale(slowest / 1.6, fastest * (fastest / slowest) ** 0.1), title: "GMAC/s" },
  );
  chart.within(plot.box, () => drawRoofs(chart, plot, roofline, [low, high]));
  const marks = points.map((point) => {
    const radius = Math.min(3 + 22 * Math.sqrt(commands.shareOfFrame(point.command)), 13);
    return { x: plot.x(point.macs_per_byte ?? beyond), y: plot.y(point.gmacs), radius, ...point };
  });
  // The largest first, so that none hides a smaller one.
  for (const { x, y, radius, command } of marks.toSorted((a, b) => b.radius - a.radius)) {
    chart.dot(x, y, radius, commands.pass.commands[command].cause, 0.8);
    chart.ring(x, y, radius, "card", 0.75);
  }
  const selected = marks.find(({ command }) => command === commands.selected);
  if (selected) chart.ring(selected.x, selected.y, selected.radius + 2);
  return marks;
}

/** @param {Commands} commands */
export function showRoofline(commands) {
  /** @type {ReturnType<typeof drawRoofline>} */
  let marks = [];
  const chart = new Chart("roofline", () => {
    marks = chart.canvas.hidden ? [] : drawRoofline(chart, commands);
  });
  onPoint(chart.canvas, {
    at: (x, y) => marksAt(marks, x, y),
    isSelected: ({ command }) => command === commands.selected,
    describe: ({ command, macs_per_byte, gmacs }) =>
      commands.describe(command, [
        ["Rate", `${figure(gmacs, 3)} GMAC/s`],
        ["MACs per byte", macs_per_byte === null ? "no traffic" : figure(macs_per_byte, 3)],
      ]),
    choose: ({ command }) => commands.select(command),
  });
  const step = (/** @type {number} */ steps) => () =>
    commands.select(
      stepped(
        marks.map(({ command }) => command),
        commands.selected,
        steps,
      ),
    );
  onOwnKeys(chart.canvas, { ArrowLeft: step(-1), ArrowUp: step(-1), ArrowRight: step(1), ArrowDown: step(1) });
  commands.state.draw(() => {
    const { slopes, points } = commands.pass.roofline;
    const keys = slopes.map(({ name, gb_per_s }, index) =>
      element("span", `swatch slope-${index}`, element("i", ""), `${name}, ${figure(gb_per_s, 3)} GB/s`),
    );
    byId("slopes", HTMLElement).replaceChildren(...keys);
    chart.canvas.hidden = points.length === 0;
    chart.redraw();
  });
}
