// A canvas that follows its size and the colour scheme, and the axes that charts draw on it.

import { byId } from "./dom.js";

/** @import { Scale } from "./scale.js" */
/** @typedef {{ left: number, top: number, width: number, height: number }} Box */
/** @typedef {{ scale: Scale, title: string }} Axis */
/** @typedef {{ colour?: string, align?: CanvasTextAlign, room?: number }} TextStyle */

const MAX_LABEL_PIXELS = 130;

export class Chart {
  width = 0;
  height = 0;
  #draw;
  #isStale = false;
  /** @type {Map<string, string>} */
  #colours = new Map();

  /** @param {string} id @param {() => void} draw */
  constructor(id, draw) {
    this.canvas = byId(id, HTMLCanvasElement);
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.#draw = draw;
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#paint());
  }

  /** Draws once before the next frame, however often it is called. */
  redraw() {
    if (this.#isStale) return;
    this.#isStale = true;
    requestAnimationFrame(() => this.#paint());
  }

  #paint() {
    this.#isStale = false;
    this.#colours.clear();
    [this.width, this.height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    this.canvas.width = Math.round(this.width * devicePixelRatio);
    this.canvas.height = Math.round(this.height * devicePixelRatio);
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = `11.5px ${getComputedStyle(this.canvas).fontFamily}`;
    this.pen.textBaseline = "middle";
    this.#draw();
    this.canvas.dispatchEvent(new Event("painted"));
  }

  /**
   * A colour of the style sheet.
   * @param {string} name
   */
  colour(name) {
    const value = this.#colours.get(name) ?? getComputedStyle(this.canvas).getPropertyValue(`--${name}`);
    this.#colours.set(name, value);
    return value;
  }

  /**
   * Text that is wider than `room` loses its start, since names differ at the end.
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {TextStyle} style
   */
  text(text, x, y, { colour = "muted", align = "left", room = Infinity } = {}) {
    const width = this.pen.measureText(text).width;
    const kept = Math.floor((text.length * room) / width) - 2;
    if (width > room && kept < 3) return;
    this.pen.fillStyle = this.colour(colour);
    this.pen.textAlign = align;
    this.pen.fillText(width > room ? `…${text.slice(-kept)}` : text, x, y);
  }

  /** @param {[x: number, y: number][]} points @param {string} colour @param {number[]} dash */
  line(points, colour, width = 1, dash = []) {
    this.pen.beginPath();
    for (const [x, y] of points) this.pen.lineTo(x, y);
    this.pen.setLineDash(dash);
    this.#stroke(colour, width);
    this.pen.setLineDash([]);
  }

  /** @param {number} x @param {Box} box */
  upright(x, box) {
    this.fill({ ...box, left: Math.round(x), width: 1 }, "grid");
  }

  /** @param {number} y @param {Box} box */
  level(y, box) {
    this.fill({ ...box, top: Math.round(y), height: 1 }, "grid");
  }

  /** @param {Box} box @param {string} colour */
  fill({ left, top, width, height }, colour, alpha = 1) {
    this.pen.fillStyle = this.colour(colour);
    this.pen.globalAlpha = alpha;
    this.pen.fillRect(left, top, width, height);
    this.pen.globalAlpha = 1;
  }

  /** @param {number} x @param {number} y @param {number} radius @param {string} colour */
  dot(x, y, radius, colour, alpha = 1) {
    this.pen.beginPath();
    this.pen.arc(x, y, radius, 0, 2 * Math.PI);
    this.pen.fillStyle = this.colour(colour);
    this.pen.globalAlpha = alpha;
    this.pen.fill();
    this.pen.globalAlpha = 1;
  }

  /** @param {number} x @param {number} y @param {number} radius */
  ring(x, y, radius, colour = "text", width = 2) {
    this.pen.beginPath();
    this.pen.arc(x, y, radius, 0, 2 * Math.PI);
    this.#stroke(colour, width);
  }

  /** @param {Box} box @param {string} colour @param {number} thickness */
  outline({ left, top, width, height }, colour, thickness) {
    this.pen.beginPath();
    this.pen.rect(left, top, width, height);
    this.#stroke(colour, thickness);
  }

  /** @param {string} colour @param {number} width */
  #stroke(colour, width) {
    this.pen.strokeStyle = this.colour(colour);
    this.pen.lineWidth = width;
    this.pen.stroke();
  }

  /**
   * Keeps what `draw` does inside a box.
   * @param {Box} box
   * @param {() => void} draw
   */
  within({ left, top, width, height }, draw) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(left, top, width, height);
    this.pen.clip();
    draw();
    this.pen.restore();
  }

  /**
   * Draws two axes, and returns the box inside them with the way from values to pixels.
   * @param {Axis} across
   * @param {Axis} up
   */
  axes(across, up, hasGrid = true) {
    const height = this.height - 52;
    const widthOf = (/** @type {string} */ label) => Math.min(this.pen.measureText(label).width, MAX_LABEL_PIXELS);
    const upTicks = spaced(up.scale, height, height / 36, () => 14);
    const labelWidth = Math.max(0, ...upTicks.map(([, label]) => widthOf(label)));
    const left = Math.ceil(labelWidth) + 32;
    const box = { left, top: 8, width: this.width - left - 14, height };
    const x = (/** @type {number} */ value) => left + across.scale.share(value) * box.width;
    const y = (/** @type {number} */ value) => box.top + (1 - up.scale.share(value)) * height;

    for (const [value, label] of spaced(across.scale, box.width, box.width / 60, (label) => widthOf(label) + 10)) {
      if (hasGrid) this.upright(x(value), box);
      this.text(label, x(value), box.top + height + 13, { align: "center", room: MAX_LABEL_PIXELS });
    }
    for (const [value, label] of upTicks) {
      if (hasGrid) this.level(y(value), box);
      this.text(label, left - 8, y(value), { align: "right", room: labelWidth });
    }
    this.text(across.title, left + box.width / 2, this.height - 9, { align: "center", colour: "text" });
    this.pen.save();
    this.pen.rotate(-Math.PI / 2);
    this.text(up.title, -box.top - height / 2, 8, { align: "center", colour: "text" });
    this.pen.restore();
    return { box, x, y };
  }
}

/**
 * About `most` ticks, without those whose label would run into the one before.
 * @param {Scale} scale
 * @param {number} pixels
 * @param {number} most
 * @param {(label: string) => number} sizeOf
 */
function spaced(scale, pixels, most, sizeOf) {
  let free = -Infinity;
  return scale.ticks(most).filter(([value, label]) => {
    const [middle, half] = [scale.share(value) * pixels, sizeOf(label) / 2];
    if (middle - half < free) return false;
    free = middle + half;
    return true;
  });
}
