// Ranks and threads over time, with their messages, waits and the critical path.

import {
  attachCanvas,
  clipped,
  decimalsOf,
  drawPixels,
  label,
  lowerBound,
  shortName,
  ticks,
} from "#canvas";
import { keyOf, labelOf, maxOf, report, section } from "#data";
import { choice, div, emptyCard, nodes, notes } from "#dom";
import { figureCard, plotSurface } from "#figure";
import { fixed, seconds, UNITS, unitFor } from "#format";
import { tableCard } from "#grid";
import { GROUPS } from "#groups";
import { ranksOption, reportCommand } from "#scope";
import { getState, selectedRank, selectedRegion, toggleSelection } from "#state";
import { colour, groupColour, roleColour, textColourOn } from "#theme";
import { Axis, addZoomAndPan } from "#viewport";
import { coloursOf, decodeState, lanesOf, litPaths, pixelsOf } from "#views/lanes";
import {
  causeParts,
  chosenWait,
  placeName,
  READABLE_LANES,
  rowOfPlace,
  waitsCard,
} from "#views/waits";

/**
 * @import { Cells } from "#cursor"
 * @import { Legend, Target } from "#figure"
 * @import { Lane } from "#views/lanes"
 * @import { Box, Timeline } from "../types.ts"
 *
 * @typedef {object} Scene
 * @property {Timeline} data
 * @property {Lane[]} lanes
 * @property {Map<number, number>} rowOf by a lane's number
 * @property {Axis} time
 * @property {Axis} rows
 * @property {CanvasRenderingContext2D} context
 * @property {Box} box
 * @property {(time: number) => number} x
 * @property {(row: number) => number} y
 */

const MARGIN = { left: 84, top: 6, right: 16, bottom: 46 };
/** More message arrows would hide the lanes. */
const MAX_ARROWS = 400;

/** @param {Lane[]} lanes */
const laneNamer = (lanes) =>
  lanes.some((lane) => lane.thread > 0)
    ? (/** @type {Lane} */ lane) => `${lane.rank}.${lane.thread}`
    : (/** @type {Lane} */ lane) => String(lane.rank);

/**
 * Returns how many lanes share a row of pixels. Such a row shows the first of them.
 * @param {Scene} scene
 * @param {string[]} colours
 */
function drawLanes({ data, lanes, time, rows, context, box, x, y }, colours) {
  const [first, height] = [Math.floor(rows.from), box.height / rows.span];
  const step = Math.ceil(1 / height);
  const shown = lanes.slice(first, Math.ceil(rows.to)).filter((_, index) => index % step === 0);
  const image = pixelsOf(shown, time, Math.round(box.width), colours);
  drawPixels(context, image, { ...box, top: y(first), height: shown.length * step * height });
  if (height < 5) return step;
  shown.forEach(({ ends, states }, offset) => {
    const [top, gap] = [y(first + offset), Math.ceil(height / 7)];
    context.fillStyle = colour("card");
    context.fillRect(box.left, Math.round(top + height - gap / 2), box.width, gap);
    // Look at every 20th pixel, which finds each segment that is wide enough for a name.
    for (let left = box.left, last = -1; height >= 15 && left < box.left + box.width; left += 20) {
      const index = lowerBound(ends, time.at((left - box.left) / box.width));
      const { path } = decodeState(data, states[index] ?? 0);
      if (index === last || !path) continue;
      last = index;
      const start = Math.max(x(ends[index - 1] ?? 0), box.left);
      const maxWidth = Math.min(x(ends[index]), box.left + box.width) - start - 8;
      const ink = textColourOn(colours[states[index]]);
      if (maxWidth <= 30) continue;
      const name = shortName(context, path[1], maxWidth);
      label(context, name, start + 4, top + height / 2, { maxWidth, ink });
    }
  });
  return step;
}

/**
 * Returns how many messages are in view. They are drawn only up to `MAX_ARROWS`.
 * @param {Scene} scene
 */
function drawMessages({ data: { messages }, rowOf, time, rows, context, x, y }) {
  const inView = [];
  for (let index = 0; index < messages.length; index += 5) {
    if (messages[index + 1] > time.to || messages[index + 1] + messages[index + 3] < time.from)
      continue;
    const [from, to] = [rowOf.get(messages[index]), rowOf.get(messages[index + 2])];
    if (from === undefined || to === undefined) continue;
    if (Math.max(from, to) + 1 > rows.from && Math.min(from, to) < rows.to) inView.push(index);
  }
  if (inView.length > MAX_ARROWS) return inView.length;
  context.strokeStyle = context.fillStyle = `${colour("ink")}b0`;
  for (const index of inView) {
    const [x0, x1] = [x(messages[index + 1]), x(messages[index + 1] + messages[index + 3])];
    const [y0, y1] = [0, 2].map((end) => y((rowOf.get(messages[index + end]) ?? 0) + 0.5));
    const angle = Math.atan2(y1 - y0, x1 - x0);
    context.beginPath();
    context.moveTo(x0, y0);
    context.lineTo(x1, y1);
    context.stroke();
    context.beginPath();
    context.moveTo(x1, y1);
    for (const side of [-0.4, 0.4])
      context.lineTo(x1 - 7 * Math.cos(angle + side), y1 - 7 * Math.sin(angle + side));
    context.fill();
  }
  return inView.length;
}

/** @param {Scene} scene */
function drawCriticalPath({ data, rowOf, time, rows, context, box, x, y }) {
  const thickness = Math.min(Math.max(box.height / rows.span / 9, 2), 4);
  context.fillStyle = colour("ink");
  data.legs?.forEach(([lane, from], index, legs) => {
    const [to, row] = [legs[index + 1]?.[1] ?? data.length, rowOf.get(lane)];
    if (row === undefined || to < time.from || from > time.to) return;
    const [left, right] = [x(Math.max(from, time.from)), x(Math.min(to, time.to))];
    context.fillRect(left, y(row + 0.93) - thickness, right - left, thickness);
  });
}

/**
 * Outlines the wait that the user has jumped to, and the same time on its partner's lane.
 * @param {Scene} scene
 */
function drawChosenWait({ data, rows, context, box, x, y }) {
  const wait = chosenWait(data);
  if (!wait) return;
  const left = Math.max(x(wait.from), box.left - 4);
  const width = Math.min(x(wait.from + wait.length), box.left + box.width + 4) - left;
  if (width < 0) return;
  const height = box.height / rows.span;
  const [own, partner] = [wait.on, wait.partner].map((place) => y(rowOfPlace(data, place)));
  const fill = roleColour("MpiWait");
  context.save();
  Object.assign(context, { fillStyle: fill, strokeStyle: colour("ink"), lineWidth: 2 });
  context.fillRect(left, own, width, height);
  context.strokeRect(left, own, width, height);
  context.setLineDash([4, 4]);
  if (rowOfPlace(data, wait.partner) >= 0) context.strokeRect(left, partner, width, height);
  context.restore();
  const text = `${data.paths[wait.call][1]} waits for ${placeName(wait.partner)}`;
  if (height >= 12)
    label(context, text, left + 4, own + height / 2, {
      maxWidth: width - 8,
      ink: textColourOn(fill),
    });
}

/** @param {Scene} scene */
function drawAxes({ data, lanes, time, rows, context, box, x, y }) {
  const [size, unit] = unitFor((data.from + time.to) / 1e9, UNITS.seconds);
  const [from, to] = [time.from, time.to].map((nanos) => (data.from + nanos) / 1e9 / size);
  const { values, step } = ticks(from, to, box.width / 120);
  const bottom = box.top + box.height;
  for (const value of values) {
    const left = x(value * size * 1e9 - data.from);
    context.fillStyle = colour("faint");
    context.fillRect(Math.round(left), bottom, 1, 4);
    label(context, fixed(value, decimalsOf(step)), left, bottom + 15, { align: "center" });
  }
  label(context, `Time (${unit})`, box.left + box.width / 2, bottom + 36, { align: "center" });
  const name = laneNamer(lanes);
  for (const row of ticks(rows.from - 0.5, rows.to - 0.5, box.height / 15, 1).values) {
    const ink = colour(lanes[row].rank === selectedRank() ? "red" : "faint");
    label(context, name(lanes[row]), box.left - 8, y(row + 0.5), { align: "right", ink });
  }
  const title = lanes.some((lane) => lane.thread > 0) ? "Rank.thread" : "Rank";
  label(context, title, 12, box.top + box.height / 2, { align: "center", upright: true });
  const first = lanes.findIndex((lane) => lane.rank === selectedRank());
  const end = lanes.findLastIndex((lane) => lane.rank === selectedRank()) + 1;
  if (first < 0) return;
  clipped(context, { ...box, left: 0, width: box.left }, () => {
    context.fillStyle = colour("red");
    context.fillRect(box.left - 4, y(first), 3, Math.max(y(end) - y(first), 2));
  });
}

/**
 * The tooltip's lines on the wait at this time.
 * @param {Timeline} data
 * @param {Lane} lane
 * @param {number} time
 * @param {boolean} isWait whether the lane shows one there
 * @returns {[string, string][]}
 */
function waitFacts(data, { rank, thread }, time, isWait) {
  const wait = data.waits.find(
    ({ on, from, length }) =>
      on[0] === rank && on[1] === thread && from <= time && time <= from + length,
  );
  if (wait) {
    return [
      ["Waits for", `${placeName(wait.partner)} (${wait.kind})`],
      ["Main cause", causeParts(data, wait).join("")],
    ];
  }
  const isLeftOut = isWait && data.wait_count > data.waits.length;
  return isLeftOut ? [["Waits for", "kept only for the longest waits"]] : [];
}

/**
 * @param {Timeline} data
 * @param {Lane} lane
 * @param {number} time
 * @returns {Target | null}
 */
function targetOn(data, lane, time) {
  const index = lowerBound(lane.ends, time);
  const { path, remark, isWait, isMerged } = decodeState(data, lane.states[index] ?? 0);
  if (!path) return null;
  const start = (data.from + (lane.ends[index - 1] ?? 0)) / 1e9;
  return {
    tip: [
      `${isMerged ? "Mostly " : ""}${path[1]}${isWait ? ", waiting" : ""}`,
      ["On", `rank ${lane.rank}, thread ${lane.thread}`],
      ["From", `${fixed(start, 9)} s`],
      ["For", seconds(lane.lengths[index] / 1e9)],
      ...waitFacts(data, lane, time, isWait),
      ...(remark ? [remark] : []),
    ],
    pick: () => toggleSelection("region", keyOf(path)),
  };
}

/**
 * What the view leaves out, and the command that shows it.
 * @param {Scene} scene
 * @param {number} step
 * @param {number} arrows
 */
function omissions({ data, lanes, time, rows }, step, arrows) {
  const shown = lanes.slice(Math.floor(rows.from), Math.ceil(rows.to));
  const resolution = maxOf(shown.map((lane) => lane.resolution));
  const window = [time.from, time.to].map((nanos) => +((data.from + nanos) / 1e9).toFixed(9));
  const isThinned = resolution > 0 || data.message_step > 1;
  const ranks = `${ranksOption(shown[0].rank, shown[shown.length - 1].rank)} `;
  return [
    notes([
      step > 1 &&
        `Only one lane in ${step} is drawn; drag over fewer, or choose a rank or a wait, to see all.`,
      arrows > MAX_ARROWS && `${fixed(arrows)} messages are in view; zoom in to see them.`,
      data.message_step > 1 && `The file keeps one message in ${data.message_step}.`,
      resolution > 0 &&
        `Calls shorter than ${seconds(resolution / 1e9)} are merged, and show what took most of their time.`,
      data.is_sampled &&
        "Between calls, lanes show the sampled functions; the tooltip says what each rests on.",
      isThinned && "For the part in view in more detail:",
    ]),
    isThinned &&
      reportCommand(
        `-f html -o part.html ${rows.isWhole ? "" : ranks}-s window=${window.join(":")}`,
      ),
  ];
}

/** @param {Timeline} data */
function legendOf(data) {
  /** @type {Legend} */
  const entries = [];
  for (const { label, legend, role } of GROUPS) {
    // A wait in any call has the colour of waiting.
    const isUsed = role === "MpiWait" || data.paths.some(([group]) => group === label);
    if (legend && isUsed) entries.push([legend, groupColour(label)]);
  }
  if (data.is_sampled) entries.push(["Not computing", colour("grey")]);
  entries.push(["Critical path", colour("ink")]);
  return entries;
}

/** @param {Timeline} data */
function plot(data) {
  const [lanes, lit, below] = [lanesOf(data), litPaths(data), div("")];
  const [colours, region] = [coloursOf(data, lit), selectedRegion()];
  const unseen =
    region && !lit && `No lane shows ${labelOf(region)}: its time is too short, or lies elsewhere.`;
  const rowOf = new Map(lanes.map((lane, row) => [lane.number, row]));
  const [time, rows] = [new Axis(0, data.length, 100), new Axis(0, lanes.length, 1)];
  const [marks, choices] = choice("marks", "Marks", [
    ["all", "All marks"],
    ["messages", "Messages"],
    ["path", "Critical path"],
    ["none", "None"],
  ]);
  const area = () => ({
    left: MARGIN.left,
    top: MARGIN.top,
    width: Math.max(surface.clientWidth - MARGIN.left - MARGIN.right, 10),
    height: surface.clientHeight - MARGIN.top - MARGIN.bottom,
  });
  // The first of the longest waits stay in sight below.
  const room = Math.min(Math.max(innerHeight - 460, 16 * READABLE_LANES), 480);
  const height = Math.min(Math.max(40 * lanes.length, 80), room) + MARGIN.top + MARGIN.bottom;
  const surface = plotSurface("Timeline", height, (x, y) => {
    const { left, top, width, height } = area();
    const lane = y >= top && y < top + height && lanes[Math.floor(rows.at((y - top) / height))];
    if (!lane || x > left + width) return null;
    if (x >= left) return targetOn(data, lane, time.at((x - left) / width));
    return { tip: [`rank ${lane.rank}`], pick: () => toggleSelection("rank", lane.rank) };
  });
  const redraw = attachCanvas(surface, (context) => {
    const box = area();
    const x = (/** @type {number} */ nanos) => box.left + time.shareOf(nanos) * box.width;
    const y = (/** @type {number} */ row) => box.top + rows.shareOf(row) * box.height;
    const scene = { data, lanes, rowOf, time, rows, context, box, x, y };
    clipped(context, box, () => {
      const step = drawLanes(scene, colours);
      drawChosenWait(scene);
      if (["all", "path"].includes(marks)) drawCriticalPath(scene);
      const arrows = ["all", "messages"].includes(marks) ? drawMessages(scene) : 0;
      below.replaceChildren(...nodes([notes([unseen]), omissions(scene, step, arrows)]));
    });
    drawAxes(scene);
  });
  /** @type {Cells["around"]} */
  function around(nanos, position) {
    const row = Math.floor(position);
    const { ends } = lanes[row];
    const index = lowerBound(ends, nanos);
    return [
      [ends[index - 1] ?? 0, ends[index] ?? data.length],
      [row, row + 1],
    ];
  }
  const [wait, ofRank] = [chosenWait(data), lanes.findIndex(({ rank }) => rank === selectedRank())];
  let start = [undefined, ofRank < 0 ? undefined : ofRank + 0.5];
  if (wait) start = [wait.from + wait.length / 2, rowOfPlace(data, wait.on) + 0.5];
  const cells = { around, start };
  const zoom = addZoomAndPan(surface, { key: "timeline", x: time, y: rows, area, redraw, cells });
  // A selected rank is brought into view, unless that would leave the wait that the user chose.
  const isHidden = getState("timeline.y")
    ? !wait && (ofRank < rows.from || ofRank >= rows.to)
    : lanes.length > room / 4;
  if (ofRank >= 0 && isHidden) rows.show(ofRank - READABLE_LANES / 2, ofRank + READABLE_LANES / 2);
  const legend = legendOf(data);
  return figureCard(surface, { title: "Timeline", legend, tools: [choices, zoom], below });
}

export async function timeline() {
  const data = await section("timeline");
  const { stuck, wait_states: waits, wait_states_causes: causes } = report.tables;
  const lastSeen = stuck.rows.length > 0 && tableCard(stuck);
  if (data.lanes.length === 0) return [lastSeen, emptyCard("No timeline", data.notes)];
  return [
    lastSeen,
    plot(data),
    waitsCard(data),
    notes(data.notes),
    [report.tables.critical_path, waits, causes, report.tables.what_if].map(tableCard),
  ];
}
