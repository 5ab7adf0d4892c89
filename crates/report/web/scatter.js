// A sweep's points on two axes of the reader's choice, with the front.
// Its part of the state is `x`, `y`, `x-log`, `y-log` and `colour`.

import { Chart } from "./chart.js";
import { byId, element, onChoice, onOwnKeys, setText, swatch } from "./dom.js";
import { count } from "./format.js";
import { marksAt, onPoint, stepped } from "./pointer.js";
import { bandScale, extent, scaleAround } from "./scale.js";

/** @import { Field } from "./fields.js" */
/** @import { Points } from "./points.js" */
/** @typedef {{ x: number, y: number, row: number }} Mark */

/** The style sheet has --series-0 and so on. */
const SERIES_COUNT = 8;
/** A key with at most so many values has its ticks on them. */
const MAX_OWN_TICKS = 16;

/**
 * The first objective upwards and the last across, which by default are speed and area; or else whatever varies.
 * @param {Points} points
 * @param {Field[]} fields
 */
function firstAxes(points, fields) {
  const objectives = points.objectives.filter((it) => fields.includes(it));
  const [y, x = y] = new Set([...objectives.slice(0, 1), ...objectives.toReversed(), ...points.keys, ...fields]);
  return { x, y };
}

/**
 * Binds the selectors of one axis, and returns how to read it.
 * @param {"x" | "y"} id
 * @param {Points} points
 */
function axisControl(id, points) {
  const { state } = points;
  /** @type {Field[]} */
  const fields = [...points.figures, ...points.keys];
  const read = () => {
    const field = fields.find(({ name }) => name === state.get(id)) ?? firstAxes(points, fields)[id];
    const [low, high] = extent(points.view.rows.map(field.value));
    const canLog = !field.words && low > 0;
    const isLog = canLog && Boolean(state.number(`${id}-log`) ?? high / low > 8);
    const scale = field.words ? bandScale(field.words) : scaleAround([low, high], isLog);
    const levels = field.words ? [] : (field.setting?.levels ?? []);
    const inside = levels.filter(({ number }) => Number(number) >= low && Number(number) <= high);
    if (inside.length && inside.length <= MAX_OWN_TICKS)
      scale.ticks = () => inside.map((it) => [Number(it.number), it.text]);
    return { field, scale, title: field.name + (field.unit ? `, ${field.unit}` : ""), canLog, isLog };
  };
  const showFields = onChoice(id, (place) => state.set({ [id]: fields[place].name }));
  const log = byId(`${id}-log`, HTMLInputElement);
  log.addEventListener("change", () => state.set({ [`${id}-log`]: Number(log.checked) }));
  points.draw(() => {
    const { field, canLog, isLog } = read();
    showFields(
      fields.map(({ name }) => name),
      fields.indexOf(field),
    );
    [log.disabled, log.checked] = [!canLog, isLog];
  });
  return read;
}

/**
 * Binds the selector and the legend, and returns how to read the key that gives the colours.
 * @param {Points} points
 */
function colourControl(points) {
  const { state } = points;
  const keys = points.keys.filter((key) => key.setting.levels.length <= SERIES_COUNT);
  const read = () =>
    state.get("colour") ? keys.find(({ name }) => name === state.get("colour")) : keys.findLast((key) => key.words);
  const showKeys = onChoice("colour", (place) => state.set({ colour: keys[place - 1]?.name ?? "none" }));
  points.draw(() => {
    const key = read();
    showKeys(["none", ...keys.map(({ name }) => name)], key ? keys.indexOf(key) + 1 : 0);
    const marks = ["front", "beaten", "infeasible"].map((kind) =>
      element("span", `swatch ${kind}`, element("i", ""), kind),
    );
    const series = (key?.setting.levels ?? []).map((level, index) => swatch(`series-${index}`, level.text));
    const legend = byId("scatter-legend", HTMLElement);
    legend.replaceChildren(...marks, ...series);
    legend.classList.toggle("by-key", series.length > 0);
  });
  return read;
}

/**
 * For each workload, the steps through the feasible points that are best in the two axes alone. None unless each axis
 * has a better end.
 * @param {Points} points
 * @param {Mark[]} marks
 * @param {Field[]} axes
 */
function staircases(points, marks, [across, up]) {
  if (!across.sign || !up.sign || across === up) return [];
  // Pixels grow rightwards and downwards.
  const [signX, signY] = [across.sign, -up.sign];
  /** @type {Map<string, Mark[]>} */
  const lines = new Map();
  for (const mark of marks.toSorted((a, b) => signX * (a.x - b.x) || signY * (a.y - b.y))) {
    const line = lines.get(points.workloads[mark.row]) ?? [];
    const last = line.at(-1);
    if (!last) lines.set(points.workloads[mark.row], [mark]);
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
 * @param {Chart} chart
 * @param {Points} points
 * @param {Mark[]} marks
 * @param {Field[]} axes
 * @param {Setting} [colouring]
 */
function drawMarks(chart, points, marks, axes, colouring) {
  const { front } = points.view;
  const colourOf = (/** @type {number} */ row) =>
    colouring ? `series-${colouring.choices[row]}` : front.has(row) ? "accent" : "beaten";
  const [infeasible, beaten, best] = ["infeasible", "beaten", "front"].map((status) =>
    onePerSpot(marks.filter(({ row }) => points.status(row, front) === status)),
  );
  const radius = infeasible.length + beaten.length + best.length > 1500 ? 1.8 : 3.2;
  for (const { x, y } of infeasible) chart.ring(x, y, radius, "infeasible", 1);
  for (const { x, y, row } of beaten) chart.dot(x, y, radius, colourOf(row), 0.4);
  const isCrowded = best.length > 150;
  if (isCrowded) for (const { x, y, row } of best) chart.dot(x, y, 2.4, colourOf(row), 0.7);
  for (const line of staircases(
    points,
    marks.filter(({ row }) => !points.reason(row)),
    axes,
  )) {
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
  const { selected } = points;
  const ringed = marks.find(({ row }) => row === selected);
  if (ringed) chart.ring(ringed.x, ringed.y, 8);
}

/** @param {Points} points */
export function showScatter(points) {
  const [readAcross, readUp, readColour] = [axisControl("x", points), axisControl("y", points), colourControl(points)];
  /** @type {Mark[]} */
  let marks = [];
  const chart = new Chart("scatter", () => {
    const [across, up, { rows }] = [readAcross(), readUp(), points.view];
    if (!rows.length) {
      marks = [];
      setText("scatter-note", "");
      return chart.text("No point passes the filters.", chart.width / 2, chart.height / 2, { align: "center" });
    }
    const plot = chart.axes(across, up);
    marks = rows
      .map((row) => ({ x: plot.x(across.field.value(row)), y: plot.y(up.field.value(row)), row }))
      .filter(({ x, y }) => Number.isFinite(x + y));
    const axes = [across.field, up.field];
    drawMarks(chart, points, marks, axes, readColour()?.setting);
    const lacking = [...new Set(axes)].filter(({ value }) => rows.some((row) => Number.isNaN(value(row))));
    const names = lacking.map(({ name }) => name).join(" or ");
    const undrawn = names && `Not drawn, having no figure for ${names}: ${count(rows.length - marks.length)}. `;
    setText("scatter-note", undrawn + (points.mayLackBests ? "Points that this page lacks may beat this front. " : ""));
  });
  onPoint(chart.canvas, {
    at: (x, y) => marksAt(marks, x, y),
    isSelected: ({ row }) => row === points.selected,
    describe: ({ row }) => points.describe(row),
    choose: ({ row }) => points.select(row),
  });
  const step = (/** @type {number} */ steps) => () => {
    const { front } = points.view;
    const along = marks.filter(({ row }) => front.has(row)).sort((a, b) => a.x - b.x || a.y - b.y);
    points.select(
      stepped(
        along.map(({ row }) => row),
        points.selected,
        steps,
      ),
    );
  };
  onOwnKeys(chart.canvas, { ArrowLeft: step(-1), ArrowUp: step(-1), ArrowRight: step(1), ArrowDown: step(1) });
  points.draw(() => chart.redraw());
}
