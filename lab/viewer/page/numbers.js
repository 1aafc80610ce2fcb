// Small helpers for numbers and arrays.

export const range = (count) => Array.from({ length: count }, (_, i) => i);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const sum = (values) => [...values].reduce((total, value) => total + value, 0);
export const largest = (values) =>
  values.reduce((most, value) => (Math.abs(value) > most ? Math.abs(value) : most), 0);

/** Lists of `items` by key, in the order in which the keys first occur. */
export function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** A function from a key to its places in `keys`, which run from -1 to below `count`. */
export function indexed(keys, count) {
  const starts = new Int32Array(count + 2);
  for (let i = 0; i < keys.length; i++) starts[keys[i] + 2]++;
  for (let key = 1; key < starts.length; key++) starts[key] += starts[key - 1];
  const [places, next] = [new Int32Array(keys.length), starts.slice()];
  for (let i = 0; i < keys.length; i++) places[next[keys[i] + 1]++] = i;
  return (key) => places.subarray(starts[key + 1], starts[key + 2]);
}

/** How many places from 0 pass `isBefore`, which holds for the first ones only. */
export function bisect(count, isBefore) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** At most `most` of `items`, evenly spaced. */
export function thinned(items, most) {
  const count = Math.min(items.length, most);
  return range(count).map((i) => items[Math.floor((i * items.length) / count)]);
}

/** The size that a `share` of the values other than 0 stay under, so outliers do not move it. */
export function typical(values, share) {
  const sizes = thinned(values, 2000).filter(Boolean).map(Math.abs);
  return sizes.sort((a, b) => a - b)[Math.floor(sizes.length * share)] || 1;
}

/** The item with the least `distanceOf`, if that is within `most`. */
export function nearest(items, distanceOf, most) {
  let best;
  for (const item of items) {
    const distance = distanceOf(item);
    if (distance < most) [best, most] = [item, distance];
  }
  return best;
}

/** About `count` round numbers from `low` to `high`, at least `finest` apart. */
export function roundNumbers(low, high, count, finest = 0) {
  const rough = Math.max((high - low) / count, finest) || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.ceil(low / gap);
  return range(Math.floor(high / gap) - first + 1).map((i) => (first + i) * gap || 0);
}
