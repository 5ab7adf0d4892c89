// All that a reader has chosen on a page. It is kept in the URL's fragment, and every view is drawn from it alone.

/** Browsers drop or refuse changes of the address that come faster than about this. */
const SAVE_MS = 100;

export class State {
  #values = new URLSearchParams(location.hash.slice(1));
  /** @type {(() => void)[]} */
  #views = [];
  #isResting = false;
  #isUnsaved = false;

  constructor() {
    addEventListener("hashchange", () => {
      this.#values = new URLSearchParams(location.hash.slice(1));
      this.#drawAll();
    });
  }

  /** @param {string} name */
  get(name) {
    return this.#values.get(name);
  }

  /**
   * Anyone can edit an address, so what is no number counts as unset.
   * @param {string} name
   */
  number(name) {
    const value = Number(this.get(name) || Number.NaN);
    return Number.isFinite(value) ? value : undefined;
  }

  /**
   * A place in a list, which the address counts from 1.
   * @param {string} name
   * @param {number} length
   */
  place(name, length) {
    const number = this.number(name) ?? 0;
    return Number.isInteger(number) && number >= 1 && number <= length ? number - 1 : undefined;
  }

  /** @param {RegExp} pattern */
  entries(pattern) {
    return [...this.#values].filter(([name]) => pattern.test(name));
  }

  /** @param {Record<string, string | number | null>} changes Null unsets. */
  set(changes) {
    for (const [name, value] of Object.entries(changes)) {
      if (value === null) this.#values.delete(name);
      else this.#values.set(name, String(value));
    }
    this.#save();
    this.#drawAll();
  }

  /**
   * Calls `view` now, and after each change.
   * @param {() => void} view
   */
  draw(view) {
    this.#views.push(view);
    view();
  }

  #drawAll() {
    for (const view of this.#views) view();
  }

  #save() {
    this.#isUnsaved = this.#isResting;
    // A notebook's frame has no address to keep it in.
    if (this.#isResting || location.protocol === "about:") return;
    history.replaceState(null, "", `${location.href.split("#")[0]}#${this.#values}`);
    this.#isResting = true;
    setTimeout(() => {
      this.#isResting = false;
      if (this.#isUnsaved) this.#save();
    }, SAVE_MS);
  }
}

/**
 * Gives what `make` made last, for as long as `key` stays the same.
 * @template Made
 * @param {() => unknown} key
 * @param {() => Made} make
 */
export function remembered(key, make) {
  /** @type {{ key: string, made: Made } | undefined} */
  let last;
  return () => {
    const now = JSON.stringify(key());
    if (!last || last.key !== now) last = { key: now, made: make() };
    return last.made;
  };
}
