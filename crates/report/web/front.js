// The Pareto front of the points that pass the filters.

import { costOf } from "./fields.js";

/** @import { Field } from "./fields.js" */

/** @param {number[]} a @param {number[]} b */
function isNoWorse(a, b) {
  for (let axis = 0; axis < a.length; axis++) if (a[axis] > b[axis]) return false;
  return true;
}

/**
 * The rows that no other of them beats.
 * @param {number[]} rows Feasible, and of one workload.
 * @param {Field[]} objectives
 * @param {(row: number) => boolean} isUnbeaten In the whole sweep, and so among any part of it.
 */
export function frontOf(rows, objectives, isUnbeaten) {
  const point = (/** @type {number} */ row) => ({ row, costs: objectives.map((field) => costOf(field, row)) });
  const front = rows.filter(isUnbeaten).map(point);
  const others = rows.filter((row) => !isUnbeaten(row)).map(point);
  // In this order, a point can be beaten only by one that came before it.
  others.sort((a, b) => a.costs.reduce((order, cost, axis) => order || Math.sign(cost - b.costs[axis]), 0));
  const known = front.length;
  let lastWinner = 0;
  for (const next of others) {
    // The page's figures are rounded, so a tie with the sweep's own front is a defeat that they do not show.
    const beats = (/** @type {typeof next} */ { costs }, /** @type {number} */ place) =>
      isNoWorse(costs, next.costs) && (place < known || !isNoWorse(next.costs, costs));
    const winner = front.length && beats(front[lastWinner], lastWinner) ? lastWinner : front.findIndex(beats);
    if (winner < 0) front.push(next);
    else lastWinner = winner;
  }
  return front.map(({ row }) => row);
}
