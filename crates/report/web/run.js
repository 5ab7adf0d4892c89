// The page of one run: its phases, its charts, its table of commands and the selected one.

import { Commands } from "./commands.js";
import { byId, element, onChoice, onKeys, onPress, pageData, showDock, swatch } from "./dom.js";
import { bytes, clamp, count, percent } from "./format.js";
import { showMemories } from "./memories.js";
import { showRoofline } from "./roofline.js";
import { extent } from "./scale.js";
import { remembered, State } from "./state.js";
import { PagedTable } from "./table.js";
import { showTimeline } from "./timeline.js";
import { TimeView } from "./zoom.js";

/** @import { Column } from "./table.js" */

/** @param {Commands} commands @returns {Column[]} */
function commandColumns(commands) {
  const at = (/** @type {number} */ row) => commands.pass.commands[row];
  const slowest = remembered(
    () => commands.phase,
    () => extent(commands.pass.commands.map((command) => command.runtime_ms))[1],
  );
  /** @param {string} heading @param {(command: Command) => string} of @returns {Column} */
  const words = (heading, of) => ({ heading, kind: "name", key: (row) => of(at(row)), cell: (row) => of(at(row)) });
  /**
   * @param {string} heading
   * @param {(command: Command) => number} of
   * @param {(value: number, row: number) => Node | string} spell
   * @returns {Column}
   */
  const figures = (heading, of, spell) => ({
    heading,
    kind: "number",
    startsHigh: true,
    key: (row) => of(at(row)),
    cell: (row) => (of(at(row)) ? spell(of(at(row)), row) : "–"),
  });
  const runtime = (/** @type {Command} */ command) => command.runtime_ms;
  const shareBar = (/** @type {number} */ ms, /** @type {number} */ row) => {
    const bar = element("span", "share", percent(commands.shareOfFrame(row)));
    bar.style.setProperty("--filled", percent(ms / slowest()));
    return bar;
  };
  return [
    { heading: "#", kind: "number", key: (row) => row, cell: (row) => count(row + 1) },
    { ...words("Node", ({ name }) => name), cell: (row) => commands.pass.labels[row] },
    figures("ms", runtime, (ms) => ms.toFixed(clamp(3 - Math.floor(Math.log10(slowest())), 1, 6))),
    figures("Share", runtime, shareBar),
    { ...words("Cause", ({ cause }) => cause), kind: "text", cell: (row) => swatch(at(row).cause, at(row).cause) },
    words("Layer", ({ what }) => what),
    words("Shapes", ({ shapes }) => shapes),
    words("Operators", ({ op }) => op),
    figures("Cycles", ({ mac_cycles }) => mac_cycles, count),
    figures("Util", ({ utilisation }) => utilisation ?? NaN, percent),
    figures("Weights", ({ weight_bytes }) => weight_bytes, bytes),
    figures("In+out", ({ read_bytes, write_bytes }) => read_bytes + write_bytes, bytes),
  ];
}

/**
 * The causes that some command has, in the order of the bar above, each with its meaning.
 * @param {Pass} pass
 */
function causesOf({ causes, commands }) {
  return causes.filter(([cause]) => commands.some((command) => command.cause === cause));
}

/**
 * Its part of the state is `find` and `cause`.
 * @param {Commands} commands
 * @param {TimeView} view
 */
function showCommandTable(commands, view) {
  const { state } = commands;
  const causes = () => causesOf(commands.pass).map(([cause]) => cause);
  const wanted = () => causes().find((cause) => cause === state.get("cause"));
  const visible = () => {
    // A name may be pasted as a report printed it: with its middle left out, or with a count after it.
    const words = (state.get("find") ?? "")
      .toLowerCase()
      .replace(/ x\d+\s*$/, "")
      .split(/[\s…]+/);
    const [only, all] = [wanted(), commands.pass.commands];
    return [...all.keys()].filter((row) => {
      const { name, nodes, aliases, op, what, shapes, cause } = all[row];
      const searched = [name, ...nodes, aliases, op, what, shapes].join(" ").toLowerCase();
      return (!only || cause === only) && words.every((word) => searched.includes(word));
    });
  };
  new PagedTable(state, commandColumns(commands), {
    version: () => [commands.phase, state.get("find"), state.get("cause")],
    visible,
    selected: () => commands.selected,
    select: (row) => {
      commands.select(row);
      view.follow();
    },
  });
  const search = byId("filter", HTMLInputElement);
  search.addEventListener("input", () => state.set({ find: search.value || null, page: null }));
  const showCauses = onChoice("cause", (place) => state.set({ cause: causes()[place - 1] ?? null, page: null }));
  state.draw(() => {
    search.value = state.get("find") ?? "";
    showCauses(["any", ...causes()], causes().indexOf(wanted() ?? "") + 1);
  });
}

/** @param {Commands} commands */
function showPhase(commands) {
  const { state } = commands;
  const buttons = [...document.querySelectorAll("#phases button")];
  buttons.forEach((button, phase) => {
    const changes = { phase: phase ? "decode" : null, command: null, from: null, span: null, page: null };
    button.addEventListener("click", () => state.set(changes));
  });
  const show = () => {
    buttons.forEach((button, phase) => {
      button.ariaPressed = String(phase === commands.phase);
    });
    for (const part of document.querySelectorAll("[data-pass]")) {
      part.toggleAttribute("hidden", part.getAttribute("data-pass") !== String(commands.phase));
    }
    for (const legend of document.querySelectorAll(".causes")) {
      const key = (/** @type {[string, string]} */ [cause, title]) => Object.assign(swatch(cause, cause), { title });
      legend.replaceChildren(...causesOf(commands.pass).map(key));
    }
  };
  state.draw(remembered(() => commands.phase, show));
}

/** @param {Commands} commands @param {TimeView} view */
function showSelectedCommand(commands, view) {
  const reveal = () => {
    view.focus();
    byId("timeline", HTMLElement).scrollIntoView({ block: "center" });
  };
  for (const link of document.querySelectorAll("[data-command]")) {
    link.addEventListener("click", () => {
      commands.select(Number(link.getAttribute("data-command")));
      reveal();
    });
  }
  const clear = () => commands.select(undefined);
  onPress("reveal", reveal);
  onPress("clear", clear);
  onKeys({ Escape: clear });
  const show = () => showDock(commands.selected === undefined ? undefined : commands.describe(commands.selected));
  commands.state.draw(remembered(() => [commands.phase, commands.selected], show));
}

/** @param {Pass[]} passes */
function showRun(passes) {
  const commands = new Commands(new State(), passes);
  const view = new TimeView(commands);
  showPhase(commands);
  showTimeline(commands, view);
  showMemories(commands, view);
  showRoofline(commands);
  showCommandTable(commands, view);
  showSelectedCommand(commands, view);
}

showRun(pageData());
