// A sortable table that keeps one page of its rows in the document. A row is a number that the columns look up.

import { byId, element, onPress, setText } from "./dom.js";
import { clamp, count } from "./format.js";

/**
 * @typedef {object} Column
 * @property {string} heading
 * @property {(row: number) => number | string} key What it sorts by; NaN goes last.
 * @property {(row: number) => Node | string} cell
 * @property {"number" | "name" | "text"} kind
 */

const PAGE_ROWS = 25;
const NATURAL_ORDER = new Intl.Collator("en", { numeric: true });

/** @param {number | string} a @param {number | string} b @param {number} sign */
function compareKeys(a, b, sign) {
  if (typeof a === "string" || typeof b === "string") return sign * NATURAL_ORDER.compare(String(a), String(b));
  return Number(Number.isNaN(a)) - Number(Number.isNaN(b)) || sign * (a - b) || 0;
}

export class PagedTable {
  /** @type {number[]} */
  #rows = [];
  #page = 0;
  #selected = -1;
  #sorted = 0;
  #sign = 1;
  #columns;
  #choose;
  #headings;
  #body = element("tbody", "");

  /**
   * @param {Column[]} columns
   * @param {number} sorted The column to sort by at first.
   * @param {(row: number) => void} choose
   */
  constructor(columns, sorted, choose) {
    this.#columns = columns;
    this.#sorted = sorted;
    this.#choose = choose;
    this.#headings = columns.map((column, index) => {
      const button = element("button", "heading", column.heading);
      button.addEventListener("click", () => this.#sortBy(index));
      return element("th", column.kind, button);
    });
    byId("table", HTMLTableElement).append(element("thead", "", element("tr", "", ...this.#headings)), this.#body);
    onPress("previous-page", () => this.#turnTo(this.#page - 1));
    onPress("next-page", () => this.#turnTo(this.#page + 1));
  }

  /** @param {number[]} rows */
  show(rows) {
    const keyed = rows.map((row) => ({ row, key: this.#columns[this.#sorted].key(row) }));
    keyed.sort((a, b) => compareKeys(a.key, b.key, this.#sign) || a.row - b.row);
    this.#rows = keyed.map(({ row }) => row);
    this.#headings.forEach((heading, index) => {
      const direction = this.#sign > 0 ? "ascending" : "descending";
      heading.ariaSort = index === this.#sorted ? direction : null;
    });
    this.#turnTo(0);
  }

  /**
   * Marks a row, and turns to its page.
   * @param {number} row
   */
  select(row) {
    this.#selected = row;
    const place = this.#rows.indexOf(row);
    const hadFocus = this.#body.contains(document.activeElement);
    this.#turnTo(place < 0 ? this.#page : Math.floor(place / PAGE_ROWS));
    if (hadFocus) this.#body.rows[place % PAGE_ROWS]?.focus({ preventScroll: true });
  }

  /** @param {number} index */
  #sortBy(index) {
    const firstSign = this.#columns[index].kind === "number" ? -1 : 1;
    this.#sign = index === this.#sorted ? -this.#sign : firstSign;
    this.#sorted = index;
    this.show(this.#rows);
  }

  /** @param {number} page */
  #turnTo(page) {
    const total = this.#rows.length;
    this.#page = clamp(page, 0, Math.max(0, Math.ceil(total / PAGE_ROWS) - 1));
    const first = this.#page * PAGE_ROWS;
    const rows = this.#rows.slice(first, first + PAGE_ROWS);
    this.#body.replaceChildren(...rows.map((row) => this.#line(row)));
    const range = `${count(first + 1)}–${count(first + rows.length)} of ${count(total)}`;
    setText("page", total ? range : "Nothing matches");
    byId("previous-page", HTMLButtonElement).disabled = first === 0;
    byId("next-page", HTMLButtonElement).disabled = first + rows.length === total;
  }

  /** @param {number} row */
  #line(row) {
    const cells = this.#columns.map(({ kind, cell }) => {
      const made = element("td", kind, cell(row));
      if (kind === "name") made.title = made.textContent ?? "";
      return made;
    });
    const line = element("tr", row === this.#selected ? "selected" : "", ...cells);
    line.tabIndex = 0;
    line.addEventListener("click", () => this.#choose(row));
    line.addEventListener("keydown", (event) => event.key === "Enter" && this.#choose(row));
    return line;
  }
}
