// Figures as people read them, the same in every locale.

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 9 });

/** @param {number} value */
export function count(value) {
  return GROUPED.format(value);
}

/**
 * At least `digits` significant digits, without trailing zeros.
 * @param {number} value
 */
export function figure(value, digits = 4) {
  return count(Math.abs(value) >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits)));
}

/**
 * Four digits, or as many more as tell it from a round number or from one of `bounds`: 29.9991 is not 30.00.
 * @param {number} value
 * @param {number[]} bounds
 */
export function precise(value, bounds = []) {
  const passesForAnother = (/** @type {number} */ shown) =>
    Math.fround(shown) !== Math.fround(value) &&
    ((Number.isInteger(shown) && shown === Number(shown.toPrecision(2))) || bounds.includes(shown));
  let decimals = value ? clamp(3 - Math.floor(Math.log10(Math.abs(value))), 0, 9) : 0;
  while (decimals < 12 && passesForAnother(Number(value.toFixed(decimals)))) decimals++;
  const [whole, fraction] = value.toFixed(decimals).split(".");
  return count(Number(whole)) + (fraction ? `.${fraction}` : "");
}

/** @param {number} value @param {number} step @param {string[]} units */
function inUnits(value, step, units) {
  const power = clamp(Math.floor(Math.log(value) / Math.log(step) + 1e-9), 0, units.length - 1);
  return figure(value / step ** power, 3) + units[power];
}

/** @param {number} value */
export function scaled(value) {
  return inUnits(value, 1000, ["", " k", " M", " G", " T"]);
}

/** @param {number} value */
export function bytes(value) {
  return inUnits(value, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
}

/**
 * The unit that suits a time of this size, with its length in microseconds.
 * @param {number} us
 */
export function timeUnit(us) {
  if (us >= 1e6) return { name: "s", us: 1e6 };
  return us >= 1e3 ? { name: "ms", us: 1e3 } : { name: "µs", us: 1 };
}

/** @param {number} us */
export function time(us, digits = 4) {
  const unit = timeUnit(us);
  return `${figure(us / unit.us, digits)} ${unit.name}`;
}

/** @param {number} fraction */
export function percent(fraction) {
  return `${(fraction * 100).toFixed(1)}%`;
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}
