import assert from "node:assert/strict";
import { test } from "node:test";
import { chain, HOSTILE, npusim, npusimJson, withPage } from "./harness.js";
import { checkDarkAndNarrow, column, hoverData, picture, text } from "./look.js";

const MOBILENET = ["run", "mobilenet-v2", "--profile", "kdp720"];
const CHARTS = ["timeline", "memories", "roofline"];

for (const profile of ["kdp720", "stm32n6", "stm32h747", "amd-stx", "systolic"]) {
  test(`on ${profile}, the page has the JSON's answer and every chart has its commands`, async () => {
    const args = ["run", "resnet8", "--profile", profile];
    /** @type {{ summary: { latency_ms: number }, commands: Command[] }} */
    const { summary, commands } = npusimJson(args);
    const names = commands.map((command) => command.name);
    await withPage(args, async (page) => {
      const shown = Number.parseFloat(await text(page, ".tile:first-child b"));
      assert.ok(Math.abs(shown / summary.latency_ms - 1) < 1e-3);
      assert.match(await text(page, "#answer"), /Accuracy(Not v|V)alidated against/);
      assert.deepEqual(await column(page, "Node"), names.slice(0, 20));
      for (const id of CHARTS) assert.ok(names.includes(await hoverData(page, id)), id);
    });
  });
}

test("what qualifies an answer stands beside it", async () => {
  await withPage(["run", "mobilenet-v2", "--profile", "stm32f401", "--set", "clock_mhz=200"], async (page) => {
    assert.match(await text(page, "#answer"), /Does not fit\..*sram overflows.*extrapolation: clock_mhz/);
  });
  await withPage(["run", "yolov8n", "--profile", "kdp520"], async (page) => {
    assert.match(await text(page, "#answer"), /Partly on the host.*Silu/);
    assert.match(await text(page, "#findings"), /replace Silu/);
  });
});

test("the timeline and the memories zoom and move together", () =>
  withPage(MOBILENET, async (page) => {
    const pictures = async () => [await picture(page, "timeline"), await picture(page, "memories")];
    const whole = await pictures();
    /** @type {[string, () => Promise<void>][]} */
    const gestures = [
      ["button", () => page.click("#zoom-in")],
      ["key", () => page.press("#timeline", "ArrowRight")],
      [
        "wheel",
        async () => {
          await page.hover("#timeline");
          await page.keyboard.down("Control");
          await page.mouse.wheel(0, -100);
          await page.keyboard.up("Control");
        },
      ],
      ["drag", () => page.dragAndDrop("#memories", "#memories", { targetPosition: { x: 900, y: 50 } })],
    ];
    for (const [name, gesture] of gestures) {
      const before = await pictures();
      await gesture();
      assert.ok(
        (await pictures()).every((now, index) => now !== before[index]),
        `the ${name} did nothing`,
      );
    }
    assert.match(await text(page, "#view"), /, 3×$/);
    await page.click("#zoom-reset");
    assert.ok((await pictures()).every((now, index) => now === whole[index]));
  }));

test("the table sorts and filters, and a finding leads to its command", () =>
  withPage(MOBILENET, async (page) => {
    /** @type {Command[]} */
    const commands = npusimJson(MOBILENET).commands;
    const firstPage = (/** @type {Command[]} */ some) => some.slice(0, 20).map((it) => `${commands.indexOf(it) + 1}`);
    const byCycles = commands.toSorted((a, b) => b.mac_cycles - a.mac_cycles);
    const cycles = page.getByRole("button", { name: "Cycles" });
    await cycles.click();
    assert.deepEqual(await column(page, "#"), firstPage(byCycles));
    await page.fill("#filter", " GEMM");
    assert.deepEqual(await column(page, "#"), firstPage(byCycles.filter(({ name }) => name.includes("Gemm"))));
    await page.fill("#filter", "no such node");
    assert.equal(await text(page, "#page"), "Nothing matches");
    await page.fill("#filter", "");
    await page.selectOption("#cause", "spill");
    assert.deepEqual(await column(page, "#"), firstPage(byCycles.filter(({ cause }) => cause === "spill")));
    await page.selectOption("#cause", "any");
    await cycles.click();
    assert.deepEqual(await column(page, "#"), firstPage(commands.toSorted((a, b) => a.mac_cycles - b.mac_cycles)));

    const [slowest] = commands.toSorted((a, b) => b.runtime_ms - a.runtime_ms);
    await page.locator("#slowest button").first().click();
    assert.equal(await text(page, "tr.selected td:first-child"), firstPage([slowest])[0]);
    assert.match(await text(page, "#view"), /×$/);
  }));

test("a run's page works dark and narrow", () => withPage(MOBILENET, (page) => checkDarkAndNarrow(page, "timeline")));

test("names stay text", () => {
  const nodes = HOSTILE.map((name) => ({ op: "conv", channels: 64, kernel: 3, name }));
  const model = chain(`${HOSTILE[1]}.toml`, [...nodes, { op: "erf", name: `${HOSTILE[1]} on the host` }]);
  return withPage(["run", model, "--profile", "kdp720"], async (page) => {
    assert.equal(await page.title(), `${model} on kdp720`);
    assert.deepEqual((await column(page, "Node")).slice(0, 3), HOSTILE);
    assert.ok((await page.locator("#slowest button").allTextContents()).includes(HOSTILE[2]));
    assert.ok(HOSTILE.includes(await hoverData(page, "roofline")));
    assert.equal(await page.locator("script").count(), 2);
  });
});

test("5,000 commands are charted, and the table holds one page of them", () => {
  const nodes = Array.from({ length: 5000 }, (_, at) => ({ op: "conv", channels: 8 + (at % 50), name: `layer${at}` }));
  return withPage(["run", chain("long.toml", nodes), "--profile", "systolic"], async (page) => {
    for (const id of CHARTS) assert.match(await hoverData(page, id), /^layer\d+$/);
    await page.click("#next-page");
    assert.equal(await text(page, "#page"), "21–40 of 5,000");
    assert.equal(await page.locator("#table tbody tr").count(), 20);
    await page.fill("#filter", "layer4999");
    await page.click("#table tbody tr");
    await page.click("#reveal");
    await page.hover("#timeline", { position: { x: 1100, y: 16 } });
    assert.equal(await text(page, "#tooltip strong"), "layer4999");
  });
});

test("a page says why a chart is missing", async () => {
  await withPage(["run", chain("pool.toml", [{ op: "global_average_pool" }]), "-p", "kdp720"], async (page) => {
    assert.match(await text(page, "main"), /no command is a convolution/);
  });
  await withPage(
    ["run", chain("view.toml", [{ op: "reshape", shape: [1, 4096] }]), "-p", "stm32h747"],
    async (page) => {
      assert.match(await text(page, "main"), /nothing to chart/);
    },
  );
});

test("several chips are a usage error", () => {
  const several = ["run", "resnet8", "--profile", "kdp720,kdp520", "--format", "html"];
  assert.throws(() => npusim(several), { status: 2, stderr: /give one --profile/ });
});
