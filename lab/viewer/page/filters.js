// The sorts of message that can be shown alone, and stepping through those that are shown.

import { grouped } from "./numbers.js";
import { FIRING, LETTER, RESET, REWARD, SPIKE } from "./run.js";

const filtersByScene = new Map();

/** Each is `{ name, singular, count, trouble, passes(row) }`; the first passes every message. */
export function filtersOf(scene) {
  if (!filtersByScene.has(scene)) filtersByScene.set(scene, countFilters(scene));
  return filtersByScene.get(scene);
}

function countFilters(scene) {
  const [plain, troubled] = [[], []];
  for (const kind of [SPIKE, REWARD, LETTER, RESET]) {
    const all = scene.ofKind(kind);
    const byName = kind === LETTER ? grouped(all, (row) => scene.nameOf(row)).values() : [all];
    for (const rows of byName) {
      if (!rows.length) continue;
      const name = scene.nameOf(rows[0]);
      const passes = (row) => scene.kind[row] === kind && scene.nameOf(row) === name;
      const plural = name.endsWith("s") ? name : `${name}s`;
      plain.push({ name: plural, singular: name, count: rows.length, passes });
      const faulty = rows.filter((row) => scene.troubleOf(row));
      for (const [trouble, { length }] of grouped(faulty, (row) => scene.troubleOf(row))) {
        troubled.push({
          name: `${trouble} ${plural}`,
          singular: `${trouble} ${name}`,
          count: length,
          trouble,
          passes: (row) => scene.troubleOf(row) === trouble && passes(row),
        });
      }
    }
  }
  const count = scene.count - scene.ofKind(FIRING).length;
  const everything = { name: "messages", count, passes: (row) => scene.kind[row] !== FIRING };
  return [everything, ...plain, ...troubled];
}

/** Whether a row is a message that passes the filter and runs between agents that are shown. */
export function isShown({ scene, filter, arrangement }, row) {
  return filter.passes(row) && arrangement.links(scene.sender[row], scene.receiver[row]);
}

/** The shown message after (`way` 1) or before (-1) the selected one or the moment, going round. */
export function nextShown(state, way) {
  const { scene, time } = state;
  const { chain } = state.selected;
  const first = chain ? chain.row + way : scene.rowAt(time) + Math.min(way, 0);
  for (let i = 0; i < scene.count; i++) {
    const row = (first + way * i + scene.count) % scene.count;
    if (isShown(state, row)) return row;
  }
}
