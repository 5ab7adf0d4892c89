// The page of a sweep: its filters, its charts, the selected point and the table.

import { byId, element, factList, fillSelect, onPress, pageData, setText } from "./dom.js";
import { showHeatMap } from "./heatmap.js";
import { Points } from "./points.js";
import { extent } from "./scale.js";
import { showScatter } from "./scatter.js";
import { PagedTable } from "./table.js";

/** @import { Field } from "./points.js" */
/** @import { Column } from "./table.js" */

/** A key with more values than this gets no filter. */
const MAX_FILTER_LEVELS = 200;

/** @param {Points} points */
function showFilters(points) {
  const keys = points.keys.filter((key) => key.setting.levels.length <= MAX_FILTER_LEVELS);
  const frontOnly = byId("front-only", HTMLInputElement);
  const apply = () => {
    const wanted = selects.map((select) => select.selectedIndex - 1);
    const hasLevels = (/** @type {number} */ row) =>
      keys.every((key, index) => wanted[index] < 0 || key.setting.choices[row] === wanted[index]);
    const isFrontOnly = frontOnly.checked;
    points.filter((row) => (!isFrontOnly || points.isOnFront(row)) && hasLevels(row));
    setText("tally", points.tally());
  };
  const selects = keys.map((key) => {
    const select = fillSelect(
      element("select", ""),
      ["all", ...key.setting.levels.map((level) => level.text)],
      0,
      apply,
    );
    byId("filters", HTMLElement).append(element("label", "", key.name, select));
    return select;
  });
  frontOnly.addEventListener("change", apply);
  apply();
}

/** @param {Points} points */
function showSelectedPoint(points) {
  const command = byId("command", HTMLElement);
  points.onSelect(() => {
    const { title, facts } = points.describe(points.selected);
    byId("point", HTMLElement).replaceChildren(element("strong", "", title), factList(facts));
    const spans = (/** @type {string[]} */ parts) => parts.flatMap((part) => [" ", element("span", "", part)]).slice(1);
    const lines = points.commands(points.selected).flatMap((parts) => [element("br", "", ""), ...spans(parts)]);
    command.replaceChildren(...lines.slice(1));
    setText("copy", "Copy");
  });
  onPress("copy", async () => {
    try {
      const lines = points.commands(points.selected).map((parts) => parts.join(" "));
      await navigator.clipboard.writeText(lines.join("\n"));
      setText("copy", "Copied");
    } catch {
      // A page that is served over plain HTTP, as CI artefacts often are, has no clipboard.
      getSelection()?.selectAllChildren(command);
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
  const isObjective = (/** @type {Field} */ { name }) => points.data.objectives.some(({ column }) => column === name);
  const varies = (/** @type {Field} */ { value }) => new Set(extent(points.rows.map(value))).size > 1;
  const others = points.figures.filter((field) => !isObjective(field) && varies(field));
  const figures = [...points.figures.filter(isObjective), ...others];
  /** @type {Column[]} */
  const columns = [...points.keys, ...figures].map(({ name, value, text, words }) => {
    return { heading: name, kind: words ? "name" : "number", key: words ? text : value, cell: text };
  });
  columns.unshift({ heading: "Point", kind: "text", key: rank, cell: statusCell });
  const table = new PagedTable(columns, figures.length ? points.keys.length + 1 : 0, (row) => {
    points.select(row);
    byId("command", HTMLElement).scrollIntoView({ block: "nearest" });
  });
  points.onFilter(() => table.show(points.rows));
  points.onSelect(() => table.select(points.selected));
}

/** @param {SweepData} data */
function showSweep(data) {
  const points = new Points(data);
  showScatter(points);
  if (points.keys.length > 1) showHeatMap(points);
  else byId("heat", HTMLElement).closest("section")?.remove();
  showSelectedPoint(points);
  showPointTable(points);
  showFilters(points);
  const latency = points.figures[0].value;
  const front = points.rows.filter((row) => points.isOnFront(row));
  points.select(front.reduce((best, row) => (latency(row) < latency(best) ? row : best), front[0] ?? 0));
}

showSweep(pageData());
