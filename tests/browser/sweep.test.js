import assert from "node:assert/strict";
import { test } from "node:test";
import { chain, HOSTILE, npusim, npusimJson, paste, withPage } from "./harness.js";
import { assertFigures, checkDarkAndNarrow, column, hoverData, picture, text } from "./look.js";

const GRID = ["sweep", "resnet8", "-p", "systolic", "--vary", "array.rows=8:64:x2", "--vary", "array.cols=8:64:x2"];

/** @param {string[]} args @returns {{ pareto: boolean, latency_ms: number }[]} */
function rowsOf(args) {
  return npusimJson(args).rows;
}

test("both charts are drawn, and follow their selectors", () =>
  withPage(GRID, async (page) => {
    assert.equal(await hoverData(page, "scatter"), "On the front");
    assert.match(await hoverData(page, "heat"), /front|Beaten/);
    /** @type {[string, () => Promise<unknown>][]} */
    const changes = [
      ["scatter", () => page.selectOption("#x", "array.rows")],
      ["scatter", () => page.selectOption("#y", "utilisation")],
      ["scatter", () => page.click("#x-log")],
      ["scatter", () => page.selectOption("#colour", "array.cols")],
      ["heat", () => page.selectOption("#heat-figure", "area_mm2")],
      ["heat", () => page.selectOption("#heat-x", "array.cols")],
    ];
    for (const [id, change] of changes) {
      const before = await picture(page, id);
      await change();
      assert.ok((await picture(page, id)) !== before, `${change} did nothing`);
    }
  }));

test("filters leave the points that the JSON has", () =>
  withPage(GRID, async (page) => {
    const front = rowsOf(GRID).filter((row) => row.pareto);
    const latencies = front.map((row) => row.latency_ms).sort((a, b) => a - b);
    await page.selectOption("#show", "front");
    assertFigures((await column(page, "latency_ms")).map(Number), latencies);
    await page.selectOption("#show", "all");
    await page.locator("#filters select").first().selectOption("16");
    assert.deepEqual(await column(page, "array.rows"), ["16", "16", "16", "16"]);
  }));

test("a sweep's page works dark and narrow", () => withPage(GRID, (page) => checkDarkAndNarrow(page, "scatter")));

test("a copied command repeats its point in a shell, whatever the model is called", () => {
  const names = [`it's $HOME; "${HOSTILE[1]}".toml`, `${HOSTILE[2]} *.toml`];
  const models = names.map((name, at) => chain(name, [{ op: "conv", channels: 32 << at, kernel: 3 }]));
  const varied = ["--vary", "dma.*.gb_per_s=0.5,3", "--vary", "input=1x16x8x8,1x16x24x24"];
  const args = ["sweep", ...models, "-p", "kdp720", "--set", "clock_mhz=321", ...varied];
  return withPage(args, async (page) => {
    const rows = rowsOf(args).sort((a, b) => a.latency_ms - b.latency_ms);
    assert.deepEqual(new Set(await column(page, "model")), new Set(names));
    await hoverData(page, "scatter");
    assert.ok((await text(page, "#tooltip")).includes("<"));
    await page.getByRole("button", { name: "latency_ms" }).click();
    for (const [place, row] of rows.entries()) {
      await page.locator("#table tbody tr").nth(place).click();
      await page.click("#copy");
      await page.getByText("Copied").waitFor();
      const command = await page.evaluate(() => navigator.clipboard.readText());
      assert.equal(command, await text(page, "#command"));
      assert.equal(JSON.parse(paste(`${command} --format json`)).summary.latency_ms, row.latency_ms);
    }
  });
});

test("a large sweep is thinned, says so, and keeps its whole front", () => {
  const varied = ["--vary", "clock_mhz=101:300:1", "--vary", "host.extra_ms=0.01:1.5:0.01"];
  const args = ["sweep", "resnet8", "-p", "kdp720", ...varied, "--objective", "latency_ms,clock_mhz"];
  return withPage(args, async (page) => {
    const front = rowsOf([...args, "--front-only"]).length;
    const grouped = (/** @type {number} */ value) => value.toLocaleString("en-US");
    assert.ok((await text(page, ".alert")).includes(`of the other ${grouped(30_000 - front)}:`));
    await hoverData(page, "heat");
    await page.selectOption("#show", "front");
    assert.equal(await text(page, ".tile:first-child b"), grouped(front));
  });
});

test("one key has no heat map, and one point or none feasible still makes a page", async () => {
  const sweep = ["sweep", "resnet8", "-p", "kdp720", "--vary"];
  await withPage([...sweep, "clock_mhz=500"], async (page) => {
    assert.equal(await hoverData(page, "scatter"), "On the front");
    assert.equal(await page.locator("#heat").count(), 0);
  });
  await withPage([...GRID, "--where", "fps>1e12"], async (page) => {
    assert.match(await text(page, "#answer"), /No point is feasible/);
    await page.locator("#table tbody tr").first().click();
    assert.match(await text(page, "#dock-title"), /^Infeasible.*misses fps/);
  });
});

test("pareto makes the same page of merged shards", () => {
  for (const shard of [1, 2]) npusim([...GRID, "--shard", `${shard}/2`, "--output", `${shard}.json`]);
  return withPage(["pareto", "1.json", "2.json"], async (page) => {
    assert.equal((await column(page, "Point")).length, rowsOf(GRID).filter((row) => row.pareto).length);
    assert.equal(await hoverData(page, "scatter"), "On the front");
  });
});
