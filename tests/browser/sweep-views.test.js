// A sweep's views tell one story, whatever is filtered, chosen or merged.

import assert from "node:assert/strict";
import { test } from "node:test";
import { npusim, npusimJson, paste, withPage } from "./harness.js";
import {
  assertFigures,
  column,
  docked,
  drawn,
  isInView,
  labels,
  leaveAndReturn,
  number,
  picture,
  text,
} from "./look.js";

/** @import { Page } from "playwright-core" */
/** @typedef {Record<string, any>} Row */

/** @param {string} words */
const sweep = (words) => ["sweep", ...words.split(" ")];
/** @param {string[]} args @returns {Row[]} */
const rowsOf = (args) => npusimJson(args).rows;
/** @param {Page} page @param {string} key @param {string} value */
const hold = (page, key, value) =>
  page.locator("#filters label", { hasText: key }).locator("select").selectOption(value);
/** @param {Page} page @param {number} place */
const clickRow = (page, place) => page.locator("#table tbody tr").nth(place).click();
/** @param {Page} page @param {string} label */
const tile = async (page, label) => number(await text(page, `.tile:has(span:text-is("${label}")) b`));
/** @param {number[]} values */
const rising = (values) => values.toSorted((a, b) => a - b);

/** The labels inside a heat map's cells are those in a colour of their own. @param {Page} page */
async function heatValues(page) {
  const texts = await drawn(page, "heat", "fillText");
  return rising(texts.filter((it) => ["#ffffff", "#11161f"].includes(it[3])).map(([label]) => number(label)));
}

/** @param {Row[]} rows @param {string[]} keys */
function leastLatencies(rows, keys) {
  const least = new Map();
  for (const row of rows) {
    const cell = keys.map((key) => row[key]).join();
    least.set(cell, Math.min(least.get(cell) ?? Infinity, row.latency_ms));
  }
  return rising([...least.values()]);
}

/** @param {Row[]} rows @param {string[]} costs */
function unbeaten(rows, costs) {
  /** @param {Row} a @param {Row} b */
  const beats = (a, b) => costs.every((it) => a[it] <= b[it]) && costs.some((it) => a[it] < b[it]);
  return rows.filter((row) => !rows.some((other) => beats(other, row)));
}

const SMALL = "-p systolic --vary array.rows=32,8,16 --vary array.cols=8:32:x2";
const Y = sweep(
  "yolov3 -p systolic --vary array.rows=8:128:x2 --vary array.cols=8:128:x2 --vary memory.sram.kib=128:8192:x2",
);

test("under a filter, every view tells of the visible points", () =>
  withPage(Y, async (page) => {
    const visible = rowsOf(Y).filter((row) => row["array.rows"] === 32);
    const front = unbeaten(visible, ["latency_ms", "energy_mj", "area_mm2"]);
    await clickRow(page, 0);
    await hold(page, "array.rows", "32");
    assert.equal(await page.locator("#dock").isVisible(), false);
    assert.equal(await tile(page, "On the front"), front.length);
    assertFigures([await tile(page, "Fastest")], leastLatencies(visible, []));
    const steps = unbeaten(visible, ["latency_ms", "area_mm2"]).length;
    assert.equal((await drawn(page, "scatter", "lineTo")).length, 2 * steps - 1);
    // A dot and its ring
    assert.equal((await drawn(page, "heat", "arc")).length, 2 * new Set(front.map((row) => row["array.cols"])).size);
    await page.selectOption("#show", "front");
    assertFigures(
      (await column(page, "latency_ms")).map(number),
      rising(front.map((row) => row.latency_ms)).slice(0, 20),
    );
  }));

test("a merge keeps its --set and its accuracy notes, and its command repeats the row", () => {
  npusim([...sweep("resnet8 -p kdp720 --set clock_mhz=200 --vary array.rows=16,64"), "-o", "slow.csv"]);
  return withPage(["pareto", "slow.csv"], async (page) => {
    assert.match(await text(page, "#answer"), /kdp720: Validated against/);
    await clickRow(page, 0);
    const { summary } = JSON.parse(paste(`${await text(page, "#command")} --format json`));
    assertFigures([number((await docked(page)).fps)], [summary.fps]);
  });
});

test("sweeps with different --set do not merge in silence", () => {
  for (const mhz of [200, 400])
    npusim([...sweep(`resnet8 -p kdp720 --set clock_mhz=${mhz} --vary array.rows=16,64`), "-o", `${mhz}.csv`]);
  assert.match(paste("npusim pareto 200.csv 400.csv 2>&1 >/dev/null"), /warning.*--set clock_mhz=/);
  return withPage(["pareto", "200.csv", "400.csv"], async (page) => {
    assert.match(await text(page, "#answer"), /clock_mhz=200.*clock_mhz=400/);
  });
});

test("an aggregated row has a command for each model", () => {
  npusim([...sweep(`resnet8 autoencoder ${SMALL} --aggregate worst`), "-o", "worst.json"]);
  return withPage(["pareto", "worst.json"], async (page) => {
    await clickRow(page, 0);
    const commands = (await text(page, "#command")).split("\n");
    const times = commands.map((command) => JSON.parse(paste(`${command} --format json`)).summary.latency_ms);
    assert.equal(times.length, 2);
    assertFigures([number((await docked(page)).latency_ms)], [Math.max(...times)]);
  });
});

test("the heat map and the tiles hold one model at a time", () => {
  const args = sweep(`resnet8 autoencoder mobilenet-v2 ${SMALL}`);
  return withPage(args, async (page) => {
    for (const model of ["mobilenet-v2", "resnet8"]) {
      const own = rowsOf(args).filter((row) => row.model === model);
      await page.selectOption("#heat-workload", model);
      assertFigures(await heatValues(page), rising(own.map((row) => row.latency_ms)));
      assertFigures([await tile(page, "Fastest")], leastLatencies(own, []));
    }
    await hold(page, "array.rows", "16");
    assert.equal(await page.inputValue("#heat-workload"), "resnet8");
  });
});

test("the address holds the state, through Back and in an edited link", () =>
  withPage(sweep(`resnet8 ${SMALL}`), async (page) => {
    const look = async () => [await picture(page, "scatter"), await picture(page, "heat"), await text(page, "main")];
    await hold(page, "array.rows", "16");
    await page.selectOption("#x", "array.cols");
    await clickRow(page, 1);
    await page.waitForURL(/point=/);
    const before = await look();
    await leaveAndReturn(page);
    assert.deepEqual(await look(), before);
    assert.equal(await page.locator("#filters select").first().inputValue(), "16");
    await page.evaluate(() => location.assign("#is.array.cols=8&point=1e9&x=none&min.fps=much&page=-3&sort=%"));
    await page.getByText("1–3 of 3").waitFor();
    await picture(page, "scatter");
    assert.deepEqual(await column(page, "array.cols"), ["8", "8", "8"]);
  }));

test("a thinned sweep has the true best of each cell, and a filter says that it may not", () => {
  const args = sweep(
    "resnet8 -p kdp720 --vary array.rows=16:128:16 --vary clock_mhz=100:800:100 --vary host.extra_ms=1:1000:1",
  );
  return withPage([...args, "--objective", "latency_ms"], async (page) => {
    const bests = rowsOf(args.map((word) => word.replace("1:1000:1", "1")));
    assertFigures(await heatValues(page), rising(bests.map((row) => row.latency_ms)));
    assert.doesNotMatch(await text(page, "#heat-note"), /sample/);
    await hold(page, "array.rows", "16");
    await heatValues(page);
    for (const part of ["#heat-note", "#tiles"]) assert.match(await text(page, part), /sample/);
    assert.match(await text(page, "#scatter-note"), /may beat this front/);
  });
});

test("any figure takes a bound, infeasible rows can be hidden, and a near miss does not print as a hit", () => {
  const own = npusimJson(["run", "resnet8", "-p", "kdp720"]).summary.latency_ms;
  const extras = [60, 29.9991, 20].map((fps) => 1000 / fps - own);
  return withPage(sweep(`resnet8 -p kdp720 --vary host.extra_ms=${extras} --where fps>25`), async (page) => {
    assert.deepEqual(await column(page, "fps"), ["60.00", "29.999", "20.00"]);
    await page.selectOption("#show", "feasible");
    assert.deepEqual(await column(page, "fps"), ["60.00", "29.999"]);
    await page.fill("#bound-value", "30");
    await page.press("#bound-value", "Enter");
    assert.deepEqual(await column(page, "fps"), ["60.00"]);
    await page.getByRole("button", { name: "fps ≥ 30" }).click();
    await page.click("#reset");
    assert.equal((await column(page, "fps")).length, 3);
  });
});

test("a click or a double click leaves the page where it is, with the figures and Copy in view", () =>
  withPage(Y, async (page) => {
    const row = page.locator("#table tbody tr").nth(3);
    await row.evaluate((line) => line.scrollIntoView({ block: "center" }));
    const [before, latency] = [await row.boundingBox(), (await column(page, "latency_ms"))[3]];
    await row.dblclick();
    assert.deepEqual(await row.boundingBox(), before);
    assert.equal((await docked(page)).latency_ms, latency);
    assert.ok((await isInView(page, "#copy")) && (await isInView(page, "#dock-facts")));
  }));

test("a profile without energy has no figure, and is not called infeasible", () =>
  withPage(sweep("resnet8 -p stm32h747,kdp720 --vary clock_mhz=200,400"), async (page) => {
    await page.selectOption("#heat-figure", "energy_mj");
    await page.selectOption("#x", "energy_mj");
    assert.equal((await labels(page, "heat")).filter((label) => label === "no figure").length, 2);
    assert.doesNotMatch(await text(page, "#heat-note"), /infeasible/);
    assert.match(await text(page, "#scatter-note"), /no figure for energy_mj: 2/);
  }));

test("a cell that holds several values is labelled with their range", () =>
  withPage(sweep("resnet8 -p kdp720 --vary clock_mhz=101:196:1 --vary array.rows=16,64"), async (page) => {
    assert.ok((await labels(page, "heat")).includes("101–102"));
  }));

test("a value that the whole front shares is shown", () =>
  withPage(
    sweep(`resnet8 ${SMALL} --vary clock_mhz=100,900 --objective latency_ms,array.rows --front-only`),
    async (page) => {
      assert.match(await text(page, "#answer"), /clock_mhz900 in every point/);
    },
  ));

test("a map of the front alone says that beaten points may be better", () =>
  withPage([...Y, "--front-only"], async (page) => {
    assert.match(await text(page, "#heat-note"), /Only the front is here/);
  }));

test("axes keep their scale, have ticks on a key's values, and draw a line between any two figures", () =>
  withPage(sweep(`resnet8 ${SMALL}`), async (page) => {
    await page.check("#x-log");
    await page.selectOption("#x", "array.cols");
    assert.ok(await page.isChecked("#x-log"));
    assert.deepEqual((await labels(page, "scatter")).slice(0, 3), ["8", "16", "32"]);
    await page.selectOption("#x", "area_mm2");
    await page.selectOption("#y", "fps");
    assert.ok((await drawn(page, "scatter", "lineTo")).length > 2);
  }));

test("the table opens best first, and filters list their values in order", () => {
  const args = sweep(`resnet8 ${SMALL} --objective fps,area_mm2`);
  return withPage(args, async (page) => {
    assertFigures([number((await column(page, "fps"))[0])], [Math.max(...rowsOf(args).map((row) => row.fps))]);
    assert.deepEqual(await page.locator("#filters label:first-child option").allTextContents(), [
      "all",
      "8",
      "16",
      "32",
    ]);
  });
});

test("headings stay in view, the table is one tab stop, and keys work in it and in the charts", () =>
  withPage(Y, async (page) => {
    await page.setViewportSize({ width: 1280, height: 600 });
    assert.equal(await page.locator('#table tr[tabindex="0"]').count(), 1);
    await page.focus('#table tr[tabindex="0"]');
    for (let step = 0; step < 18; step++) await page.keyboard.press("ArrowDown");
    assert.equal((await docked(page)).latency_ms, (await column(page, "latency_ms"))[18]);
    await page.locator("#table-box").evaluate((box) => box.scrollIntoView());
    assert.ok(await isInView(page, "#table th:first-child"));
    for (const chart of ["scatter", "heat"]) {
      await page.keyboard.press("Escape");
      await picture(page, chart);
      await page.press(`#${chart}`, "ArrowRight");
      const first = await text(page, "#command");
      await picture(page, chart);
      await page.press(`#${chart}`, "ArrowRight");
      assert.ok(first && first !== (await text(page, "#command")), chart);
    }
  }));

test("a share is bounded as it is printed, and clearing a selection keeps the table's page", () =>
  withPage(Y, async (page) => {
    await page.selectOption("#bound-field", "utilisation");
    await page.fill("#bound-value", "50");
    await page.click("#bound-add");
    assert.equal(await tile(page, "Points shown"), rowsOf(Y).filter((row) => row.utilisation >= 0.5).length);
    await page.click("#next-page");
    await clickRow(page, 2);
    await page.click("#clear");
    assert.match(await text(page, "#page"), /^21–40/);
  }));
