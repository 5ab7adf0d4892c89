// One figure over two of a sweep's keys, for one workload. A cell shows the best point in it.
// Its part of the state is `heat-x`, `heat-y` and `heat-figure`.

import { Chart } from "./chart.js";
import { byId, onChoice, onOwnKeys, setText } from "./dom.js";
import { costOf } from "./fields.js";
import { onPoint } from "./pointer.js";
import { workloadName } from "./points.js";
import { bandScale, extent } from "./scale.js";

/** @import { Box } from "./chart.js" */
/** @import { Figure, Key } from "./fields.js" */
/** @import { Points } from "./points.js" */
/** @typedef {{ across: Key, up: Key, shown: Figure }} Choices */
/** @typedef {{ column: number, line: number, row: number, onFront: number[] }} Cell */

/** The colours from worst to best are --heat-0 to this one. */
const LAST_HEAT = 4;

/** @param {Key} key @param {number} row */
function bandOf({ setting: { levels, choices } }, row) {
  return levels[choices[row]].band;
}

/**
 * A name for each row's workload, but for the part of it that the axes already tell apart.
 * @param {Points} points
 * @param {Choices} choices
 */
function workloadOffAxes(points, { across, up }) {
  const keys = points.workloadKeys.filter((key) => key !== across && key !== up);
  return (/** @type {number} */ row) => workloadName(keys, row);
}

/**
 * Each with its best row: a feasible one before any other, and in a tie, one on the front.
 * @param {Points} points
 * @param {Choices} choices
 */
function cellsOf(points, choices) {
  const [{ rows, front }, { leading }, workloadOf] = [points.view, points, workloadOffAxes(points, choices)];
  const workload = leading === undefined ? "" : workloadOf(leading);
  const cost = (/** @type {number} */ row) => (points.reason(row) ? Infinity : costOf(choices.shown, row));
  /** @type {Map<string, Cell>} */
  const cells = new Map();
  for (const row of rows.filter((each) => workloadOf(each) === workload)) {
    const [column, line] = [bandOf(choices.across, row), bandOf(choices.up, row)];
    const cell = cells.get(`${column} ${line}`) ?? { column, line, row, onFront: [] };
    if (cost(row) < cost(cell.row)) cell.row = row;
    if (front.has(row)) cell.onFront.push(row);
    cells.set(`${column} ${line}`, cell);
  }
  return [...cells.values()];
}

/**
 * Labels the colour bar, and returns how good a value is, from 0 to 1.
 * @param {Figure} shown
 * @param {number[]} values
 */
function heatScale(shown, values) {
  const [low, high] = extent(values);
  const [worst, best] = shown.sign < 0 ? [low, high] : [high, low];
  const isLog = low > 0 && high / low > 5;
  const warp = isLog ? Math.log : Number;
  const spell = (/** @type {number} */ value) => (values.some(Number.isFinite) ? shown.spell(value) : "–");
  setText("heat-worst", spell(worst));
  setText("heat-best", spell(best) + (isLog ? " (log scale)" : ""));
  return (/** @type {number} */ value) => (high > low ? (warp(value) - warp(worst)) / (warp(best) - warp(worst)) : 1);
}

/** @param {Chart} chart @param {Box} cell @param {number} heat @param {string} label */
function drawCell(chart, cell, heat, label) {
  const step = Math.min(Math.floor(heat * LAST_HEAT), LAST_HEAT - 1);
  chart.fill(cell, `heat-${step}`);
  chart.fill(cell, `heat-${step + 1}`, heat * LAST_HEAT - step);
  if (cell.height < 16 || chart.pen.measureText(label).width > cell.width - 6) return;
  const colour = heat > 0.55 ? "on-heat-best" : "on-heat-worst";
  chart.text(label, cell.left + cell.width / 2, cell.top + cell.height / 2, { align: "center", colour });
}

/** @param {Points} points @param {Choices} choices @param {Cell[]} cells */
function heatNote(points, { across, up, shown }, cells) {
  const others = points.keys.filter((key) => key !== across && key !== up && !key.setting.is_workload);
  const isBanded = [across, up].some(({ setting }) => setting.levels.some((it) => setting.bands[it.band] !== it.text));
  const over = [...(isBanded ? ["its range"] : []), ...others.map(({ name }) => name)].join(", ");
  const notes = [
    "A dot marks a cell with a point of the front, which further clicks on it select.",
    cells.some(({ row }) => points.reason(row)) && "Grey is infeasible.",
    cells.some(({ row }) => !points.reason(row) && Number.isNaN(shown.value(row))) && "An outline has no figure.",
    over && `Each cell shows the best of its points over ${over}.`,
    points.data.lacks === "beaten" && "Only the front is here: a beaten point may be better in this figure.",
    points.data.lacks === "some" &&
      (points.mayLackBests || !shown.hasBests) &&
      "These are of a sample: the sweep may have better points.",
  ];
  return notes.filter(Boolean).join(" ");
}

/**
 * Returns the cells, each with its place.
 * @param {Chart} chart
 * @param {Points} points
 * @param {Choices} choices
 */
function drawHeatMap(chart, points, choices) {
  const { across, up, shown } = choices;
  const axis = (/** @type {Key} */ { name, setting }) => ({ scale: bandScale(setting.bands), title: name });
  const { box } = chart.axes(axis(across), axis(up), false);
  const [width, height] = [box.width / across.setting.bands.length, box.height / up.setting.bands.length];
  const gap = Math.min(width, height) > 14 ? 2 : 0;
  const cells = cellsOf(points, choices).map((cell) => {
    const [left, right] = [0, 1].map((edge) => Math.round(box.left + (cell.column + edge) * width));
    const [bottom, top] = [0, 1].map((edge) => Math.round(box.top + box.height - (cell.line + edge) * height));
    return { ...cell, left, top, width: right - left - gap, height: bottom - top - gap };
  });
  const value = (/** @type {Cell} */ { row }) => (points.reason(row) ? NaN : shown.value(row));
  const heatOf = heatScale(shown, cells.map(value));
  for (const cell of cells) {
    if (points.reason(cell.row)) chart.fill(cell, "line");
    else if (!Number.isNaN(value(cell))) drawCell(chart, cell, heatOf(value(cell)), shown.text(cell.row));
    else {
      chart.outline(cell, "line", 1);
      const [x, y] = [cell.left + cell.width / 2, cell.top + cell.height / 2];
      if (cell.width > 60 && cell.height >= 16) chart.text("no figure", x, y, { align: "center" });
    }
    if (!cell.onFront.length) continue;
    const inset = Math.min(7, cell.width / 2, cell.height / 2);
    chart.dot(cell.left + inset, cell.top + inset, Math.max(inset / 2, 2), "on-heat-worst");
    chart.ring(cell.left + inset, cell.top + inset, Math.max(inset / 2, 2), "on-heat-best", 1);
  }
  const { selected } = points;
  const isSelected = (/** @type {Cell} */ { column, line }) =>
    selected !== undefined && column === bandOf(across, selected) && line === bandOf(up, selected);
  const current = cells.find(isSelected);
  if (current) chart.outline(current, "text", 2);
  setText("heat-note", heatNote(points, choices, cells));
  return { cells, current };
}

/**
 * Binds the selectors, and returns how to read them.
 * @param {Points} points
 */
function heatControls(points) {
  const { state, keys, figures } = points;
  /** @template {{ name: string }} Field @param {string} id @param {Field[]} fields @param {Field} first */
  const control = (id, fields, first) => {
    const read = () => fields.find(({ name }) => name === state.get(id)) ?? first;
    const show = onChoice(id, (place) => state.set({ [id]: fields[place].name }));
    state.draw(() =>
      show(
        fields.map(({ name }) => name),
        fields.indexOf(read()),
      ),
    );
    return read;
  };
  const [first, second] = keys.toSorted((a, b) => Number(a.setting.is_workload) - Number(b.setting.is_workload));
  const [across, up] = [control("heat-x", keys, first), control("heat-y", keys, second)];
  const shown = control("heat-figure", figures, figures.find((it) => it === points.objectives[0]) ?? figures[0]);
  const read = () => ({ across: across(), up: up(), shown: shown() });

  const bests = () => {
    const workloadOf = workloadOffAxes(points, read());
    const byName = new Map(points.view.rows.toReversed().map((row) => [workloadOf(row), row]));
    return [...byName].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  };
  const showWorkloads = onChoice("heat-workload", (place) =>
    state.set({ workload: points.workloads[bests()[place][1]], point: null }),
  );
  points.draw(() => {
    const [names, { leading }] = [bests().map(([name]) => name), points];
    showWorkloads(names, leading === undefined ? -1 : names.indexOf(workloadOffAxes(points, read())(leading)));
    byId("heat-workload", HTMLElement).closest("label")?.toggleAttribute("hidden", !names[0]);
  });
  return read;
}

/** @param {Points} points */
export function showHeatMap(points) {
  const read = heatControls(points);
  /** @type {ReturnType<typeof drawHeatMap>} */
  let drawn = { cells: [], current: undefined };
  const chart = new Chart("heat", () => {
    drawn = drawHeatMap(chart, points, read());
  });
  onPoint(chart.canvas, {
    at: (x, y) =>
      drawn.cells
        .filter((it) => x >= it.left && x < it.left + it.width && y >= it.top && y < it.top + it.height)
        .flatMap(({ row, onFront }) => [...new Set([row, ...onFront])]),
    isSelected: (row) => row === points.selected,
    describe: (row) => points.describe(row),
    choose: (row) => points.select(row),
  });
  /** @param {"column" | "line"} along @param {"column" | "line"} kept @param {number} sign */
  const step = (along, kept, sign) => () => {
    const { cells, current } = drawn;
    const ahead = cells.filter(
      (it) => current && it[kept] === current[kept] && sign * (it[along] - current[along]) > 0,
    );
    const [next] = (current ? ahead : [...cells]).sort((a, b) => sign * (a[along] - b[along]));
    if (next) points.select(next.row);
  };
  onOwnKeys(chart.canvas, {
    ArrowLeft: step("column", "line", -1),
    ArrowRight: step("column", "line", 1),
    ArrowDown: step("line", "column", -1),
    ArrowUp: step("line", "column", 1),
  });
  points.draw(() => chart.redraw());
}
