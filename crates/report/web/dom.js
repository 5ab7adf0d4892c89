// Elements, the page's data, the tooltip and the dock. Text enters the page only as text nodes, never as markup.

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

/**
 * Makes a list show these labels. One that is open stays open, unless they change.
 * @param {HTMLSelectElement} select
 * @param {string[]} labels
 * @param {number} chosen
 */
export function fillSelect(select, labels, chosen) {
  const { options } = select;
  if (labels.length !== options.length || labels.some((label, place) => label !== options[place].value)) {
    select.replaceChildren(...labels.map((label) => new Option(label, label)));
  }
  select.selectedIndex = chosen;
}

/**
 * @param {string} id
 * @param {(place: number) => void} choose
 * @returns {(labels: string[], chosen: number) => void} Shows its options.
 */
export function onChoice(id, choose) {
  const select = byId(id, HTMLSelectElement);
  select.addEventListener("change", () => choose(select.selectedIndex));
  return (labels, chosen) => fillSelect(select, labels, chosen);
}

/**
 * Keys that work wherever the focus is, but for a control that takes keys itself.
 * @param {Record<string, () => void>} actions
 */
export function onKeys(actions) {
  addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    if (!(isTyping || event.ctrlKey || event.metaKey || event.altKey)) actions[event.key]?.();
  });
}

/**
 * Keys of one element, which then do not scroll the page.
 * @param {HTMLElement} target
 * @param {Record<string, () => void>} actions
 */
export function onOwnKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  });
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
function factItems(facts) {
  return facts.map(([label, value]) => element("div", "", element("dt", "", label), element("dd", "", value)));
}

/**
 * Shows a tip beside a place in the window, or with none, hides the last.
 * @param {{ clientX: number, clientY: number }} at
 * @param {Tip} [tip]
 */
export function showTip(at, tip) {
  const box = byId("tooltip", HTMLElement);
  box.hidden = !tip;
  if (!tip) return;
  box.replaceChildren(element("strong", "", tip.title), element("dl", "", ...factItems(tip.facts)));
  /** @param {number} pointer @param {number} size @param {number} room */
  const beside = (pointer, size, room) => Math.max(4, pointer + size + 20 > room ? pointer - size - 14 : pointer + 14);
  const left = beside(at.clientX, box.offsetWidth, document.documentElement.clientWidth);
  box.style.translate = `${left}px ${beside(at.clientY, box.offsetHeight, innerHeight)}px`;
}

/**
 * Shows what is selected at the foot of the window, or with nothing, hides that.
 * @param {Tip} [tip]
 */
export function showDock(tip) {
  byId("dock", HTMLElement).hidden = !tip;
  setText("dock-title", tip?.title ?? "");
  byId("dock-facts", HTMLElement).replaceChildren(...factItems(tip?.facts ?? []));
}
