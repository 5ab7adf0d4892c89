// What the views of a sweep share: the points that pass the filters, their front, and the selected one.

import { costOf, figureOf, keyOf } from "./fields.js";
import { frontOf } from "./front.js";
import { remembered } from "./state.js";

/** @import { Facts, Tip } from "./dom.js" */
/** @import { Field } from "./fields.js" */
/** @import { State } from "./state.js" */

/** The names of the filters in the state: `is.KEY`, `min.FIELD`, `max.FIELD` and `show`. */
export const FILTERS = /^(is\.|min\.|max\.|show$)/;
const TITLES = { front: "On the front", beaten: "Beaten by another point", infeasible: "Infeasible" };

/**
 * The measures, without any that only repeats another, as `itc_ms` does where nothing runs on the host.
 * @param {SweepData} data
 */
function telling({ measures, objectives }) {
  /** @param {Measure} measure @param {string} name */
  const repeats = ({ values }, name) =>
    measures.some((it) => it.name === name && it.values.every((value, row) => value === values[row]));
  const plainer = new Map([
    ["itc_ms", "latency_ms"],
    ["inferences_per_s", "fps"],
    ["latency_ms", "first_token_ms"],
  ]);
  return measures.filter(
    (it) => objectives.some(({ column }) => column === it.name) || !repeats(it, plainer.get(it.name) ?? ""),
  );
}

/** @param {Field[]} keys @param {number} row */
export function workloadName(keys, row) {
  return keys.map((key) => (key.words ? key.text(row) : `${key.name} ${key.text(row)}`)).join(", ");
}

/** Its part of the state is the filters, `point` and `workload`. */
export class Points {
  #judged = remembered(
    () => this.filters(),
    () => this.#judge(),
  );

  /** @param {State} state @param {SweepData} data */
  constructor(state, data) {
    this.state = state;
    this.data = data;
    this.all = [...data.rows.pareto.keys()];
    const settings = data.settings.map((setting) => keyOf(data, setting));
    /** The settings that vary. */
    this.keys = settings.filter(({ setting }) => setting.levels.length > 1);
    this.workloadKeys = this.keys.filter(({ setting }) => setting.is_workload);
    const boundsOn = (/** @type {string} */ name) =>
      ["min", "max"].flatMap((side) => state.number(`${side}.${name}`) ?? []);
    this.figures = telling(data).map((measure) => figureOf(data, measure, () => boundsOn(measure.name)));
    /** @type {Field[]} */
    const fields = [...this.figures, ...settings];
    this.objectives = data.objectives.flatMap(({ column }) => fields.filter(({ name }) => name === column));
    /** Those that can take a bound. */
    this.numeric = [...this.figures, ...this.keys].filter((field) => !field.words);
    /** For each row, its model, input size and type, as far as they vary. Only rows with the same compete. */
    this.workloads = this.all.map((row) => workloadName(this.workloadKeys, row));
  }

  filters() {
    return this.state.entries(FILTERS);
  }

  /** Whether the filters hide rivals of a point, so that points which the page lacks could now be the best. */
  get mayLackBests() {
    const isOfWorkload = (/** @type {string} */ name) => this.workloadKeys.some((key) => name === `is.${key.name}`);
    return this.data.lacks !== null && this.filters().some(([name]) => name !== "show" && !isOfWorkload(name));
  }

  /**
   * As `State.draw`, for a view that the table's order and page do not concern.
   * @param {() => void} view
   */
  draw(view) {
    this.state.draw(remembered(() => this.state.entries(/^(?!(page|sort|order)$)/), view));
  }

  /**
   * The place of the one level that a key is held to, or -1.
   * @param {Setting} setting
   */
  chosenLevel({ name, levels }) {
    return levels.findIndex(({ text }) => text === this.state.get(`is.${name}`));
  }

  bounds() {
    return this.numeric.flatMap((field) =>
      ["min", "max"].flatMap((side) => {
        const limit = this.state.number(`${side}.${field.name}`);
        return limit === undefined ? [] : [{ field, side, limit }];
      }),
    );
  }

  #judge() {
    const held = this.keys.map(({ setting }) => ({ choices: setting.choices, level: this.chosenLevel(setting) }));
    const bounds = this.bounds();
    const passes = (/** @type {number} */ row) =>
      held.every(({ choices, level }) => level < 0 || choices[row] === level) &&
      bounds.every(({ field, side, limit }) =>
        side === "min" ? field.value(row) >= limit : field.value(row) <= limit,
      );
    const passing = this.all.filter(passes);
    const feasible = passing.filter((row) => !this.reason(row));
    const isUnbeaten = (/** @type {number} */ row) => this.data.rows.pareto[row] === 1;
    const front = new Set(
      passing.length === this.all.length
        ? passing.filter(isUnbeaten)
        : this.byWorkload(feasible).flatMap((rivals) => frontOf(rivals, this.objectives, isUnbeaten)),
    );
    const show = this.state.get("show");
    const rows = show === "front" ? [...front] : show === "feasible" ? feasible : passing;
    const first = this.objectives[0] ?? this.figures[0];
    const ranked = rows.map((row) => ({
      row,
      rank: this.reason(row) ? 2 : Number(!front.has(row)),
      cost: costOf(first, row),
    }));
    ranked.sort((a, b) => a.rank - b.rank || Math.sign(a.cost - b.cost) || a.row - b.row);
    return { rows: ranked.map(({ row }) => row), shown: new Set(rows), front };
  }

  /**
   * `rows` are those in view: the front first, and each kind by the first objective. `front` is judged among them.
   * @returns {{ rows: number[], shown: Set<number>, front: Set<number> }}
   */
  get view() {
    return this.#judged();
  }

  /** @param {number[]} rows */
  byWorkload(rows) {
    /** @type {Map<string, number[]>} */
    const groups = new Map(rows.map((row) => [this.workloads[row], []]));
    for (const row of rows) groups.get(this.workloads[row])?.push(row);
    return [...groups.values()];
  }

  /** The reader's choice, unless a filter hides it. */
  get selected() {
    const row = this.state.place("point", this.all.length);
    return row !== undefined && this.view.shown.has(row) ? row : undefined;
  }

  /**
   * Views that hold one workload show this row's: the selected one, or else the first of the workload last chosen.
   * @returns {number | undefined}
   */
  get leading() {
    const [{ rows }, workload] = [this.view, this.state.get("workload")];
    return this.selected ?? rows.find((row) => this.workloads[row] === workload) ?? rows[0];
  }

  /** @param {number | undefined} row */
  select(row) {
    this.state.set(
      row === undefined ? { point: null } : { point: row + 1, workload: this.workloads[row] || null, page: null },
    );
  }

  /**
   * Why a row is infeasible; empty if it is not.
   * @param {number} row
   */
  reason(row) {
    return this.data.reasons[this.data.rows.reason[row]];
  }

  /** @param {number} row */
  status(row, front = this.view.front) {
    if (this.reason(row)) return "infeasible";
    return front.has(row) ? "front" : "beaten";
  }

  /**
   * The commands that repeat a row, one for each of its models, in parts as npusim quoted them for a shell.
   * @param {number} row
   */
  commands(row) {
    const words = (/** @type {Setting} */ { levels, choices }) => levels[choices[row]].words;
    const parts = this.data.command.map((part) =>
      typeof part === "string" ? [part] : words(this.data.settings[part]),
    );
    const length = Math.max(...parts.map((each) => each.length));
    return Array.from({ length }, (_, model) => parts.map((each) => each[model] ?? each[0]).filter(Boolean));
  }

  /** @param {number} row @returns {Tip} */
  describe(row) {
    /** @type {Facts} */
    const facts = [...this.keys, ...this.figures].map((field) => [field.name, field.text(row)]);
    const isLocal = this.status(row) === "front" && !this.data.rows.pareto[row];
    const among = this.mayLackBests ? " of this sample" : " of the points shown";
    const remark = isLocal ? among : this.reason(row) && `: ${this.reason(row)}`;
    return { title: TITLES[this.status(row)] + remark, facts };
  }
}
