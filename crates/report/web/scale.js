// From values to places along an axis, and the ticks that label it.

import { count, scaled } from "./format.js";

/**
 * @typedef {object} Scale
 * @property {(value: number) => number} share A value's place, from 0 to 1.
 * @property {(most: number) => [value: number, label: string][]} ticks
 */

/**
 * The least and the greatest of the finite values.
 * @param {Iterable<number>} values
 * @returns {[number, number]}
 */
export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (!Number.isFinite(value)) continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return low <= high ? [low, high] : [1, 1];
}

/**
 * At most about `most` multiples of 1, 2 or 5 times a power of ten.
 * @param {number} low
 * @param {number} high
 * @param {number} most
 */
export function roundValues(low, high, most) {
  const least = (high - low) / Math.max(most, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

/** @param {number} low @param {number} high @returns {Scale} */
export function linearScale(low, high) {
  // A suffix keeps three digits, which would make the ticks of a narrow range read alike.
  const label = high >= 1e5 && high - low > high / 10 ? scaled : count;
  return {
    share: (value) => (value - low) / (high - low),
    ticks: (most) => roundValues(low, high, most).map((value) => [value, label(value)]),
  };
}

/** @param {number} low @param {number} high @returns {Scale} */
export function logScale(low, high) {
  const [from, to] = [Math.log10(low), Math.log10(high)];
  /** @type {Scale["ticks"]} */
  const ticks = (most) => {
    if (to - from < 0.5) return linearScale(low, high).ticks(most);
    const choices = [
      [1, 1.5, 2, 3, 4, 5, 7],
      [1, 2, 3, 5],
      [1, 2, 5],
      [1, 3],
    ];
    const factors = choices.find((each) => (to - from) * each.length <= most) ?? [1];
    const values = [];
    for (let power = Math.floor(from); power <= to; power += Math.ceil((to - from) / most)) {
      values.push(...factors.map((factor) => factor * 10 ** power));
    }
    const inside = values.filter((value) => value >= low && value <= high);
    return inside.map((value) => [value, value >= 1e4 ? scaled(value) : count(value)]);
  };
  return { share: (value) => (Math.log10(value) - from) / (to - from), ticks };
}

/**
 * A scale with a margin around a range, which may be one value.
 * @param {[number, number]} range
 * @param {boolean} isLog
 */
export function scaleAround([low, high], isLog) {
  if (isLog) {
    const margin = high > low * (1 + 1e-9) ? (high / low) ** 0.05 : 2;
    return logScale(low / margin, high * margin);
  }
  const margin = high - low > Math.abs(high) * 1e-9 ? (high - low) * 0.05 : Math.abs(high) / 2 || 1;
  return linearScale(low - margin, high + margin);
}

/**
 * Equal bands for the values 0, 1, 2...
 * @param {string[]} labels
 * @returns {Scale}
 */
export function bandScale(labels) {
  /** @type {[number, string][]} */
  const all = labels.map((label, index) => [index, label]);
  return {
    share: (value) => (value + 0.5) / labels.length,
    ticks: () => all,
  };
}
