// What each memory on the chip holds, along the timeline.

import { Chart } from "./chart.js";
import { bytes, percent } from "./format.js";
import { onPoint } from "./pointer.js";
import { extent } from "./scale.js";
import { inView, shadeSelected, sliceAt } from "./slices.js";
import { AXIS_HEIGHT } from "./zoom.js";

/** @import { Box } from "./chart.js" */
/** @import { Commands } from "./commands.js" */
/** @import { TimeView } from "./zoom.js" */

const MEMORY_HEIGHT = 84;
const MEMORY_GAP = 12;

/** @param {Chart} chart @param {Box} lane @param {Memory} memory @param {Slice[]} jobs @param {TimeView} view */
function drawMemory(chart, lane, { name, capacity_bytes: capacity, bytes_per_job: used }, jobs, view) {
  const [, peak] = extent(used);
  // A memory that is mostly empty would flatten the chart.
  const top = Math.max(peak, capacity <= 4 * peak ? capacity : 1);
  const bottom = lane.top + lane.height;
  const y = (/** @type {number} */ amount) => bottom - (lane.height * amount) / top;
  chart.fill(lane, "text", 0.035);
  // Each pixel shows the most that is in use during it, so that no peak is lost.
  const highest = new Float64Array(chart.width);
  for (const { index, left, width } of inView(jobs, view, lane)) {
    for (let x = Math.floor(left); x < left + width; x++) highest[x] = Math.max(highest[x], used[index]);
  }
  highest.forEach((amount, left) => {
    if (!amount) return;
    const colour = amount > capacity ? "bad" : "plain";
    chart.fill({ left, width: 1, top: y(amount), height: bottom - y(amount) }, colour, 0.35);
    chart.fill({ left, width: 1, top: y(amount), height: 1.5 }, colour);
  });
  if (capacity <= top) {
    chart.line(
      [lane.left, chart.width].map((x) => [x, y(capacity)]),
      "text",
      1,
      [5, 4],
    );
  }
  const room = lane.left - 6;
  chart.text(name, 0, lane.top + 8, { colour: "text", room });
  chart.text(room > 100 ? `${bytes(peak)} at the peak,` : bytes(peak), 0, lane.top + 24, { room });
  chart.text(`of ${bytes(capacity)}`, 0, lane.top + 40, { room });
}

/** @param {Commands} commands @param {TimeView} view */
export function showMemories(commands, view) {
  const chart = new Chart("memories", () => {
    const { memories, jobs } = commands.pass;
    view.drawAxis(chart);
    memories.forEach((memory, index) => {
      const lane = { ...view.box(chart), top: index * MEMORY_HEIGHT + MEMORY_GAP, height: MEMORY_HEIGHT - MEMORY_GAP };
      drawMemory(chart, lane, memory, jobs, view);
    });
    shadeSelected(chart, commands, view);
  });
  const commandOf = (/** @type {number} */ job) => commands.pass.jobs[job][3];
  onPoint(chart.canvas, {
    at: (x) => [sliceAt(commands.pass.jobs, view, view.box(chart), x)].filter((job) => job !== undefined),
    isSelected: (job) => commandOf(job) === commands.selected,
    describe: (job) =>
      commands.describe(
        commandOf(job),
        commands.pass.memories.map(({ name, capacity_bytes, bytes_per_job }) => {
          return [`In ${name}`, `${bytes(bytes_per_job[job])}, ${percent(bytes_per_job[job] / capacity_bytes)}`];
        }),
      ),
    choose: (job) => commands.select(commandOf(job)),
  });
  view.attach(chart);
  commands.state.draw(() => {
    const count = commands.pass.memories.length;
    chart.canvas.hidden = count === 0;
    chart.canvas.style.height = `${count * MEMORY_HEIGHT + AXIS_HEIGHT}px`;
    chart.redraw();
  });
}
