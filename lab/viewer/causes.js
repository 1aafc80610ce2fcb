// Following a message back and on. Python has numbered the agents' acts: a message is `madeBy`
// one, and is used by those from `firstUse` to just before `endUse`.

const LONGEST_CHAIN = 20000;

/** What a message adds to the act that uses it. */
function contribution(scene, row) {
  const [sender, receiver] = [scene.sender[row], scene.receiver[row]];
  if (scene.kind[row] !== SPIKE || !scene.weighs[receiver]) return scene.value[row];
  const weights = scene.read("weights", scene.snapshotAt(scene.tick[row]));
  return scene.value[row] * weights[edgeOf.get(pairKey(sender, receiver))];
}

function causesOf(scene, row) {
  const act = scene.madeBy[row];
  return scene
    .sentTo(scene.sender[row])
    .filter((i) => scene.firstUse[i] <= act && act < scene.endUse[i]);
}

function consequencesOf(scene, row) {
  scene.madeIn ??= grouped(scene.count, (i) => (scene.kind[i] === FIRING ? -1 : scene.madeBy[i]));
  const acts = range(scene.endUse[row] - scene.firstUse[row]);
  return acts.flatMap((later) => scene.madeIn.get(scene.firstUse[row] + later) ?? []);
}

/** The rows that `next` reaches within a round trip, each with an emphasis from 0 to 1. */
function reach(scene, start, next, actOf) {
  const found = new Map([[start, 1]]);
  const opened = new Set();
  let frontier = [start];
  while (frontier.length && found.size < LONGEST_CHAIN) {
    const boldestFirst = frontier.sort((a, b) => found.get(b) - found.get(a));
    frontier = [];
    for (const row of boldestFirst) {
      if (opened.has(actOf(row))) continue;
      opened.add(actOf(row));
      const rows = next(scene, row);
      const sizes = rows.map((each) => Math.abs(contribution(scene, each)));
      const most = largest(sizes);
      rows.forEach((each, i) => {
        if (found.has(each) || Math.abs(scene.tick[each] - scene.tick[start]) > run.round_trip)
          return;
        const share = most && rows.length > 1 ? sizes[i] / most : 1;
        found.set(each, Math.sqrt(found.get(row)) * share);
        frontier.push(each);
      });
    }
  }
  found.delete(start);
  return found;
}

function chainOf(scene, row) {
  const causes = reach(scene, row, causesOf, (i) => scene.madeBy[i]);
  const consequences = reach(
    scene,
    row,
    consequencesOf,
    (i) => `${scene.firstUse[i]}:${scene.endUse[i]}`,
  );
  const emphasis = new Map([...causes, ...consequences, [row, 1]]);
  const rows = [...emphasis.keys()].sort((a, b) => emphasis.get(a) - emphasis.get(b));
  const from = rows.reduce((first, i) => Math.min(first, scene.tick[i]), Infinity);
  const to = rows.reduce((last, i) => Math.max(last, scene.endOf(i)), 0);
  return { row, causes, consequences, emphasis, rows, from, to };
}
