// A sortable table that keeps one page of its rows in the document. A row is a number that the columns look up.

import { byId, element, onOwnKeys, onPress, setText } from "./dom.js";
import { count } from "./format.js";
import { stepped } from "./pointer.js";
import { remembered } from "./state.js";

/** @import { State } from "./state.js" */

/**
 * @typedef {object} Column
 * @property {string} heading
 * @property {(row: number) => number | string} key What it sorts by; NaN goes last.
 * @property {(row: number) => Node | string} cell
 * @property {"number" | "name" | "text"} kind
 * @property {boolean} [startsHigh] Whether its first sort puts the greatest first.
 */
/**
 * @typedef {object} Rows
 * @property {() => unknown} version Changes when the rows or their cells do.
 * @property {() => number[]} visible In the order that settles ties.
 * @property {() => number | undefined} selected
 * @property {(row: number) => void} select
 */

const PAGE_ROWS = 20;
const NATURAL_ORDER = new Intl.Collator("en", { numeric: true });

/** @param {number | string} a @param {number | string} b @param {number} sign */
function compareKeys(a, b, sign) {
  if (typeof a === "string" || typeof b === "string") return sign * NATURAL_ORDER.compare(String(a), String(b));
  return Number(Number.isNaN(a)) - Number(Number.isNaN(b)) || sign * (a - b) || 0;
}

/** Its part of the state is `sort`, `order` and `page`. Without a page, it shows that of the selected row. */
export class PagedTable {
  #state;
  #columns;
  #rows;
  #headings;
  #body = element("tbody", "");
  #sorted = remembered(
    () => [this.#rows.version(), this.#order()],
    () => this.#sort(),
  );
  /** Lines outlast a change of selection, and so keep the focus. */
  #lines = remembered(
    () => [this.#rows.version(), this.#order(), this.#page()],
    () => this.#fill(),
  );

  /** @param {State} state @param {Column[]} columns @param {Rows} rows */
  constructor(state, columns, rows) {
    this.#state = state;
    this.#columns = columns;
    this.#rows = rows;
    this.#headings = columns.map((column, place) => {
      const button = element("button", "heading", column.heading);
      button.addEventListener("click", () => this.#sortBy(place));
      return element("th", column.kind, button);
    });
    byId("table", HTMLTableElement).append(element("thead", "", element("tr", "", ...this.#headings)), this.#body);
    onPress("previous-page", () => state.set({ page: this.#page() }));
    onPress("next-page", () => state.set({ page: this.#page() + 2 }));
    onOwnKeys(this.#body, {
      ArrowUp: () => this.#step(-1),
      ArrowDown: () => this.#step(1),
      Enter: () => this.#step(0),
    });
    state.draw(() => this.#draw());
  }

  #order() {
    const place = this.#columns.findIndex((column) => column.heading === this.#state.get("sort"));
    return { place: Math.max(place, 0), sign: this.#state.get("order") === "down" ? -1 : 1 };
  }

  /** @param {number} place */
  #sortBy(place) {
    const [now, { heading, startsHigh }] = [this.#order(), this.#columns[place]];
    const isDown = place === now.place ? now.sign > 0 : startsHigh;
    this.#state.set({ sort: heading, order: isDown ? "down" : null, page: 1 });
  }

  #sort() {
    const { place, sign } = this.#order();
    const keyed = this.#rows.visible().map((row) => ({ row, key: this.#columns[place].key(row) }));
    return keyed.sort((a, b) => compareKeys(a.key, b.key, sign)).map(({ row }) => row);
  }

  #page() {
    const rows = this.#sorted();
    const chosen = this.#state.place("page", Math.ceil(rows.length / PAGE_ROWS));
    return chosen ?? Math.floor(Math.max(rows.indexOf(this.#rows.selected() ?? -1), 0) / PAGE_ROWS);
  }

  /**
   * The page then stays, even if the selection is cleared.
   * @param {number} row
   */
  #choose(row) {
    this.#rows.select(row);
    this.#state.set({ page: this.#page() + 1 });
  }

  /** @param {number} steps */
  #step(steps) {
    const focused = [...this.#lines()].find(([, line]) => line === document.activeElement)?.[0];
    const row = stepped(this.#sorted(), focused, steps);
    if (row === undefined) return;
    this.#choose(row);
    this.#lines().get(row)?.focus();
  }

  #fill() {
    const [first, total] = [this.#page() * PAGE_ROWS, this.#sorted().length];
    const rows = this.#sorted().slice(first, first + PAGE_ROWS);
    const lines = new Map(rows.map((row) => [row, this.#line(row)]));
    this.#body.replaceChildren(...lines.values());
    setText("page", total ? `${count(first + 1)}–${count(first + rows.length)} of ${count(total)}` : "Nothing matches");
    byId("previous-page", HTMLButtonElement).disabled = first === 0;
    byId("next-page", HTMLButtonElement).disabled = first + rows.length === total;
    return lines;
  }

  /** @param {number} row */
  #line(row) {
    const line = element("tr", "", ...this.#columns.map(({ kind, cell }) => element("td", kind, cell(row))));
    line.addEventListener("click", () => this.#choose(row));
    return line;
  }

  #draw() {
    const [{ place, sign }, lines] = [this.#order(), this.#lines()];
    this.#headings.forEach((heading, index) => {
      heading.ariaSort = index === place ? (sign > 0 ? "ascending" : "descending") : null;
    });
    // The whole body is one tab stop, and the arrow keys move within it.
    const selected = lines.get(this.#rows.selected() ?? -1);
    for (const line of lines.values()) {
      line.classList.toggle("selected", line === selected);
      line.tabIndex = line === (selected ?? this.#body.rows[0]) ? 0 : -1;
    }
  }
}
