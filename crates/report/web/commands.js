// What the views of a run share: the phase in view, its selected command, and a command's facts.

import { bytes, count, percent, scaled, time } from "./format.js";

/** @import { Facts, Tip } from "./dom.js" */
/** @import { State } from "./state.js" */

const NODES_SHOWN = 6;

/** Its part of the state is `phase` and `command`. */
export class Commands {
  #passes;

  /** @param {State} state @param {Pass[]} passes */
  constructor(state, passes) {
    this.state = state;
    this.#passes = passes;
  }

  get phase() {
    return this.state.get("phase") === "decode" ? this.#passes.length - 1 : 0;
  }

  get pass() {
    return this.#passes[this.phase];
  }

  get selected() {
    return this.state.place("command", this.pass.commands.length);
  }

  /** @param {number | undefined} index */
  select(index) {
    this.state.set(index === undefined ? { command: null } : { command: index + 1, page: null });
  }

  /** @param {number} index */
  shareOfFrame(index) {
    return this.pass.commands[index].runtime_ms / this.pass.latency_ms || 0;
  }

  /** @param {number} index @param {Facts} first What the view itself has to say. @returns {Tip} */
  describe(index, first = []) {
    const command = this.pass.commands[index];
    const { nodes, utilisation, tiles, in_layout, out_layout } = command;
    const size = (/** @type {number} */ amount) => (amount ? bytes(amount) : "");
    const fused = nodes.filter((node) => node !== command.name);
    /** @type {Facts} */
    const facts = [
      ["Layer", command.what],
      ["Shapes", command.shapes],
      ["Operators", command.op],
      ["Time", `${time(command.runtime_ms * 1e3)}, ${percent(this.shareOfFrame(index))}`],
      ["Cause", command.cause],
      ["MACs", command.macs ? scaled(command.macs) : ""],
      ["Utilisation", utilisation === null ? "" : percent(utilisation)],
      ["Tiles", tiles > 1 ? count(tiles) : ""],
      ["Weights", size(command.weight_bytes)],
      ["Read", size(command.read_bytes)],
      ["Written", size(command.write_bytes)],
      ["Layout", in_layout && out_layout ? `${in_layout} → ${out_layout}` : ""],
      ["Fused with", fused.slice(0, NODES_SHOWN).join(", ") + (fused.length > NODES_SHOWN ? ", …" : "")],
    ];
    return { title: command.name, facts: [...first, ...facts.filter(([, value]) => value)] };
  }
}
