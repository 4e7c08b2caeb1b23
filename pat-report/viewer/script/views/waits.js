// The longest single waits of a trace: their list, and the part of the timeline that shows each.

import { keyOf } from "#data";
import { card, h, notes } from "#dom";
import { fixed, MISSING, plural, seconds } from "#format";
import { grid } from "#grid";
import { getState, pushState, selectedRank } from "#state";
import { rangeText } from "#viewport";

/** @import { Row, Timeline, Wait } from "../types.ts" */

/** As many lanes as have room for the names of their calls. */
export const READABLE_LANES = 16;

/** @param {Wait["on"]} place */
export const placeName = ([rank, thread]) =>
  thread > 0 ? `rank ${rank}, thread ${thread}` : `rank ${rank}`;

/**
 * @param {Timeline} data
 * @param {Wait["on"]} place
 */
export const rowOfPlace = ({ lanes }, [rank, thread]) =>
  lanes.findIndex((lane) => lane.rank === rank && lane.thread === thread);

/**
 * The function that caused a wait, and then its place and share.
 * @param {Timeline} data
 * @param {Wait} wait
 */
export function causeParts({ paths }, { cause }) {
  if (!cause) return ["", MISSING];
  const share = `${cause.percent}%${cause.error > 0 ? ` ± ${cause.error}` : ""}`;
  return [paths[cause.label][1], ` on ${placeName(cause.on)} (${share})`];
}

/** The wait that the user has jumped to. */
export const chosenWait = (/** @type {Timeline} */ { waits }) =>
  getState("wait") === "" ? undefined : waits[Number(getState("wait"))];

/**
 * @param {Wait} wait
 * @param {number | null} rank
 */
export const concerns = ({ on, partner, cause }, rank) =>
  rank === null || [on, partner, cause?.on].some((place) => place?.[0] === rank);

/**
 * Whether a function is the wait's call or its cause.
 * @param {Timeline} data
 * @param {Wait} wait
 * @param {string[]} path
 */
export const involves = ({ paths }, { call, cause }, path) =>
  [call, cause?.label ?? call].some((label) => keyOf(paths[label]) === keyOf(path));

/**
 * The state that shows a wait, with what came before it, and with its partner if that is near.
 * @param {Timeline} data
 * @param {Wait} wait
 */
export function stateShowing(data, wait) {
  const row = rowOfPlace(data, wait.on);
  const partner = rowOfPlace(data, wait.partner);
  const isNear = partner >= 0 && Math.abs(partner - row) < READABLE_LANES - 1;
  const middle = (row + (isNear ? partner : row) + 1) / 2;
  const first = Math.round(middle - READABLE_LANES / 2);
  return {
    view: "timeline",
    wait: data.waits.indexOf(wait),
    timeline: rangeText(wait.from - wait.length, wait.from + 1.5 * wait.length),
    "timeline.y":
      data.lanes.length > READABLE_LANES ? rangeText(first, first + READABLE_LANES) : null,
  };
}

/** @param {Timeline} data */
export function waitsCard(data) {
  if (data.wait_count === 0) return null;
  const rank = selectedRank();
  const rows = data.waits.flatMap((wait, index) =>
    concerns(wait, rank) ? [{ path: [String(index)] }] : [],
  );
  const waitOf = (/** @type {Row} */ row) => data.waits[Number(row.path[0])];
  /** @param {Row} row */
  function jump(row) {
    const click = () => {
      pushState(stateShowing(data, waitOf(row)));
      scrollTo(0, 0);
    };
    const attributes = { class: "name link", "data-focus": `wait ${row.path[0]}`, click };
    return h("button", attributes, placeName(waitOf(row).on));
  }
  /** @param {Row} row */
  function cause(row) {
    // Only the function's name is cut short, so that its rank and share stay in sight.
    const [name, rest] = causeParts(data, waitOf(row));
    return h("span", { class: "name", title: name + rest }, h("span", {}, name), rest);
  }
  const { element } = grid({
    id: "waits",
    fields: [
      { key: "name", heading: "Who waited", cell: jump },
      { key: "time", heading: "Time", format: seconds, value: (row) => waitOf(row).length / 1e9 },
      {
        key: "from",
        heading: "From",
        format: (time) => `${fixed(time, 6)} s`,
        value: (row) => (data.from + waitOf(row).from) / 1e9,
      },
      { key: "call", heading: "In", value: (row) => data.paths[waitOf(row).call][1] },
      { key: "kind", heading: "Kind", value: (row) => waitOf(row).kind },
      { key: "partner", heading: "For", value: (row) => placeName(waitOf(row).partner) },
      { key: "cause", heading: "Main cause, and its share", cell: cause },
    ],
    rows: () => rows,
    isSelected: (row) => waitOf(row) === chosenWait(data),
    page: 8,
  });
  const kept =
    data.wait_count > data.waits.length &&
    `The file keeps the longest ${fixed(data.waits.length)} of ${plural(data.wait_count, "wait")}.`;
  const title = rank === null ? "Longest waits" : `Longest waits of and for rank ${rank}`;
  return card(title, "Choose one to see it in the timeline", element, notes([kept]));
}
