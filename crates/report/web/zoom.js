// The stretch of a frame that is in view, and the gestures that move it. Charts over time share one.

import { onKeys, onOwnKeys, onPress, setText } from "./dom.js";
import { clamp, count, figure, time, timeUnit } from "./format.js";
import { stepped } from "./pointer.js";
import { roundValues } from "./scale.js";

/** @import { Box, Chart } from "./chart.js" */
/** @import { Commands } from "./commands.js" */

/** Times are given to the nanosecond, so a narrower view would show nothing more. */
const NARROWEST_US = 0.05;
export const AXIS_HEIGHT = 22;
/** A press that moves less than this is a click. */
const DRAG_PIXELS = 4;

/** Its part of the state is `from` and `span`, in microseconds like every time here. */
export class TimeView {
  start = 0;
  length = 1;
  total = 1;
  #commands;

  /** @param {Commands} commands */
  constructor(commands) {
    this.#commands = commands;
    const [zoomIn, zoomOut, reset] = [0.5, 2, Infinity].map((factor) => () => this.#zoom(factor));
    onPress("zoom-in", zoomIn);
    onPress("zoom-out", zoomOut);
    onPress("zoom-reset", reset);
    onKeys({ "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: reset });
    commands.state.draw(() => this.#read());
  }

  #read() {
    const { state, pass } = this.#commands;
    this.total = Math.max(pass.jobs.at(-1)?.[1] ?? 0, NARROWEST_US);
    this.length = clamp(state.number("span") ?? this.total, NARROWEST_US, this.total);
    this.start = clamp(state.number("from") ?? 0, 0, this.total - this.length);
    const zoomed = `${time(this.length)} from ${time(this.start)}, ${figure(this.total / this.length, 2)}×`;
    setText("view", this.length < this.total ? zoomed : `All ${time(this.total)}`);
  }

  /**
   * From a command's first job to the end of its last.
   * @param {number | undefined} command
   */
  #stretch(command) {
    const own = this.#commands.pass.jobs.filter((job) => job[3] === command);
    return own.length ? [own[0][0], own[own.length - 1][1]] : [0, this.total];
  }

  /** Shows the selected command with some of its surroundings. */
  focus() {
    const [start, end] = this.#stretch(this.#commands.selected);
    this.#move(start - (end - start), 3 * (end - start));
  }

  /** Moves as little as it takes to have the selected command in view. */
  follow() {
    const [start, end] = this.#stretch(this.#commands.selected);
    if (end <= this.start || start >= this.start + this.length) this.#move(start - this.length / 4, this.length);
  }

  /**
   * The part of a chart that time runs across.
   * @param {Chart} chart
   * @returns {Box}
   */
  box(chart) {
    const left = chart.width < 560 ? 92 : 164;
    return { left, top: 0, width: chart.width - left, height: chart.height - AXIS_HEIGHT };
  }

  /** @param {Box} box @param {number} at */
  x(box, at) {
    return box.left + ((at - this.start) / this.length) * box.width;
  }

  /** @param {Box} box @param {number} x */
  timeAt(box, x) {
    return this.start + ((x - box.left) / box.width) * this.length;
  }

  /** @param {Chart} chart */
  drawAxis(chart) {
    const box = this.box(chart);
    const end = this.start + this.length;
    const unit = timeUnit(end);
    for (const at of roundValues(this.start, end, box.width / 90)) {
      const x = this.x(box, at);
      chart.upright(x, box);
      const align = x > chart.width - 30 ? "right" : "center";
      chart.text(`${count(at / unit.us)} ${unit.name}`, x, box.height + 13, { align });
    }
  }

  /**
   * Lets a chart move the view and the selection.
   * @param {Chart} chart
   */
  attach(chart) {
    const commands = this.#commands;
    const step = (/** @type {number} */ steps) => {
      commands.select(stepped([...commands.pass.commands.keys()], commands.selected, steps));
      this.follow();
    };
    chart.canvas.addEventListener("wheel", (event) => this.#onWheel(chart, event), { passive: false });
    onOwnKeys(chart.canvas, {
      ArrowLeft: () => this.#pan(-0.2),
      ArrowRight: () => this.#pan(0.2),
      ArrowUp: () => step(-1),
      ArrowDown: () => step(1),
    });
    this.#panByDragging(chart);
  }

  /**
   * A plain wheel is left to scroll the page. A pinch arrives as a wheel with Ctrl.
   * @param {Chart} chart
   * @param {WheelEvent} event
   */
  #onWheel(chart, event) {
    const box = this.box(chart);
    if (event.ctrlKey || event.metaKey) {
      this.#zoom(Math.exp(clamp(event.deltaY, -40, 40) / 100), clamp((event.offsetX - box.left) / box.width, 0, 1));
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.#pan(event.deltaX / box.width);
    } else {
      return;
    }
    event.preventDefault();
  }

  /** @param {Chart} chart */
  #panByDragging(chart) {
    let press = { x: 0, start: 0, hasMoved: false };
    chart.canvas.addEventListener("pointerdown", (event) => {
      press = { x: event.clientX, start: this.start, hasMoved: false };
      chart.canvas.setPointerCapture(event.pointerId);
    });
    chart.canvas.addEventListener("pointermove", (event) => {
      if (!chart.canvas.hasPointerCapture(event.pointerId)) return;
      const pixels = press.x - event.clientX;
      press.hasMoved ||= Math.abs(pixels) >= DRAG_PIXELS;
      if (press.hasMoved) this.#move(press.start + (pixels / this.box(chart).width) * this.length, this.length);
    });
    chart.canvas.addEventListener("click", (event) => press.hasMoved && event.preventDefault(), { capture: true });
  }

  /** @param {number} share */
  #pan(share) {
    this.#move(this.start + share * this.length, this.length);
  }

  /** @param {number} factor @param {number} anchor The place that stays, from 0 to 1. */
  #zoom(factor, anchor = 0.5) {
    const length = clamp(this.length * factor, NARROWEST_US, this.total);
    this.#move(this.start + (this.length - length) * anchor, length);
  }

  /** @param {number} start @param {number} length */
  #move(start, length) {
    const span = clamp(length, NARROWEST_US, this.total);
    const [from, shown] = [clamp(start, 0, this.total - span), span].map((us) => Number(us.toFixed(3)));
    this.#commands.state.set(span < this.total ? { from, span: shown } : { from: null, span: null });
  }
}
