// The page of a sweep: its headline figures, its table and the selected point.

import { byId, element, onKeys, onPress, pageData, setText, showDock } from "./dom.js";
import { showFilters } from "./filters.js";
import { count, figure } from "./format.js";
import { showHeatMap } from "./heatmap.js";
import { Points } from "./points.js";
import { extent } from "./scale.js";
import { showScatter } from "./scatter.js";
import { State } from "./state.js";
import { PagedTable } from "./table.js";

/** @import { Field } from "./fields.js" */
/** @import { Column } from "./table.js" */

/** A label, a figure, its unit, and which end of its range is the best. */
const HEADLINES = /** @type {const} */ ([
  ["Fastest", "latency_ms", "ms", 0],
  ["Soonest first token", "first_token_ms", "ms", 0],
  ["Fastest decode", "decode_tokens_per_s", "tokens/s", 1],
  ["Least energy", "energy_mj", "mJ", 0],
  ["Smallest", "area_mm2", "mm²", 0],
]);

/** @param {Points} points */
function showTiles(points) {
  /** @param {string} label @param {string} amount @param {string} detail */
  const tile = (label, amount, detail) =>
    element("div", "tile", element("span", "", label), element("b", "", amount), element("span", "", detail));
  points.draw(() => {
    const [{ rows, front }, workload] = [points.view, points.workloads[points.leading ?? -1]];
    const rivals = [...front].filter((row) => points.workloads[row] === workload);
    const scope = workload ? `on the front of ${workload}` : "on the front";
    const where = points.mayLackBests ? `${scope}, in this sample` : scope;
    const bests = HEADLINES.flatMap(([label, name, unit, end]) => {
      const field = points.figures.find((each) => each.name === name);
      const values = rivals.map((row) => field?.value(row) ?? NaN);
      // A figure that only some profiles have would pass for the best of all.
      if (!values.length || values.some(Number.isNaN)) return [];
      return [tile(label, `${figure(extent(values)[end])} ${unit}`, where)];
    });
    byId("tiles", HTMLElement).replaceChildren(
      tile("Points shown", count(rows.length), `of ${count(points.all.length)}`),
      tile(
        "On the front",
        count(front.size),
        points.mayLackBests ? "of this sample; the sweep may beat some" : "that no other of them beats",
      ),
      ...bests,
    );
  });
}

/** @param {Points} points */
function showSelectedPoint(points) {
  const box = byId("command", HTMLElement);
  const commands = () => (points.selected === undefined ? [] : points.commands(points.selected));
  points.draw(() => {
    const { selected } = points;
    showDock(selected === undefined ? undefined : points.describe(selected));
    const spans = (/** @type {string[]} */ parts) => parts.flatMap((part) => [" ", element("span", "", part)]).slice(1);
    box.replaceChildren(
      ...commands()
        .flatMap((parts) => ["\n", ...spans(parts)])
        .slice(1),
    );
    setText("copy", "Copy the command");
  });
  const clear = () => points.select(undefined);
  onPress("clear", clear);
  onKeys({ Escape: clear });
  onPress("copy", async () => {
    try {
      await navigator.clipboard.writeText(box.textContent ?? "");
      setText("copy", "Copied");
    } catch {
      // A page that is served over plain HTTP, as CI artefacts often are, has no clipboard.
      getSelection()?.selectAllChildren(box);
      setText("copy", "Press Ctrl+C");
    }
  });
}

/** @param {Points} points */
function showPointTable(points) {
  const statusCell = (/** @type {number} */ row) =>
    element("span", `swatch ${points.status(row)}`, element("i", ""), points.status(row));
  const rank = (/** @type {number} */ row) => ["front", "beaten", "infeasible"].indexOf(points.status(row));
  // The objectives come first. A figure that never changes is left to the selected point.
  const isObjective = (/** @type {Field} */ field) => points.objectives.includes(field);
  const varies = (/** @type {Field} */ { value }) => new Set(extent(points.all.map(value))).size > 1;
  const others = points.figures.filter((field) => !isObjective(field) && varies(field));
  /** @type {Column[]} */
  const columns = [...points.keys, ...points.figures.filter(isObjective), ...others].map((field) => {
    const { name, value, text, words, sign } = field;
    return { heading: name, kind: words ? "text" : "number", key: value, cell: text, startsHigh: sign < 0 };
  });
  new PagedTable(points.state, [{ heading: "Point", kind: "text", key: rank, cell: statusCell }, ...columns], {
    version: () => points.filters(),
    visible: () => points.view.rows,
    selected: () => points.selected,
    select: (row) => points.select(row),
  });
}

/** @param {SweepData} data */
function showSweep(data) {
  const points = new Points(new State(), data);
  showTiles(points);
  showFilters(points);
  showScatter(points);
  if (points.keys.length > 1) showHeatMap(points);
  else byId("heat", HTMLElement).closest("section")?.remove();
  showPointTable(points);
  showSelectedPoint(points);
}

showSweep(pageData());
