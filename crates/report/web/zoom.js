// The stretch of a frame that is in view, and the gestures that move it. Charts over time share one.

import { onPress, setText } from "./dom.js";
import { clamp, count, figure, time, timeUnit } from "./format.js";
import { roundValues } from "./scale.js";

/** @import { Box, Chart } from "./chart.js" */

/** Times are given to the nanosecond, so a narrower view would show nothing more. */
const NARROWEST_US = 0.05;
export const AXIS_HEIGHT = 22;
/** A press that moves less than this is a click. */
const DRAG_PIXELS = 4;

export class TimeView {
  start = 0;
  /** @type {Chart[]} */
  #charts = [];

  /** @param {number} total The frame's length, in microseconds like every time here. */
  constructor(total) {
    this.total = Math.max(total, NARROWEST_US);
    this.length = this.total;
    onPress("zoom-in", () => this.#zoom(0.5));
    onPress("zoom-out", () => this.#zoom(2));
    onPress("zoom-reset", () => this.#move(0, this.total));
    this.#move(0, this.total);
  }

  /**
   * Shows a stretch with some of its surroundings.
   * @param {number} start
   * @param {number} end
   */
  focus(start, end) {
    this.#move(start - (end - start), 3 * (end - start));
  }

  /**
   * The part of a chart that time runs across.
   * @param {Chart} chart
   * @returns {Box}
   */
  box(chart) {
    const left = chart.width < 560 ? 76 : 156;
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
   * Lets a chart move the view, and redraws it when the view moves.
   * @param {Chart} chart
   */
  attach(chart) {
    this.#charts.push(chart);
    chart.canvas.addEventListener("wheel", (event) => this.#onWheel(chart, event), { passive: false });
    chart.canvas.addEventListener("keydown", (event) => this.#onKey(event));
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

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "+" || event.key === "=") this.#zoom(0.5);
    if (event.key === "-") this.#zoom(2);
    if (event.key === "ArrowLeft") this.#pan(-0.2);
    if (event.key === "ArrowRight") this.#pan(0.2);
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
    this.length = clamp(length, NARROWEST_US, this.total);
    this.start = clamp(start, 0, this.total - this.length);
    const zoomed = `${time(this.length)} from ${time(this.start)}, ${figure(this.total / this.length, 2)}×`;
    setText("view", this.length < this.total ? zoomed : `All ${time(this.total)}`);
    for (const chart of this.#charts) chart.redraw();
  }
}
