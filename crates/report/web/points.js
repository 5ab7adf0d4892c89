// What the views of a sweep share: its columns read alike, the rows that pass the filters, and the selected row.

import { bytes, count, figure, percent } from "./format.js";

/** @import { Facts, Tip } from "./dom.js" */

/**
 * A setting or a measure.
 * @typedef {object} Field
 * @property {string} name
 * @property {(row: number) => number} value NaN where there is none. For a setting of words, the word's place.
 * @property {(row: number) => string} text
 * @property {string[]} [words] The levels of a setting that is not numeric.
 */
/** @typedef {Field & { setting: Setting }} Key */
/** @typedef {Field & { isHigherBetter: boolean, spell: (value: number) => string }} Figure */

/** @param {Setting} setting @returns {Key} */
function keyOf(setting) {
  const { name, levels, choices } = setting;
  const text = (/** @type {number} */ row) => levels[choices[row]].text;
  if (levels.every((level) => level.number !== null)) {
    return { name, setting, text, value: (row) => levels[choices[row]].number ?? NaN };
  }
  return { name, setting, text, value: (row) => choices[row], words: levels.map((level) => level.text) };
}

/** @param {Measure} measure @returns {Figure} */
function figureOf({ name, values, higher_is_better }) {
  const special = name.endsWith("_bytes") ? bytes : percent;
  const spell = name.endsWith("_bytes") || name === "utilisation" ? special : figure;
  const value = (/** @type {number} */ row) => values[row] ?? NaN;
  const text = (/** @type {number} */ row) => (values[row] === null ? "–" : spell(value(row)));
  return { name, value, text, spell, isHigherBetter: higher_is_better };
}

export class Points {
  selected = -1;
  /** @type {(() => void)[]} */
  #filterListeners = [];
  /** @type {(() => void)[]} */
  #selectListeners = [];

  /** @param {SweepData} data */
  constructor(data) {
    this.data = data;
    /** The settings that vary. */
    this.keys = data.settings.filter((setting) => setting.levels.length > 1).map(keyOf);
    this.figures = data.measures.map(figureOf);
    this.rows = [...data.rows.pareto.keys()];
  }

  /** @param {number} row */
  isOnFront(row) {
    return this.data.rows.pareto[row] === 1;
  }

  /**
   * Why a row is infeasible; empty if it is not.
   * @param {number} row
   */
  reason(row) {
    return this.data.reasons[this.data.rows.reason[row]];
  }

  /** @param {number} row */
  status(row) {
    if (this.reason(row)) return "infeasible";
    return this.isOnFront(row) ? "front" : "beaten";
  }

  /**
   * The commands that repeat a row, one for each of its models, in parts as npusim quoted them for a shell.
   * @param {number} row
   */
  commands(row) {
    const words = (/** @type {Setting} */ { levels, choices }) => levels[choices[row]].words;
    const parts = this.data.command.map((part) => (typeof part === "string" ? [part] : words(this.data.settings[part])));
    const length = Math.max(...parts.map((each) => each.length));
    return Array.from({ length }, (_, model) => parts.map((each) => each[model] ?? each[0]).filter(Boolean));
  }

  /** @param {number} row @returns {Tip} */
  describe(row) {
    const titles = { front: "On the front", beaten: "Beaten by another point", infeasible: "Infeasible" };
    /** @type {Facts} */
    const facts = [...this.keys, ...this.figures].map((field) => [field.name, field.text(row)]);
    if (this.reason(row)) facts.push(["reason", this.reason(row)]);
    return { title: titles[this.status(row)], facts };
  }

  /** @param {(row: number) => boolean} passes */
  filter(passes) {
    this.rows = [...this.data.rows.pareto.keys()].filter(passes);
    for (const listener of this.#filterListeners) listener();
  }

  /** @param {number} row */
  select(row) {
    this.selected = row;
    for (const listener of this.#selectListeners) listener();
  }

  /** @param {() => void} listener */
  onFilter(listener) {
    this.#filterListeners.push(listener);
  }

  /** @param {() => void} listener */
  onSelect(listener) {
    this.#selectListeners.push(listener);
  }

  /** "3 of 1,024 points" */
  tally() {
    return `${count(this.rows.length)} of ${count(this.data.rows.pareto.length)} points`;
  }
}
