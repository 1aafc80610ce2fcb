// Following a message back and on. Python has numbered the agents' acts: a message is `madeBy`
// one, and is used by a run of them, which starts at `firstUse` and is `uses` long.

import { largest } from "./numbers.js";
import { edgeBetween, FIRING, run, SPIKE } from "./run.js";
import { weighs } from "./snapshots.js";

const LONGEST_CHAIN = 20000;
const MOST_LINKS_DRAWN = 120;

/** What a message adds to the act that uses it: for a spike, its value times its weight. */
export function contribution(scene, row) {
  const [sender, receiver] = [scene.sender[row], scene.receiver[row]];
  if (scene.kind[row] !== SPIKE || !weighs[receiver]) return scene.value[row];
  const weights = scene.snapshots.read("weights", scene.snapshots.at(scene.tick[row]));
  return scene.value[row] * weights[edgeBetween(sender, receiver)];
}

function leadsTo(scene, cause, effect) {
  const later = scene.madeBy[effect] - scene.firstUse[cause];
  return later >= 0 && later < scene.uses[cause] && scene.kind[effect] !== FIRING;
}

export function causesOf(scene, row) {
  return [...scene.sentTo(scene.sender[row]).filter((each) => leadsTo(scene, each, row))];
}

export function consequencesOf(scene, row) {
  return [...scene.sentBy(scene.receiver[row]).filter((each) => leadsTo(scene, row, each))];
}

/**
 * The rows that `next` reaches within a round trip, each with an emphasis from 0 to 1, which falls
 * with distance and with size among siblings. Rows with the same `actOf` lead to the same rows.
 */
function reach(scene, start, next, actOf) {
  const found = new Map([[start, 1]]);
  const opened = new Set();
  let frontier = [start];
  while (frontier.length) {
    const boldestFirst = frontier.sort((a, b) => found.get(b) - found.get(a));
    frontier = [];
    for (const row of boldestFirst) {
      if (opened.has(actOf(row)) || found.size > LONGEST_CHAIN) continue;
      opened.add(actOf(row));
      const rows = next(scene, row);
      const sizes = rows.map((each) => Math.abs(contribution(scene, each)));
      const most = largest(sizes);
      rows.forEach((each, i) => {
        if (found.has(each) || Math.abs(scene.tick[each] - scene.tick[start]) > run.round_trip)
          return;
        const share = most ? sizes[i] / most : 1 / rows.length;
        found.set(each, 0.93 * found.get(row) * share);
        frontier.push(each);
      });
    }
  }
  const complete = found.size <= LONGEST_CHAIN;
  found.delete(start);
  return Object.assign(found, { complete });
}

/** A selected message. `rows` are its strongest links, faintest first and itself last. */
export function chainOf(scene, row) {
  const causes = reach(scene, row, causesOf, (i) => scene.madeBy[i]);
  const consequences = reach(
    scene,
    row,
    consequencesOf,
    (i) => `${scene.firstUse[i]}+${scene.uses[i]}`,
  );
  const strongest = (links) =>
    [...links].sort(([, a], [, b]) => b - a).slice(0, MOST_LINKS_DRAWN / 2);
  const emphasis = new Map([...strongest(causes), ...strongest(consequences), [row, 1]]);
  const rows = [...emphasis.keys()].sort((a, b) => emphasis.get(a) - emphasis.get(b));
  const from = Math.min(...rows.map((each) => scene.tick[each]));
  const to = Math.max(...rows.map((each) => scene.endOf(each)));
  return { row, causes, consequences, emphasis, rows, from, to };
}
