// The steps from a first look to the answer, in a window of 1280 by 720 pixels.
// pat-report/tests/report/viewer.rs describes the experiments.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { test } from "node:test";
import { open, writeHtml } from "./browser.js";

/**
 * @import { Locator } from "playwright-core"
 * @typedef {Awaited<ReturnType<typeof open>>} Viewer
 */

/** @param {Locator} target */
async function assertInSight(target) {
  const { x, y, width, height } = (await target.boundingBox()) ?? assert.fail("it is hidden");
  assert.ok(x + width <= 1280 && y >= 0 && y + height <= 720, `it is at ${x}, ${y}`);
}

/**
 * Whether a point of the first plot has a strong blue, as user code has unless it fades.
 * @param {Viewer} viewer
 * @param {number} x
 * @param {number} y
 */
const isBlue = (viewer, x, y) =>
  viewer.plot().evaluate(
    (surface, [x, y]) => {
      const copy = new OffscreenCanvas(1, 1).getContext("2d");
      copy?.drawImage(surface.querySelector("canvas") ?? new Image(), -x, -y);
      const [red, , blue] = copy?.getImageData(0, 0, 1, 1).data ?? [];
      return blue - red > 100;
    },
    [x, y],
  );

/**
 * @param {Viewer} viewer
 * @param {string} kind
 */
async function showFinding(viewer, kind) {
  await viewer.page.locator(`[data-kind="${kind}"] h3 button`).first().click();
  await viewer.page.waitForSelector('main:not([data-view="overview"])[aria-busy="false"]');
  return Promise.all(["view", "region", "rank"].map(viewer.state));
}

/** @param {Viewer} viewer */
const focusedPath = ({ page }) =>
  page.evaluate(() => document.activeElement?.closest("tr")?.dataset.path);

test("one late sender", async (t) => {
  const viewer = await open(t, writeHtml("late"), "view=timeline");
  const { page } = viewer;

  await t.test("the longest waits are listed, and each can be jumped to", async () => {
    const waits = await viewer.rows("waits");
    assert.deepEqual(
      waits.map(({ name, time }) => `${name}: ${time}`),
      ["rank 3: 300 ms", "rank 3: 100 ms", "rank 3: 50.0 ms"],
    );
    const { from, call, kind, partner, cause } = waits[0];
    assert.deepEqual(
      [from, call, kind, partner, cause],
      ["0.250000 s", "MPI_Recv", "late sender", "rank 2", "read a/b on rank 2 (100%)"],
    );
    const link = page.locator('[data-grid="waits"] button').first();
    await assertInSight(link);
    await viewer.click(page.locator('[data-grid="waits"] td[data-key="kind"]').nth(1));
    assert.equal(await viewer.state("wait"), "1");
    await viewer.click(link);
    assert.equal(await viewer.state("wait"), "0");
    await viewer.plot().focus();
    await viewer.press("ArrowRight");
    assert.deepEqual((await viewer.tip()).slice(0, 6), [
      "MPI_Recv, waiting",
      "rank 3, thread 0",
      "0.250000000 s",
      "300 ms",
      "rank 2 (late sender)",
      "read a/b on rank 2 (100%)",
    ]);
  });

  await t.test("the keys reach each lane and call, and select it", async () => {
    await viewer.press("ArrowUp");
    assert.deepEqual((await viewer.tip()).slice(0, 2), ["read a/b", "rank 2, thread 0"]);
    await viewer.press("ArrowLeft", "Enter");
    assert.equal(await viewer.state("region"), "USER/solve");
    await viewer.press("Home");
    assert.equal((await viewer.tip())[1], "rank 0, thread 0");
  });

  await t.test("a function that only calls others lights up with its callees", async () => {
    await viewer.go("view=timeline&region=USER/refine&marks=none");
    // Rank 2 solves at 0.05 s and reads at 0.4 s, of 0.85 s in 910 pixels.
    assert.equal(await isBlue(viewer, 84 + 53, 92), false);
    assert.equal(await isBlue(viewer, 84 + 428, 92), true);
  });

  await t.test("Back undoes each zoom", async () => {
    await viewer.go("view=timeline");
    await viewer.choose("Zoom in");
    const once = await viewer.state("timeline");
    await viewer.choose("Zoom in");
    assert.notEqual(await viewer.state("timeline"), once);
    for (const expected of [once, null]) {
      await page.evaluate(
        () => new Promise((done) => [addEventListener("popstate", done), history.back()]),
      );
      assert.equal(await viewer.state("timeline"), expected);
    }
    assert.equal(await viewer.state("view"), "timeline");
  });

  await t.test("a rank that does not exist is refused", async () => {
    await viewer.go("view=profile&rank=4");
    assert.match(await viewer.text(), /There is no rank 4 in this report, which has 0-3/);
    assert.doesNotMatch(await viewer.text(), /On rank/);
    await viewer.go("view=profile");
    await page.getByLabel("Rank").focus();
    await viewer.press("9", "Enter");
    assert.equal(await viewer.state("rank"), null);
    assert.equal(await page.locator(".rank :invalid").count(), 1);
    await viewer.press("Escape");
  });

  await t.test("views without data come last in the menu, and the keys skip them", async () => {
    const links = await page.locator("nav a").allInnerTexts();
    const empty = await page.locator("nav a.empty").allInnerTexts();
    assert.deepEqual(empty, [
      "I/O",
      "Memory",
      "Counters",
      "Roofline",
      "Scaling models",
      "Comparison",
    ]);
    assert.deepEqual(links.slice(-empty.length), empty);
    await assertInSight(page.getByRole("button", { name: "Keys" }));
    await viewer.go("view=activity");
    await viewer.press("]", "]");
    assert.equal(await viewer.state("view"), "overview");
  });
});

test("ranks that are late in turn: Show leads to the longest wait and its cause", async (t) => {
  const viewer = await open(t, writeHtml("turns"));
  const shown = await showFinding(viewer, "critical_imbalance");
  assert.deepEqual(shown, ["timeline", "USER/adapt", "2"]);
  const wait = viewer.page.locator('[data-grid="waits"] .selected');
  assert.match(await wait.innerText(), /300 ms.*adapt\s+on rank 2/s);
});

test("four ranks in two pairs", async (t) => {
  const viewer = await open(t, writeHtml("-s cores_per_node=2 -O callers pairs"));
  const { page } = viewer;

  await t.test("the first finding is in sight, and shows its worst rank", async () => {
    await assertInSight(page.locator(".findings li").first());
    assert.deepEqual(await showFinding(viewer, "load_imbalance"), ["balance", "USER/a/b", "3"]);
    assert.equal(await viewer.tile("Max"), "4.00 s");
  });

  await t.test("the heaviest pairs and the map's cells have exact bytes", async () => {
    await viewer.go("view=pairs");
    const pairs = await viewer.rows("pairs");
    assert.deepEqual(
      pairs.map(({ path, sent_bytes }) => `${path}: ${sent_bytes}`),
      ["1/3: 13,118,752 B", "0/2: 13,078,496 B", "3/1: 2,000 B", "2/0: 1,000 B"],
    );
    await viewer.plot().focus();
    await viewer.press("ArrowRight", "ArrowRight", "ArrowRight");
    assert.deepEqual(await viewer.tip(), ["13,078,496 B", "rank 0 on node 0", "rank 2 on node 1"]);
    await viewer.press("ArrowRight", "ArrowDown", "Enter");
    assert.equal((await viewer.rows("pairs")).length, 2);
    assert.equal(await viewer.state("rank"), "1");
  });

  await t.test("the suggestion stands beside the order that it is compared with", async () => {
    const titles = await page.locator(".halves").first().locator("h2").allInnerTexts();
    assert.deepEqual(titles, ["Bytes, SMP order", "Bytes, suggested order"]);
    for (const plot of [0, 1]) await assertInSight(viewer.plot(plot));
    const { orders } = await viewer.section("pairs");
    assert.equal(JSON.stringify(orders.map((order) => order.node_sizes)), "[[4],[2,2],[2,2]]");
  });

  await t.test("main is user code in the flame graph, and lights up with its callees", async () => {
    await viewer.go("view=calltree");
    await assertInSight(page.getByRole("columnheader", { name: "Calls" }));
    await viewer.plot().click({ position: { x: 400, y: 45 } });
    await viewer.drawn();
    assert.equal(await page.locator("button.chip span").innerText(), "main");
    for (const y of [33, 63]) assert.ok(await isBlue(viewer, 200, y));
    await viewer.show("Load balance");
    assert.match(await viewer.text(), /no time of its own/);
  });

  await t.test("a name with a slash is not taken for a call path", async () => {
    await viewer.go("view=calltree&region=USER/a/b&colours=imbalance");
    const frames = [...(await viewer.tipsAlong(0, 75)), ...(await viewer.tipsAlong(0, 105))];
    const imbalances = new Map(frames.map(([name, , , imbalance]) => [name, imbalance]));
    // Of 1, 3, 1 and 4 s: (4 - 2.25) / 4 * 4 / 3.
    assert.deepEqual([imbalances.get("a/b"), imbalances.get("b")], ["58.3%", "0.0%"]);
    await viewer.go("view=tables&region=USER/b");
    assert.equal(await page.locator("tr.selected").count(), 1);
  });

  await t.test("Esc leaves the search, and the keys reach rows that have no button", async () => {
    await viewer.go("view=profile");
    await page.keyboard.type("/mpi_");
    await viewer.press("Escape", "End");
    assert.equal(await focusedPath(viewer), "MPI/MPI_Send");
    await viewer.go("view=overview");
    await page.locator('[data-grid="account"] [tabindex="0"]').focus();
    await viewer.press("ArrowDown", "ArrowDown");
    assert.equal(await focusedPath(viewer), (await viewer.rows("account"))[2].path);
  });

  await t.test("without samples, no line has the function's time", async () => {
    await viewer.go("view=source&region=USER/a/b");
    assert.match(await viewer.text(), /took 2\.25 s in all.*samp_cs_time/s);
    assert.equal(await page.locator("tr.hit").count(), 0);
  });
});

test("every view says what it covers, and its commands cover the same", async (t) => {
  const options = "-s window=0.2:0.6 -s filter_input=2-3";
  const viewer = await open(t, writeHtml(`${options} turns late`), "rank=3");
  const { page } = viewer;
  const commands = new Set();
  for (const title of await page.locator("nav a:not(.empty)").allInnerTexts()) {
    await viewer.show(title);
    const scope = await page.locator(".scope p").innerText();
    assert.match(scope, /0\.2 s to 0\.6 s.*filter_input=2-3.*rank 3/, title);
    assert.equal(/only the last run, late/.test(scope), !/Comparison|Scaling/.test(title), title);
    for (const text of await page.locator(".command code").allInnerTexts()) commands.add(text);
  }
  const pages = [...commands].filter((text) => text.includes("-f html"));
  assert.deepEqual(pages, [
    "pat_report -f html -o rank3.html -s filter_input=3 -s window=0.2:0.6 late",
    "pat_report -f html -s embed_source=yes -o report.html -s filter_input=2-3 -s window=0.2:0.6 turns late",
  ]);
  for (const text of commands) {
    assert.match(text, /-s window=0\.2:0\.6 .*late$/);
    execSync(text);
  }
});

test("a crashed rank was there since its last call", async (t) => {
  const viewer = await open(t, writeHtml("crashed"), "view=timeline");
  const times = (await viewer.rows("stuck")).map((row) => `${row.pes}: ${row.min_time}`);
  assert.deepEqual(times, ["0: 0.700", "1: 0.400"]);
});
