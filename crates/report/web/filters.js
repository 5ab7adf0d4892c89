// The controls that choose which of a sweep's points are in view.

import { byId, element, fillSelect, onChoice, onPress } from "./dom.js";
import { count } from "./format.js";
import { remembered } from "./state.js";

/** @import { Points } from "./points.js" */

/** A key with more values than this gets no list, and takes only bounds. */
const MAX_FILTER_LEVELS = 200;
const KINDS = ["all", "feasible", "front"];

/** @param {Points} points @param {Setting} setting */
function showLevels(points, setting) {
  const select = element("select", "");
  select.addEventListener("change", () => {
    points.state.set({ [`is.${setting.name}`]: setting.levels[select.selectedIndex - 1]?.text ?? null, page: null });
  });
  select.autocomplete = "off";
  byId("filters", HTMLElement).append(element("label", "", setting.name, select));
  const labels = ["all", ...setting.levels.map((level) => level.text)];
  points.state.draw(() => fillSelect(select, labels, points.chosenLevel(setting) + 1));
}

/** @param {Points} points */
function showBounds(points) {
  const { state } = points;
  const [field, side] = ["bound-field", "bound-side"].map((id) => byId(id, HTMLSelectElement));
  const value = byId("bound-value", HTMLInputElement);
  const suggestSide = () => {
    side.selectedIndex = Number(points.numeric[field.selectedIndex].sign >= 0);
  };
  const names = points.numeric.map(({ name }) => name);
  fillSelect(field, names, Math.max(names.indexOf("fps"), names.indexOf("decode_tokens_per_s"), 0));
  field.addEventListener("change", suggestSide);
  suggestSide();
  const add = () => {
    if (!value.value) return value.focus();
    state.set({ [`${side.selectedIndex ? "max" : "min"}.${field.value}`]: value.value, page: null });
    value.value = "";
  };
  onPress("bound-add", add);
  value.addEventListener("keydown", (event) => event.key === "Enter" && add());
  const showChips = () => {
    const chips = points.bounds().map(({ field: { name, unit }, side, limit }) => {
      const chip = element("button", "chip", `${name} ${side === "min" ? "≥" : "≤"} ${count(limit)}${unit ?? ""}`);
      chip.title = "Remove";
      chip.addEventListener("click", () => {
        state.set({ [`${side}.${name}`]: null, page: null });
        value.focus();
      });
      return chip;
    });
    byId("bounds", HTMLElement).replaceChildren(...chips);
  };
  state.draw(remembered(() => points.filters(), showChips));
}

/** @param {Points} points */
export function showFilters(points) {
  const { state } = points;
  for (const { setting } of points.keys) if (setting.levels.length <= MAX_FILTER_LEVELS) showLevels(points, setting);
  showBounds(points);
  const showKinds = onChoice("show", (place) => state.set({ show: place ? KINDS[place] : null, page: null }));
  onPress("reset", () =>
    state.set({ ...Object.fromEntries(points.filters().map(([name]) => [name, null])), page: null }),
  );
  state.draw(() => {
    showKinds(KINDS, Math.max(KINDS.indexOf(state.get("show") ?? ""), 0));
    byId("reset", HTMLButtonElement).disabled = points.filters().length === 0;
  });
}
