// One figure over two of a sweep's keys. A cell shows the best of the points that fall in it.

import { Chart } from "./chart.js";
import { byId, fillSelect, setText } from "./dom.js";
import { bandScale, extent } from "./scale.js";

/** @import { Figure, Key, Points } from "./points.js" */

/** A key with more values shares cells among them, which also keeps a thinned sweep from leaving holes. */
const MAX_BANDS = 48;
/** The colours from worst to best are --heat-0 to this one. */
const LAST_HEAT = 4;

/**
 * A key's levels in rising order, in bands that each take the name of their first.
 * @param {Key} key
 */
function bandsOf({ setting: { levels, choices }, words }) {
  const order = [...levels.keys()];
  if (!words) order.sort((a, b) => Number(levels[a].number) - Number(levels[b].number));
  const size = Math.ceil(levels.length / MAX_BANDS);
  const bandOfLevel = new Uint8Array(levels.length);
  order.forEach((level, place) => {
    bandOfLevel[level] = Math.floor(place / size);
  });
  const labels = order.filter((_, place) => place % size === 0).map((level) => levels[level].text);
  return { labels, isShared: size > 1, of: (/** @type {number} */ row) => bandOfLevel[choices[row]] };
}

/**
 * The best row of each cell, a feasible one before any other.
 * @param {Points} points
 * @param {Figure} shown
 * @param {(row: number) => number} cellOf
 */
function bestRows(points, shown, cellOf) {
  const sign = shown.isHigherBetter ? -1 : 1;
  const cost = (/** @type {number} */ row) =>
    points.reason(row) || Number.isNaN(shown.value(row)) ? Infinity : sign * shown.value(row);
  /** @type {Map<number, number>} */
  const best = new Map();
  for (const row of points.rows) {
    const rival = best.get(cellOf(row));
    const winsTie = rival !== undefined && cost(row) === cost(rival) && points.isOnFront(row);
    if (rival === undefined || cost(row) < cost(rival) || winsTie) best.set(cellOf(row), row);
  }
  return best;
}

/**
 * Labels the colour bar, and returns how good a value is, from 0 to 1.
 * @param {Figure} shown
 * @param {number[]} values
 */
function heatScale(shown, values) {
  const [low, high] = extent(values);
  const [worst, best] = shown.isHigherBetter ? [low, high] : [high, low];
  const isLog = low > 0 && high / low > 5;
  const warp = isLog ? Math.log : Number;
  const spell = (/** @type {number} */ value) => (values.some(Number.isFinite) ? shown.spell(value) : "–");
  setText("heat-worst", spell(worst));
  setText("heat-best", spell(best) + (isLog ? " (log scale)" : ""));
  return (/** @type {number} */ value) => (high > low ? (warp(value) - warp(worst)) / (warp(best) - warp(worst)) : 1);
}

/** @param {Chart} chart @param {import("./chart.js").Box} cell @param {number} heat @param {string} label */
function drawCell(chart, cell, heat, label) {
  const step = Math.min(Math.floor(heat * LAST_HEAT), LAST_HEAT - 1);
  chart.fill(cell, `heat-${step}`);
  chart.fill(cell, `heat-${step + 1}`, heat * LAST_HEAT - step);
  if (cell.height < 16 || chart.pen.measureText(label).width > cell.width - 6) return;
  const colour = heat > 0.55 ? "on-heat-best" : "on-heat-worst";
  chart.text(label, cell.left + cell.width / 2, cell.top + cell.height / 2, { align: "center", colour });
}

/** @param {Points} points */
export function showHeatMap(points) {
  /** @type {(x: number, y: number) => number | undefined} */
  let rowAt = () => undefined;
  const chart = new Chart("heat", () => {
    const keys = [acrossSelect, upSelect].map((select) => points.keys[select.selectedIndex]);
    const shown = points.figures[figureSelect.selectedIndex];
    const [across, up] = keys.map(bandsOf);
    const axis = (/** @type {string[]} */ labels, /** @type {Key} */ key) => ({
      scale: bandScale(labels),
      title: key.name,
    });
    const { box } = chart.axes(axis(across.labels, keys[0]), axis(up.labels, keys[1]), false);
    const [width, height] = [box.width / across.labels.length, box.height / up.labels.length];
    const cellOf = (/** @type {number} */ row) => across.of(row) * MAX_BANDS + up.of(row);
    const gap = Math.min(width, height) > 14 ? 2 : 0;
    const boxOf = (/** @type {number} */ row) => {
      const [left, right] = [0, 1].map((edge) => Math.round(box.left + (across.of(row) + edge) * width));
      const [bottom, top] = [0, 1].map((edge) => Math.round(box.top + box.height - (up.of(row) + edge) * height));
      return { left, top, width: right - left - gap, height: bottom - top - gap };
    };

    const best = bestRows(points, shown, cellOf);
    const value = (/** @type {number} */ row) => (points.reason(row) ? NaN : shown.value(row));
    const heatOf = heatScale(shown, [...best.values()].map(value));
    for (const row of best.values()) {
      const cell = boxOf(row);
      if (Number.isNaN(value(row))) chart.fill(cell, "grid");
      else drawCell(chart, cell, heatOf(value(row)), shown.text(row));
      if (!gap || !points.isOnFront(row)) continue;
      chart.dot(cell.left + 7, cell.top + 7, 3.5, "on-heat-worst");
      chart.ring(cell.left + 7, cell.top + 7, 3.5, "on-heat-best", 1);
    }
    if (points.rows.includes(points.selected)) {
      const cell = boxOf(points.selected);
      chart.pen.strokeStyle = chart.colour("text");
      chart.pen.lineWidth = 2;
      chart.pen.strokeRect(cell.left - 1, cell.top - 1, cell.width + 2, cell.height + 2);
    }
    const others = points.keys.filter((key) => !keys.includes(key)).map((key) => key.name);
    const over = [...(across.isShared || up.isShared ? ["neighbouring values"] : []), ...others].join(", ");
    setText("heat-note", best.size < points.rows.length && over ? `Each cell shows its best point over ${over}.` : "");
    rowAt = (x, y) => {
      const [column, line] = [(x - box.left) / width, (box.top + box.height - y) / height].map(Math.floor);
      return line >= 0 && line < up.labels.length ? best.get(column * MAX_BANDS + line) : undefined;
    };
  });
  const redraw = () => chart.redraw();
  /** @param {string} id @param {{ name: string }[]} fields @param {number} first */
  const choice = (id, fields, first) =>
    fillSelect(
      byId(id, HTMLSelectElement),
      fields.map((field) => field.name),
      first,
      redraw,
    );
  const [acrossSelect, upSelect] = [choice("heat-x", points.keys, 0), choice("heat-y", points.keys, 1)];
  const figureSelect = choice("heat-figure", points.figures, 0);
  chart.onPoint(
    (x, y) => rowAt(x, y),
    (row) => points.describe(row),
    (row) => points.select(row),
  );
  points.onFilter(redraw);
  points.onSelect(redraw);
}
