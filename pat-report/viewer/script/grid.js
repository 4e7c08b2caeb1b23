// Tables that can be sorted, searched, and navigated with the arrow keys.

import { idOf, isRegion, keyOf, labelOf, numberIn } from "#data";
import { card, div, emptyCard, h, nodes, notes, rankButton, regionButton } from "#dom";
import { fixed, formatOf, MISSING } from "#format";
import { getState, replaceState, selectedRank, selectedRegion } from "#state";

/**
 * @import { Child, Row, Table } from "./types.ts"
 *
 * @typedef {object} Field
 * @property {string} key
 * @property {string} heading
 * @property {(row: Row) => unknown} [value] by default, what the row has under `key`
 * @property {(value: number) => string} [format] without it, the field is text
 * @property {(row: Row) => Child} [cell] replaces the text
 * @property {(row: Row) => string | undefined} [remark]
 */

/** The rows shown at first. More come on request, so that a long table opens at once. */
const PAGE = 200;

/**
 * @param {Field} field
 * @param {Row} row
 */
const contentOf = (field, row) => (field.value ? field.value(row) : row[field.key]);

/**
 * @param {Field} field
 * @param {Row} row
 */
function cell(field, row) {
  const value = contentOf(field, row);
  const isNumber = typeof value === "number";
  let text = value === null ? MISSING : value;
  if (isNumber) text = field.format?.(value);
  const title = field.remark?.(row) ?? (isNumber ? String(value) : undefined);
  const attributes = {
    class: field.format && !field.cell ? "number" : null,
    "data-key": field.key,
    title,
  };
  return h("td", attributes, field.cell ? field.cell(row) : String(text ?? ""));
}

/**
 * Missing figures come last, in either direction.
 * @param {Row[]} rows
 * @param {Field} field
 * @param {number} direction
 */
function sorted(rows, field, direction) {
  return rows.toSorted((first, second) => {
    const [a, b] = [contentOf(field, first) ?? null, contentOf(field, second) ?? null];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return direction * (typeof a === "number" ? a - Number(b) : `${a}`.localeCompare(`${b}`));
  });
}

/**
 * What has the focus when the keys are on a row: its first button, or else the row.
 * @param {HTMLTableRowElement} row
 */
const stopOf = (row) => /** @type {HTMLElement} */ (row.querySelector("button.name") ?? row);

/**
 * A click anywhere in a row is one on its first button, unless the user was selecting text.
 * @param {Event} event
 */
function clickRow({ target }) {
  if (!(target instanceof Element) || target.closest("button") || `${getSelection()}`) return;
  const button = target.closest("tbody tr")?.querySelector("button.name");
  if (button instanceof HTMLElement) button.click();
}

/** How many rows each key goes down. */
const STEPS = new Map([
  ["ArrowDown", 1],
  ["ArrowUp", -1],
  ["PageDown", 20],
  ["PageUp", -20],
  ["End", Infinity],
  ["Home", -Infinity],
]);

/**
 * @param {object} options
 * @param {string} options.id names its sort order and its search in the URL
 * @param {Field[]} options.fields
 * @param {() => Row[]} options.rows
 * @param {(row: Row) => boolean} [options.isSelected]
 * @param {boolean} [options.sorts]
 * @param {number} [options.page]
 */
export function grid({ id, fields, rows, isSelected, sorts = false, page = PAGE }) {
  const [sortKey, findKey, limitKey] = ["sort", "find", "rows"].map((key) => `${id}.${key}`);
  const element = h("div", { class: "grid", "data-grid": id, keydown: walk, click: clickRow });
  const search = h("input", { type: "search", placeholder: "Search  /", "aria-label": "Search" });
  search.value = getState(findKey);
  search.addEventListener("input", () => update({ [findKey]: search.value }));
  search.addEventListener("keydown", (event) => {
    if (!["Escape", "Enter", "ArrowDown"].includes(event.key)) return;
    // Some browsers would also clear the text.
    event.preventDefault();
    search.blur();
    focusRow(0);
  });
  const lines = () => [...element.querySelectorAll("tr")].slice(1);
  let matches = 0;

  /** @param {number} index */
  function focusRow(index) {
    const all = lines();
    if (all.length > 0) stopOf(all[Math.min(Math.max(index, 0), all.length - 1)]).focus();
  }

  /** @param {Event} event */
  function walk(event) {
    if (!(event instanceof KeyboardEvent && event.target instanceof HTMLElement)) return;
    const [row, step] = [event.target.closest("tr"), STEPS.get(event.key)];
    if (!row || !step) return;
    event.preventDefault();
    const [index, count] = [row.rowIndex - 1 + step, lines().length];
    if (index >= count && count < matches) update({ [limitKey]: count + PAGE });
    focusRow(index);
  }

  /** @param {Record<string, string | number>} changes */
  function update(changes) {
    replaceState(changes);
    keepingFocus(draw);
  }

  /** @param {Field} field */
  function heading(field) {
    const order = [`-${field.key}`, field.key];
    const state = ["descending", "ascending"][order.indexOf(getState(sortKey))];
    const [first, second] = field.format ? order : order.toReversed();
    const click = () => update({ [sortKey]: getState(sortKey) === first ? second : first });
    const button = h("button", { click, "data-focus": `${id} ${field.key}` }, field.heading);
    const attributes = { class: field.format && !field.cell ? "number" : null, "aria-sort": state };
    return h("th", attributes, sorts && field.heading ? button : field.heading);
  }

  function draw() {
    const words = getState(findKey).toLowerCase().split(/\s+/).filter(Boolean);
    let shown = rows().filter((row) =>
      words.every((word) => keyOf(row.path).toLowerCase().includes(word)),
    );
    const by = fields.find((field) => field.key === getState(sortKey).replace(/^-/, ""));
    if (by) shown = sorted(shown, by, getState(sortKey).startsWith("-") ? -1 : 1);
    const limit = Number(getState(limitKey)) || page;
    matches = shown.length;
    const body = shown.slice(0, limit).map((row) => {
      const cells = fields.map((field) => cell(field, row));
      return h(
        "tr",
        { class: isSelected?.(row) ? "selected" : null, "data-path": keyOf(row.path) },
        cells,
      );
    });
    const head = h("thead", {}, h("tr", {}, fields.map(heading)));
    const table = h("table", {}, head, h("tbody", {}, body));
    // A table is one stop for the Tab key. The arrow keys move within it.
    for (const stop of table.querySelectorAll("tbody :is(tr, button)")) {
      stop.setAttribute("tabindex", "-1");
    }
    const entry = body.find((line) => line.matches(".selected")) ?? body[0];
    if (entry) stopOf(entry).tabIndex = 0;
    const click = () => update({ [limitKey]: limit + PAGE });
    const more = h(
      "button",
      { class: "more", click },
      `Show more (${fixed(shown.length - limit)} left)`,
    );
    const none = shown.length === 0 && div("none", "No row matches.");
    element.replaceChildren(...nodes([table, shown.length > limit && more, none]));
  }
  draw();
  return { element, search, draw };
}

/**
 * Redraws, and then focuses the new control that has replaced the focused one.
 * @param {() => void} redraw
 */
export function keepingFocus(redraw) {
  const controlsNamed = (/** @type {string | undefined} */ name) =>
    [...document.querySelectorAll("[data-focus]")].filter(
      (element) => element.getAttribute("data-focus") === name,
    );
  const active = document.activeElement;
  const name = active?.getAttribute("data-focus") ?? undefined;
  const position = active ? controlsNamed(name).indexOf(active) : -1;
  redraw();
  const control = controlsNamed(name)[position];
  if (control instanceof HTMLElement) control.focus({ preventScroll: true });
}

/** @param {Row} row */
export const isSelectedRegion = (row) =>
  row.path.length > 0 && idOf(row.path) === idOf(selectedRegion() ?? []);

/** @type {Field} */
export const FUNCTION = {
  key: "name",
  heading: "Function",
  value: (row) => labelOf(row.path),
  cell: (row) => regionButton(row.path, row.marks),
};

/**
 * A field for each column of the text report.
 * @param {Table} table
 * @returns {Field[]}
 */
export function fieldsOf(table) {
  return table.columns.flatMap((column) => {
    const isText = table.rows.some((row) => typeof row[column.key] === "string");
    const format = isText ? undefined : formatOf(column);
    return column.heading === null ? [] : [{ key: column.key, heading: column.heading, format }];
  });
}

/**
 * Any table of the report, laid out as in the text report.
 * @param {Table | undefined} table
 * @returns {Child}
 */
export function tableCard(table) {
  if (!table) return null;
  if (table.rows.length === 0) return emptyCard(table.title, table.notes);
  const known = new Set(table.rows.map((row) => idOf(row.path)));
  /** @param {Row} row */
  const label = (row) => {
    const isNested = known.has(idOf(row.path.slice(0, -1)));
    const text = isNested || row.path.length === 0 ? labelOf(row.path) : row.path.join(" › ");
    const rank = numberIn(row, "pe");
    const owner = row.path.slice(0, 2);
    if (!isNested && row.path.length > 2 && isRegion(owner)) {
      return div(
        "branch",
        regionButton(owner, row.marks),
        h("span", { class: "rest" }, row.path.slice(2).join(" › ")),
      );
    }
    let name;
    if (isRegion(row.path)) {
      name = regionButton(row.path, row.marks);
    } else if (rank === null) {
      name = h("span", { class: "name", title: text }, h("span", {}, text), row.marks);
    } else {
      name = rankButton(rank, text);
    }
    return h("div", { style: `padding-left: ${isNested ? row.path.length : 0}em` }, name);
  };
  const heading = table.levels
    .filter((level) => !level.endsWith("=HIDE"))
    .map((level) => level.split("=")[0]);
  const { element } = grid({
    id: table.name,
    fields: [{ key: "name", heading: heading.join(" / "), cell: label }, ...fieldsOf(table)],
    rows: () => table.rows,
    isSelected: (row) => isSelectedRegion(row) || (row.pe ?? -1) === selectedRank(),
    page: 50,
  });
  return card(table.title, null, element, notes(table.notes));
}
