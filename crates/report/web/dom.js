// Elements, the page's data and the tooltip. Text enters the page only as text nodes, never as markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function byId(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no ${kind.name} #${id}`);
  return found;
}

/** @param {string} id @param {string} text */
export function setText(id, text) {
  byId(id, HTMLElement).textContent = text;
}

/** @param {string} id @param {() => void} action */
export function onPress(id, action) {
  byId(id, HTMLButtonElement).addEventListener("click", action);
}

export function pageData() {
  return JSON.parse(byId("data", HTMLScriptElement).text);
}

/** @param {HTMLSelectElement} select @param {string[]} labels @param {number} chosen @param {() => void} onChange */
export function fillSelect(select, labels, chosen, onChange) {
  select.replaceChildren(...labels.map((label) => new Option(label)));
  select.selectedIndex = chosen;
  select.addEventListener("change", onChange);
  return select;
}

/**
 * A mark in one of the style sheet's colours, then a label.
 * @param {string} colour
 * @param {string} label
 */
export function swatch(colour, label) {
  const mark = element("i", "");
  mark.style.background = `var(--${colour})`;
  return element("span", "swatch", mark, label);
}

/** @typedef {[label: string, value: string][]} Facts */
/** @typedef {{ title: string, facts: Facts }} Tip */

/** @param {Facts} facts */
export function factList(facts) {
  return element("dl", "", ...facts.flatMap(([label, value]) => [element("dt", "", label), element("dd", "", value)]));
}

/**
 * Shows a tip beside the pointer, or with none, hides the last.
 * @param {MouseEvent} at
 * @param {Tip} [tip]
 */
export function showTip(at, tip) {
  const box = byId("tooltip", HTMLElement);
  box.hidden = !tip;
  if (!tip) return;
  box.replaceChildren(element("strong", "", tip.title), factList(tip.facts));
  /** @param {number} pointer @param {number} size @param {number} room */
  const beside = (pointer, size, room) => Math.max(4, pointer + size + 20 > room ? pointer - size - 14 : pointer + 14);
  const left = beside(at.clientX, box.offsetWidth, document.documentElement.clientWidth);
  box.style.translate = `${left}px ${beside(at.clientY, box.offsetHeight, innerHeight)}px`;
}
