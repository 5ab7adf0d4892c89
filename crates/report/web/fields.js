// A sweep's settings and measures, read alike.

import { bytes, precise } from "./format.js";

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {(row: number) => number} value NaN where there is none. For a setting of words, the word's place.
 * @property {(row: number) => string} text
 * @property {number} sign Its value times this is less where it is better; 0 if neither way is.
 * @property {string[]} [words] The levels of a setting that is not numeric.
 * @property {string} [unit] Where its name does not say.
 * @property {Setting} [setting]
 */
/** @typedef {Field & { setting: Setting }} Key */
/** @typedef {Field & { spell: (value: number) => string, hasBests: boolean }} Figure */

/** @param {SweepData} data @param {string} name */
function signOfObjective({ objectives }, name) {
  const objective = objectives.find(({ column }) => column === name);
  return objective && (objective.maximise ? -1 : 1);
}

/** @param {SweepData} data @param {Setting} setting @returns {Key} */
export function keyOf(data, setting) {
  const { name, levels, choices } = setting;
  const text = (/** @type {number} */ row) => levels[choices[row]].text;
  const key = { name, setting, text, sign: signOfObjective(data, name) ?? 0 };
  if (levels.every((level) => level.number !== null))
    return { ...key, value: (row) => levels[choices[row]].number ?? NaN };
  return { ...key, value: (row) => choices[row], words: levels.map((level) => level.text) };
}

/**
 * @param {SweepData} data
 * @param {Measure} measure
 * @param {() => number[]} bounds The reader's bounds on it, which no other value may be printed as.
 * @returns {Figure}
 */
export function figureOf(data, { name, values, higher_is_better, has_bests }, bounds) {
  // A share is read, bounded and plotted as it is printed: in per cent.
  const [scale, unit] = name === "utilisation" ? [100, "%"] : [1, ""];
  const spell = name.endsWith("_bytes") ? bytes : (/** @type {number} */ value) => precise(value, bounds()) + unit;
  const value = (/** @type {number} */ row) => (values[row] ?? NaN) * scale;
  const text = (/** @type {number} */ row) => (values[row] === null ? "no figure" : spell(value(row)));
  const sign = signOfObjective(data, name) ?? (higher_is_better ? -1 : 1);
  return { name, value, text, spell, sign, unit, hasBests: has_bests };
}

/**
 * Less is better, and a row without the figure is the worst.
 * @param {Field} field
 * @param {number} row
 */
export function costOf({ value, sign }, row) {
  return Number.isNaN(value(row)) ? Number.MAX_VALUE : sign * value(row);
}
