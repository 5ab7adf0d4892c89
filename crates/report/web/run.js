// The page of one run: its charts and its table of commands.

import { Commands } from "./commands.js";
import { byId, element, fillSelect, pageData, swatch } from "./dom.js";
import { bytes, clamp, count, percent } from "./format.js";
import { showRoofline } from "./roofline.js";
import { extent } from "./scale.js";
import { PagedTable } from "./table.js";
import { showSram, showTimeline } from "./timeline.js";
import { TimeView } from "./zoom.js";

/** @import { Column } from "./table.js" */

/** @param {Commands} commands @returns {Column[]} */
function commandColumns(commands) {
  const all = commands.data.commands;
  const [, slowest] = extent(all.map((command) => command.runtime_ms));
  const decimals = clamp(3 - Math.floor(Math.log10(slowest)), 1, 6);
  /**
   * @param {string} heading
   * @param {(command: Command) => number} of
   * @param {(value: number) => string} spell
   * @returns {Column}
   */
  const figures = (heading, of, spell) => ({
    heading,
    kind: "number",
    key: (row) => of(all[row]),
    cell: (row) => (of(all[row]) ? spell(of(all[row])) : "–"),
  });
  const shareCell = (/** @type {number} */ row) => {
    const bar = element("span", "share", percent(commands.shareOfFrame(row)));
    bar.style.setProperty("--filled", percent(all[row].runtime_ms / slowest || 0));
    return bar;
  };
  return [
    { heading: "#", kind: "number", key: (row) => row, cell: (row) => count(row + 1) },
    { heading: "Node", kind: "name", key: (row) => all[row].name, cell: (row) => all[row].name },
    { heading: "Operators", kind: "name", key: (row) => all[row].op, cell: (row) => all[row].op },
    {
      heading: "Bound",
      kind: "text",
      key: (row) => all[row].bound,
      cell: (row) => swatch(all[row].bound, all[row].bound),
    },
    figures(
      "ms",
      (command) => command.runtime_ms,
      (ms) => ms.toFixed(decimals),
    ),
    { heading: "Share", kind: "number", key: (row) => all[row].runtime_ms, cell: shareCell },
    figures("Cycles", (command) => command.mac_cycles, count),
    figures("Util", (command) => command.utilisation ?? NaN, percent),
    figures("Weights", (command) => command.weight_bytes, bytes),
    figures("Read", (command) => command.read_bytes, bytes),
    figures("Written", (command) => command.write_bytes, bytes),
  ];
}

/** @param {Commands} commands @param {string[]} bounds @param {(index: number) => void} reveal */
function showCommandTable(commands, bounds, reveal) {
  const all = commands.data.commands;
  const table = new PagedTable(commandColumns(commands), 0, reveal);
  const searched = all.map(({ name, op, nodes }) => [name, op, ...nodes].join(" ").toLowerCase());
  const search = byId("filter", HTMLInputElement);
  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const wanted = bounds[bound.selectedIndex - 1];
    const matches = (/** @type {number} */ row) =>
      (!wanted || all[row].bound === wanted) && words.every((word) => searched[row].includes(word));
    table.show([...all.keys()].filter(matches));
  };
  const bound = fillSelect(byId("bound", HTMLSelectElement), ["any", ...bounds], 0, filter);
  search.addEventListener("input", filter);
  commands.onSelect(() => table.select(commands.selected));
  filter();
}

/** @param {RunData} data */
function showRun(data) {
  const commands = new Commands(data);
  const view = new TimeView(data.jobs[data.jobs.length - 1][1]);
  const bounds = [...new Set(data.commands.map((command) => command.bound))].sort();
  for (const legend of document.querySelectorAll(".bounds")) {
    legend.append(...bounds.map((bound) => swatch(bound, bound)));
  }
  const reveal = (/** @type {number} */ index) => {
    const own = data.jobs.filter((job) => job[3] === index);
    view.focus(own[0][0], own[own.length - 1][1]);
    commands.select(index);
    byId("timeline", HTMLElement).scrollIntoView({ block: "center" });
  };
  for (const link of document.querySelectorAll("[data-command]")) {
    link.addEventListener("click", () => reveal(Number(link.getAttribute("data-command"))));
  }
  showTimeline(commands, view);
  showSram(commands, view);
  if (data.roofline.points.length) showRoofline(commands);
  showCommandTable(commands, bounds, reveal);
}

showRun(pageData());
