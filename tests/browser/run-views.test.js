// A run's views agree with each other and with the terminal, by mouse or by keys.

import assert from "node:assert/strict";
import { test } from "node:test";
import { chain, npusim, npusimJson, withPage } from "./harness.js";
import { column, docked, drawn, isInView, labels, leaveAndReturn, picture, settle, text } from "./look.js";

/** @import { Page } from "playwright-core" */

/** @param {string} words */
const run = (words) => ["run", ...words.split(" ")];
/** @param {string} words */
const flat = (words) => words.replace(/\s+/g, " ");
/** @param {Page} page @param {string} name */
const follow = (page, name) => page.locator("#slowest button", { hasText: name }).click();

const MOBILENET = run("mobilenet-v2 -p kdp720");

test("the table says what each layer is, and finds it by kind or by a printed name", () =>
  withPage(MOBILENET, async (page) => {
    await page.fill("#filter", "depthwise");
    assert.equal(await text(page, "#page"), "1–17 of 17");
    assert.equal((await column(page, "Layer"))[1], "depthwise 3x3, stride 2");
    assert.equal((await column(page, "Shapes"))[1], "1x96x112x112 to 1x96x56x56");
    for (const name of ["features.17/conv.2", "featu…s.17/conv.2 x3"]) {
      await page.fill("#filter", name);
      assert.deepEqual(await column(page, "Node"), ["features.17/conv.2"]);
      const { command } = npusimJson(["explain", ...MOBILENET.slice(1), "--node", name]);
      assert.equal(command.name, "/features/features.17/conv/conv.2/Conv");
    }
  }));

test("every finding is in the terminal's words, a change that still does not fit too", () => {
  const args = run("yolov3 -p kdp520");
  return withPage(args, async (page) => {
    const terminal = flat(npusim(["explain", ...args.slice(1)]));
    const parts = page.locator("#findings p, #remedies :is(h2, p, code), #slowest li p");
    for (const part of await parts.allTextContents()) assert.ok(terminal.includes(flat(part)), part);
    assert.match(await text(page, "#remedies"), /still does not fit/);
  });
});

test("the likely range is this run's, and has units", () => {
  const model = chain("hosted.toml", [{ op: "conv", channels: 256 }, { op: "erf" }]);
  const args = ["run", model, "-p", "kdp520"];
  return withPage(args, async (page) => {
    const [low, high] = npusimJson(args).summary.likely.latency_ms;
    assert.equal(await text(page, ".tile:nth-child(2) b"), `${low.toPrecision(3)}–${high.toPrecision(3)} ms`);
    assert.ok(high / low > 2);
    assert.match(await text(page, "#answer"), /wide because .* on the host/);
  });
});

test("in a narrow window, names are whole and differ", () =>
  withPage(MOBILENET, async (page) => {
    await page.setViewportSize({ width: 640, height: 800 });
    assert.equal(new Set(await column(page, "Node")).size, 20);
    const isCut = await page
      .locator("#table td")
      .evaluateAll((cells) => cells.some((it) => it.scrollWidth > it.clientWidth + 1));
    assert.equal(isCut, false);
  }));

test("keys alone choose a command, show its facts, zoom and clear", () =>
  withPage(MOBILENET, async (page) => {
    await page.focus('#table tr[tabindex="0"]');
    await page.keyboard.press("Enter");
    assert.equal((await docked(page)).Layer, "conv 3x3, stride 2");
    assert.ok(await isInView(page, "#dock-facts"));
    await page.keyboard.press("+");
    assert.match(await text(page, "#view"), /2×$/);
    await page.press("#timeline", "ArrowDown");
    assert.equal((await docked(page)).Layer, "depthwise 3x3");
    await page.keyboard.press("Escape");
    assert.equal(await page.locator("#dock:visible, tr.selected").count(), 0);
  }));

test("the ringed point of the roofline is the selected one, and clicks reach every point", () =>
  withPage(MOBILENET, async (page) => {
    await follow(page, "features.18.0");
    await page.locator("#roofline").evaluate((canvas) => canvas.scrollIntoView({ block: "center" }));
    const marks = await drawn(page, "roofline", "arc");
    const [x, y] = marks[marks.length - 1];
    await page.hover("#roofline", { position: { x, y } });
    assert.equal(await text(page, "#tooltip strong"), "/features/features.18/features.18.0/Conv");
    const box = (await page.locator("#roofline").boundingBox()) ?? assert.fail();
    const reached = new Set();
    for (const spot of new Set(marks.map((mark) => mark.slice(0, 2).map(Math.round).join()))) {
      const [left, top] = spot.split(",").map(Number);
      for (const here = new Set(); ; ) {
        await page.mouse.click(box.x + left, box.y + top);
        const name = await text(page, "#dock-title");
        if (here.has(name)) break;
        for (const names of [here, reached]) names.add(name);
      }
    }
    assert.equal(reached.size, 53);
  }));

test("work outside the graph does not move the size at which activations spill", () =>
  withPage([...MOBILENET, "--set", "host.extra_ms=5"], async (page) => {
    assert.match(await text(page, "#findings"), /stay on chip up to 160x160/);
  }));

test("the tooltip follows a chart that moves under a still pointer", () =>
  withPage(MOBILENET, async (page) => {
    for (let step = 0; step < 3; step++) await page.click("#zoom-in");
    await page.focus("#timeline");
    await settle(page);
    await page.hover("#timeline", { position: { x: 600, y: 16 } });
    const before = await text(page, "#tooltip strong");
    for (let step = 0; step < 5; step++) await page.keyboard.press("ArrowRight");
    await settle(page);
    assert.notEqual(await text(page, "#tooltip strong"), before);
  }));

test("a command of many tiles is shaded once", () => {
  const args = run("yolov3 -p kdp720 --set memory.sram.kib=128");
  /** @type {Command[]} */
  const commands = npusimJson(args).commands;
  const most = Math.max(...commands.map(({ tiles }) => tiles));
  return withPage(args, async (page) => {
    await page.evaluate(
      (at) => location.assign(`#command=${at + 1}`),
      commands.findIndex(({ tiles }) => tiles === most),
    );
    await page.locator("#dock").waitFor();
    const shades = (await drawn(page, "timeline", "fillRect")).filter((rect) => rect[5] > 0.13 && rect[5] < 0.15);
    assert.ok(most > 20 && shades.length > 0);
    assert.ok(shades.slice(1).every(([left], place) => left >= shades[place][0] + shades[place][2]));
  });
});

test("filters, zoom and the selection come back with Back", () =>
  withPage(MOBILENET, async (page) => {
    await page.fill("#filter", "pointwise");
    await follow(page, "features.18.0");
    await page.waitForURL(/span=/);
    const look = async () => [
      await picture(page, "timeline"),
      await text(page, "main"),
      await page.inputValue("#filter"),
    ];
    const before = await look();
    await leaveAndReturn(page);
    assert.deepEqual(await look(), before);
  }));

test("the zoom buttons stay under the pointer, and a cause has one name, colour and figure", () =>
  withPage(MOBILENET, async (page) => {
    await page.click("#zoom-in");
    const before = await page.locator("#zoom-in").boundingBox();
    for (let step = 0; step < 6; step++) await page.click("#zoom-in");
    assert.deepEqual(await page.locator("#zoom-in").boundingBox(), before);
    /** @param {string} selector */
    const keys = (selector) =>
      page
        .locator(`${selector} .swatch`)
        .evaluateAll((all) =>
          all.map((it) => `${it.textContent?.split(" ")[0]} ${getComputedStyle(it.children[0]).backgroundColor}`),
        );
    const ofBar = await keys("#answer");
    for (const key of [...(await keys(".causes")), ...(await keys("#table"))]) assert.ok(ofBar.includes(key), key);
    await follow(page, "features.0.0");
    assert.ok((await text(page, "#slowest")).includes(`use ${(await docked(page)).Utilisation} of the array`));
    assert.doesNotMatch(await text(page, "#slowest"), /'/);
  }));

test("a CPU has no DMA lanes, and a graph without work has no frame rate", async () => {
  await withPage(run("mobilenet-v2 -p stm32h747"), async (page) => {
    const lanes = (await labels(page, "timeline")).join();
    assert.ok(lanes.includes("Reading weights") && !/DMA|GETW/.test(lanes), lanes);
  });
  await withPage(
    ["run", chain("view.toml", [{ op: "reshape", shape: [1, 4096] }]), "-p", "stm32h747"],
    async (page) => {
      assert.doesNotMatch(await text(page, "main"), /\d FPS/);
    },
  );
});

test("an alert can be read", () =>
  withPage(run("yolov8n -p kdp520"), async (page) => {
    const colour = await page.getByText("Partly on the host").evaluate((lead) => getComputedStyle(lead).color);
    const [red, green, blue] = (colour.match(/\d+/g) ?? []).map(
      (part) => ((Number(part) / 255 + 0.055) / 1.055) ** 2.4,
    );
    // WCAG's ratio, against a tint that is no darker than a luminance of 0.8.
    assert.ok(0.85 / (0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05) >= 4.5);
  }));

test("every memory and link is there, with energy by part and the cores", () => {
  const args = run("resnet50 -p ethos-u65-256 --set array.count=2 --set compiler.frames_in_flight=2");
  return withPage(args, async (page) => {
    const { memories, links, first_order } = npusimJson(args).summary;
    const names = (/** @type {string} */ card) => page.locator(`${card} td.name`).allTextContents();
    assert.deepEqual(
      await names(".resources"),
      [...memories, ...links].map(({ name }) => name),
    );
    assert.deepEqual(
      await names(".parts"),
      [first_order.parts.energy_mj, first_order.parts.area_mm2].flatMap(Object.keys),
    );
    assert.match(await text(page, "#answer"), /inferences a second.* of the 2 cores/);
    assert.ok((await labels(page, "timeline")).includes("Array (2 cores)"));
  });
});

test("a language model's page charts both phases", () =>
  withPage(run("smollm2-135m -p amd-stx-tuned --prompt-tokens 64"), async (page) => {
    await page.fill("#filter", "dense");
    assert.match((await column(page, "Shapes"))[0], /^1x64x576/);
    const prefill = await picture(page, "timeline");
    await page.getByRole("button", { name: "Decode" }).click();
    assert.match((await column(page, "Shapes"))[0], /^1x1x576/);
    assert.ok((await picture(page, "timeline")) !== prefill);
  }));
