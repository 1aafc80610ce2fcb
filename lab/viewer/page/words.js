// Numbers and long names as the page writes them.

import { range } from "./numbers.js";

export const whole = new Intl.NumberFormat("en-US").format;
export const rounded = (number) =>
  number !== 0 && Math.abs(number) < 1e-3
    ? number.toExponential(1)
    : String(+number.toPrecision(3));
export const signed = (number) => (number > 0 ? "+" : "") + rounded(number);
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** By list of names, and then by name. */
const knownPlaces = new WeakMap();

/** The start of `name`, and the places at which it first differs from one of `names`. */
function tellingPlaces(name, names) {
  if (!knownPlaces.has(names)) knownPlaces.set(names, new Map());
  const placesByName = knownPlaces.get(names);
  if (!placesByName.has(name)) {
    const places = new Set([0]);
    for (const other of names) {
      let place = 0;
      while (place < name.length && name[place] === other[place]) place++;
      if (other !== name) places.add(Math.min(place, name.length - 1));
    }
    placesByName.set(name, [...places]);
  }
  return placesByName.get(name);
}

/**
 * `name` in about `most` characters, keeping those that tell it from the other `names`.
 * Among left and right cells of one kind, "left_mushroom_body_cell_12" becomes "lef…_12".
 */
export function shortened(name, most, names) {
  if (name.length <= most) return name;
  const telling = tellingPlaces(name, names);
  const distance = (place) =>
    Math.min(...telling.map((each) => (place >= each ? place - each : 2 * (each - place))));
  const bestFirst = range(name.length).sort((a, b) => distance(a) - distance(b));
  for (let count = Math.max(most, telling.length); ; count--) {
    const kept = new Set(bestFirst.slice(0, count));
    const letters = range(name.length).map((place) => (kept.has(place) ? name[place] : "…"));
    const text = letters.join("").replace(/…+/g, "…");
    if (text.length <= most || count === telling.length)
      return text.length < name.length ? text : name;
  }
}
