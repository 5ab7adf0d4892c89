// What the views of a run share: a command's tooltip, and which command is selected.

import { bytes, count, percent, scaled, time } from "./format.js";

/** @import { Facts, Tip } from "./dom.js" */

export class Commands {
  selected = -1;
  /** @type {(() => void)[]} */
  #listeners = [];

  /** @param {RunData} data */
  constructor(data) {
    this.data = data;
  }

  /** @param {number} index */
  select(index) {
    this.selected = index;
    for (const listener of this.#listeners) listener();
  }

  /** @param {() => void} listener */
  onSelect(listener) {
    this.#listeners.push(listener);
  }

  /** @param {number} index */
  shareOfFrame(index) {
    return this.data.commands[index].runtime_ms / this.data.latency_ms || 0;
  }

  /** @param {number} index @param {Facts} first What the view itself has to say. @returns {Tip} */
  describe(index, first) {
    const command = this.data.commands[index];
    const { nodes, utilisation, tiles, in_layout, out_layout } = command;
    const size = (/** @type {number} */ amount) => (amount ? bytes(amount) : "");
    /** @type {Facts} */
    const facts = [
      ["Operators", command.op],
      ["Nodes", nodes.length > 1 ? nodes.slice(0, 6).join(", ") + (nodes.length > 6 ? ", …" : "") : ""],
      ["Time", `${time(command.runtime_ms * 1e3)}, ${percent(this.shareOfFrame(index))} of the frame`],
      ["Bound by", command.bound],
      ["MACs", command.macs ? scaled(command.macs) : ""],
      ["Utilisation", utilisation === null ? "" : percent(utilisation)],
      ["Tiles", tiles > 1 ? count(tiles) : ""],
      ["Weights", size(command.weight_bytes)],
      ["Read", size(command.read_bytes)],
      ["Written", size(command.write_bytes)],
      ["Layout", in_layout && out_layout ? `${in_layout} → ${out_layout}` : ""],
    ];
    return { title: command.name, facts: [...first, ...facts.filter(([, value]) => value)] };
  }
}
