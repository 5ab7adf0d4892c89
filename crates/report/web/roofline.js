// Each command's rate of arithmetic against its MACs per byte, under the limits of the chip.

import { Chart, nearestMark } from "./chart.js";
import { byId, element } from "./dom.js";
import { figure } from "./format.js";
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

/** @param {Commands} commands */
export function showRoofline(commands) {
  const { roofline } = commands.data;
  const { peak_gmacs: peak, slopes, points } = roofline;
  const ridges = slopes.flatMap(({ gb_per_s }) => [peak / gb_per_s, peak / gb_per_s / 10]);
  const [least, most] = extent([...points.map((point) => point.macs_per_byte ?? NaN), ...ridges]);
  const [slowest, fastest] = extent([...points.map((point) => point.gmacs), peak, peak / 10]);
  const [low, high] = [least / 2, most * 3];
  const across = { scale: logScale(low, high), title: roofline.x_title };
  const up = { scale: logScale(slowest / 1.6, fastest * (fastest / slowest) ** 0.1), title: "GMAC/s" };
  // The largest first, so that none hides a smaller one.
  const bySize = points.toSorted((a, b) => commands.shareOfFrame(b.command) - commands.shareOfFrame(a.command));
  /** @type {{ x: number, y: number, radius: number, point: Roofline["points"][0] }[]} */
  let marks = [];

  const keys = slopes.map(({ name, gb_per_s }, index) =>
    element("span", `swatch slope-${index}`, element("i", ""), `${name}, ${figure(gb_per_s, 3)} GB/s`),
  );
  byId("slopes", HTMLElement).append(...keys);
  const chart = new Chart("roofline", () => {
    const plot = chart.axes(across, up);
    chart.within(plot.box, () => drawRoofs(chart, plot, roofline, [low, high]));
    marks = bySize.map((point) => {
      const radius = Math.min(3 + 22 * Math.sqrt(commands.shareOfFrame(point.command)), 13);
      return { x: plot.x(point.macs_per_byte ?? high), y: plot.y(point.gmacs), radius, point };
    });
    for (const { x, y, radius, point } of marks) {
      chart.dot(x, y, radius, commands.data.commands[point.command].bound, 0.72);
      chart.ring(x, y, radius, "card", 0.75);
    }
    const selected = marks.find(({ point }) => point.command === commands.selected);
    if (selected) chart.ring(selected.x, selected.y, selected.radius + 2);
  });
  chart.onPoint(
    (x, y) => nearestMark(marks, x, y)?.point,
    ({ command, macs_per_byte, gmacs }) =>
      commands.describe(command, [
        ["Rate", `${figure(gmacs, 3)} GMAC/s`],
        ["MACs per byte", macs_per_byte === null ? "no traffic" : figure(macs_per_byte, 3)],
      ]),
    ({ command }) => commands.select(command),
  );
  commands.onSelect(() => chart.redraw());
}
