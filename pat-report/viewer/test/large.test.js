// Checks the size of the page for the experiment `large`, and prints how fast it draws.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { test } from "node:test";
import { assertShows, open, writeHtml, zoomFrames } from "./browser.js";

const file = writeHtml("large");

test("large", async (t) => {
  const { size } = statSync(file);
  assert.ok(size < 25e6, `${size} bytes`);
  t.diagnostic(`${(size / 1e6).toFixed(1)} MB`);
  for (const view of ["overview", "calltree", "balance", "pairs"]) {
    const viewer = await open(t, file, `view=${view}`);
    const opening = Math.round(await viewer.page.evaluate(() => performance.now()));
    const frames = view === "overview" ? [] : await viewer.plot().evaluate(zoomFrames);
    t.diagnostic(`${view}: opens in ${opening} ms; zoom frames, mean and longest: ${frames} ms`);
  }
  const viewer = await open(t, file, "view=balance&region=USER/solve");
  assertShows(await viewer.tile("Max"), 9);
  assert.match(await viewer.text(), /rank 7777 on n77/);
  await viewer.tour();
});
