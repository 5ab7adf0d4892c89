// A sweep's points on two axes of the reader's choice, with the front.

import { Chart, nearestMark } from "./chart.js";
import { byId, element, fillSelect, swatch } from "./dom.js";
import { bandScale, extent, scaleAround } from "./scale.js";

/** @import { Field, Points } from "./points.js" */
/** @typedef {{ x: number, y: number, row: number }} Mark */

const SERIES = ["compute", "weights", "vector", "streams", "reformat", "host", "memory", "setup"];

/**
 * The selectors of one axis.
 * @param {string} id
 * @param {Field[]} fields
 * @param {Field} first
 * @param {Points} points
 * @param {() => void} onChange
 */
function axisControl(id, fields, first, points, onChange) {
  const log = byId(`${id}-log`, HTMLInputElement);
  const suggestScale = () => {
    const field = fields[select.selectedIndex];
    const [low, high] = extent(points.data.rows.pareto.map((_, row) => field.value(row)));
    log.disabled = Boolean(field.words) || low <= 0;
    log.checked = !log.disabled && high / low > 8;
    onChange();
  };
  const names = fields.map((field) => field.name);
  const select = fillSelect(byId(id, HTMLSelectElement), names, fields.indexOf(first), suggestScale);
  log.addEventListener("change", onChange);
  suggestScale();
  return () => {
    const field = fields[select.selectedIndex];
    const scale = field.words ? bandScale(field.words) : scaleAround(extent(points.rows.map(field.value)), log.checked);
    return { field, scale, title: field.name };
  };
}

/**
 * For each workload, the steps through the front's points that are best in the two axes alone. None unless both axes
 * are objectives, since only then is one side of the line better.
 * @param {Points} points @param {Mark[]} front @param {Field[]} axes
 */
function staircases(points, front, axes) {
  const [across, up] = axes.map((axis) => points.data.objectives.find(({ column }) => column === axis.name));
  if (!across || !up || across === up) return [];
  // Pixels grow rightwards and downwards.
  const [signX, signY] = [across.maximise ? -1 : 1, up.maximise ? 1 : -1];
  const workloads = points.keys.filter((key) => key.setting.is_workload);
  /** @type {Map<string, Mark[]>} */
  const lines = new Map();
  for (const mark of front.toSorted((a, b) => signX * (a.x - b.x) || signY * (a.y - b.y))) {
    const workload = workloads.map((key) => key.value(mark.row)).join();
    const line = lines.get(workload) ?? [];
    const last = line.at(-1);
    if (!last) lines.set(workload, [mark]);
    else if (signY * mark.y < signY * last.y) line.push({ ...last, x: mark.x }, mark);
  }
  return [...lines.values()];
}

/**
 * One mark for each spot, so that drawing costs no more than the chart has room for.
 * @param {Mark[]} marks
 */
function onePerSpot(marks) {
  return [...new Map(marks.map((mark) => [(mark.x >> 1) * 4096 + (mark.y >> 1), mark])).values()];
}

/**
 * The first two objectives, latency upwards; or else whatever varies.
 * @param {Points} points
 * @param {Field[]} fields
 */
function firstAxes(points, fields) {
  const objectives = points.data.objectives.flatMap(({ column }) => fields.filter((field) => field.name === column));
  const [up, across = up] = new Set([...objectives, ...points.keys, ...fields]);
  return { up, across };
}

/**
 * Fills the legend, and returns the colour of a row.
 * @param {Points} points
 * @param {() => void} onChange
 */
function colourControl(points, onChange) {
  const keys = points.keys.filter((key) => key.setting.levels.length <= SERIES.length);
  const showLegend = () => {
    const levels = keys[select.selectedIndex - 1]?.setting.levels ?? [];
    const marks = ["front", "beaten", "infeasible"].map((kind) =>
      element("span", `swatch ${kind}`, element("i", ""), kind),
    );
    const series = levels.map((level, index) => swatch(SERIES[index], level.text));
    const legend = byId("scatter-legend", HTMLElement);
    legend.replaceChildren(...marks, ...series);
    legend.classList.toggle("by-key", series.length > 0);
    onChange();
  };
  const first = keys.findLastIndex((key) => key.words) + 1;
  const select = fillSelect(
    byId("colour", HTMLSelectElement),
    ["none", ...keys.map((key) => key.name)],
    first,
    showLegend,
  );
  showLegend();
  return () => {
    const key = keys[select.selectedIndex - 1];
    return (/** @type {number} */ row) => {
      if (key) return SERIES[key.setting.choices[row]];
      return points.isOnFront(row) ? "compute" : "setup";
    };
  };
}

/** @param {Points} points */
export function showScatter(points) {
  /** @type {Mark[]} */
  let drawn = [];
  const chart = new Chart("scatter", () => {
    const [across, up, colourOf] = [acrossAxis(), upAxis(), colours()];
    const plot = chart.axes(across, up);
    const marks = points.rows
      .map((row) => ({ x: plot.x(across.field.value(row)), y: plot.y(up.field.value(row)), row }))
      .filter(({ x, y }) => Number.isFinite(x + y));
    const withStatus = (/** @type {string} */ status) => marks.filter(({ row }) => points.status(row) === status);
    const front = withStatus("front");
    const [infeasible, beaten, best] = [withStatus("infeasible"), withStatus("beaten"), front].map(onePerSpot);
    const radius = infeasible.length + beaten.length + best.length > 1500 ? 1.8 : 3.2;

    for (const { x, y } of infeasible) chart.ring(x, y, radius, "infeasible", 1);
    for (const { x, y, row } of beaten) chart.dot(x, y, radius, colourOf(row), 0.4);
    const isCrowded = best.length > 150;
    if (isCrowded) for (const { x, y, row } of best) chart.dot(x, y, 2.4, colourOf(row), 0.7);
    for (const line of staircases(points, front, [across.field, up.field])) {
      chart.line(
        line.map(({ x, y }) => [x, y]),
        "text",
        1.2,
      );
    }
    for (const { x, y, row } of isCrowded ? [] : best) {
      chart.dot(x, y, 5, colourOf(row));
      chart.ring(x, y, 5, "card", 1);
    }
    const selected = marks.find(({ row }) => row === points.selected);
    if (selected) chart.ring(selected.x, selected.y, 8);
    drawn = [...infeasible, ...beaten, ...best];
  });
  const redraw = () => chart.redraw();
  const fields = [...points.figures, ...points.keys];
  const first = firstAxes(points, fields);
  const acrossAxis = axisControl("x", fields, first.across, points, redraw);
  const upAxis = axisControl("y", fields, first.up, points, redraw);
  const colours = colourControl(points, redraw);
  chart.onPoint(
    (x, y) => nearestMark(drawn, x, y)?.row,
    (row) => points.describe(row),
    (row) => points.select(row),
  );
  points.onFilter(redraw);
  points.onSelect(redraw);
}
