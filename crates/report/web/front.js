// The Pareto front of the points that pass the filters.

import { costOf } from "./fields.js";

/** @import { Field } from "./fields.js" */

/**
 * The rows that no other of them beats.
 * @param {number[]} rows Feasible, and of one workload.
 * @param {Field[]} objectives
 * @param {(row: number) => boolean} isUnbeaten In the whole sweep, and so among any part of it.
 */
export function frontOf(rows, objectives, isUnbeaten) {
  const width = objectives.length;
  const points = rows.map((row) => ({ row, isKnown: isUnbeaten(row), costs: objectives.map((it) => costOf(it, row)) }));
  // In this order, a point can be beaten only by one that came before it.
  points.sort(
    (a, b) =>
      a.costs.reduce((order, cost, axis) => order || Math.sign(cost - b.costs[axis]), 0) ||
      Number(b.isKnown) - Number(a.isKnown),
  );
  /** @type {typeof points} */
  const front = [];
  const frontCosts = new Float64Array(points.length * width);
  /** The latest are the nearest, and so the likeliest to win. @param {number[]} costs */
  const isBeaten = (costs) => {
    for (let place = front.length - 1; place >= 0; place--) {
      let axis = 1;
      while (axis < width && frontCosts[place * width + axis] <= costs[axis]) axis++;
      if (axis < width) continue;
      // The page's figures are rounded, so a tie with the sweep's own front is a defeat that they do not show.
      if (front[place].isKnown || front[place].costs.some((cost, each) => cost < costs[each])) return true;
    }
    return false;
  };
  for (const point of points) {
    if (!point.isKnown && isBeaten(point.costs)) continue;
    frontCosts.set(point.costs, front.length * width);
    front.push(point);
  }
  return front.map(({ row }) => row);
}
