// The inspector's tables. Each row selects something, and each column of bars states its scale.

import { button, element, heading } from "./elements.js";
import { lookOf } from "./marks.js";
import { clamp, largest } from "./numbers.js";
import { REWARD, run, shortName, SPIKE } from "./run.js";
import { choose, expand, state } from "./state.js";
import { rounded, signed, whole } from "./words.js";

const FIRST_ROWS = 12;

function gauge(value, { most, style, format = signed }, picks) {
  if (typeof value !== "number") return element("span", "remark", value ?? "");
  const bar = element("i", "");
  const half = most ? 50 * Math.min(Math.abs(value) / most, 1) : 0;
  const left = value < 0 ? 50 - half : 50;
  Object.assign(bar.style, {
    width: `${half}%`,
    left: `${left}%`,
    background: style(value, picks),
  });
  return element("span", "gauge", element("span", "track", bar), format(value));
}

/** The first few rows, and a button for the rest. */
function list(name, items, rowOf, ...header) {
  const open = state.expanded.has(name) || items.length <= FIRST_ROWS + 4;
  const rows = (open ? items : items.slice(0, FIRST_ROWS)).map(rowOf);
  const more = open
    ? []
    : [button("more", () => expand(name), `${whole(items.length - FIRST_ROWS)} more`)];
  const made = element("div", "list", ...header, ...rows, ...more);
  made.dataset.name = name;
  return made;
}

/**
 * An item is `{ name, values, picks }`, with a number or a remark for each of the `columns`.
 * A column is `{ name, style, most }`; without `most`, its largest value fills a bar.
 */
export function table(name, remark, items, columns) {
  const sizeOf = ({ values }, i) => (typeof values[i] === "number" ? Math.abs(values[i]) : 0);
  const scaled = columns.map((column, i) => ({
    most: largest(items.map((item) => sizeOf(item, i))),
    ...column,
  }));
  const names = scaled.map((column) => {
    const scale = column.most ? element("small", "", `bar to ${rounded(column.most)}`) : "";
    return element("span", "", column.name, " ", scale);
  });
  const rowOf = (item) => {
    const cells = scaled.map((column, i) => gauge(item.values[i], column, item.picks));
    const row = button(
      "row",
      () => choose(item.picks),
      element("span", "name", item.name),
      ...cells,
    );
    return Object.assign(row, { title: item.fullName ?? item.name });
  };
  const header = element("div", "names", element("span", ""), ...names);
  const made = list(
    name,
    items,
    rowOf,
    ...(items.length && columns.some((each) => each.name) ? [header] : []),
  );
  const longest = largest(items.map((item) => item.name.length));
  made.style.setProperty(
    "--name-width",
    `${clamp(1.2 * longest + 2, 6, columns.length > 1 ? 13 : 24)}ch`,
  );
  return [heading(name, remark), made];
}

/** By their first value, with those that have none last. */
export function largestFirst(items) {
  const size = ({ values: [value] }) => (typeof value === "number" ? Math.abs(value) : -1);
  return items.toSorted((a, b) => size(b) - size(a));
}

export function agentItem(agent, ...values) {
  const name = shortName(agent, values.length > 1 ? 12 : 22);
  return { name, fullName: run.names[agent], values, picks: { agent } };
}

/** A letter or a reset has no one size, so it is described in place of a bar. */
export function messageItem(scene, row, size) {
  const sized = scene.kind[row] === SPIKE || scene.kind[row] === REWARD;
  const trouble = scene.troubleOf(row);
  const words = [scene.describe(row), trouble].filter(Boolean).join(", ");
  return {
    name: scene.route(row, 10),
    fullName: `${scene.route(row)}: ${words}`,
    values: [sized && !trouble ? (size ?? words) : words],
    picks: { row },
  };
}

export const messageColumn = (scene, name) => ({
  name,
  style: (_, { row }) => lookOf(scene, row).style,
});

/** Names and values side by side. */
export function fieldList(name, fields) {
  const written = (value) => (Number.isInteger(value) ? whole(value) : rounded(value));
  const rowOf = ([field, value]) =>
    element("div", "field", element("span", "name", field), written(value));
  return list(name, fields, rowOf);
}
