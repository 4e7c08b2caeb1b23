// Checks the size of the page for the experiment `large`, and prints how fast it draws.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { test } from "node:test";
import { assertShows, open, writeHtml } from "./browser.js";

const file = writeHtml("large");

/** The mean and the longest milliseconds between frames, while the wheel zooms in and out. */
const zoomFrames = async (/** @type {Element} */ surface) => {
  const { left, top, width, height } = surface.getBoundingClientRect();
  const place = { clientX: left + width / 2, clientY: top + height / 2, ctrlKey: true };
  const frames = [];
  for (let step = 0, last = performance.now(); step < 40; step++) {
    surface.dispatchEvent(new WheelEvent("wheel", { ...place, deltaY: step < 20 ? -100 : 100 }));
    await new Promise(requestAnimationFrame);
    frames.push(performance.now() - last);
    last = performance.now();
  }
  return [frames.reduce((sum, it) => sum + it) / frames.length, Math.max(...frames)].map(
    Math.round,
  );
};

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
