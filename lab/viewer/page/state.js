// The moment, the selection and the choices of view, and every way of changing them.

import { chainOf } from "./causes.js";
import { filtersOf, nextShown } from "./filters.js";
import { agentsMatching, Arrangement } from "./groups.js";
import { interventions } from "./interventions.js";
import { clamp, nearest } from "./numbers.js";
import { FIRING, RESET, run, stepAt } from "./run.js";
import { Scene } from "./scene.js";
import { whole } from "./words.js";

export const state = {
  scene: undefined,
  time: 0,
  playing: false,
  speed: 1,
  /** At most one of `agent`, `chain` (of a message), `intervention` and `found` (by a search). */
  selected: {},
  filter: undefined,
  arrangement: undefined,
  /** The inspector's lists that show all their rows. */
  expanded: new Set(),
  /** Why the last request could not be met. */
  notice: "",
};

const listeners = [];
export const onChange = (listener) => listeners.push(listener);

/** `what` is "scene", "selection" or, for anything smaller, nothing. */
function announce(what) {
  for (const listener of listeners) listener(what);
}

export function notify(notice) {
  state.notice = notice;
  announce();
}

export function seek(time) {
  Object.assign(state, {
    time: clamp(time, state.scene.start, state.scene.end - 1e-3),
    notice: "",
  });
  announce();
}

export const sceneHolding = (time) =>
  run.scenes.findIndex(({ start, end }) => start <= time && time < end);

export function notInPage(step) {
  if (step > run.curves.lastStep)
    return `There is no step ${whole(step)}: the run is known up to step ${whole(run.curves.lastStep)}.`;
  return `Step ${whole(step)} is not in this page. The command weightmax view DIR --steps ${Math.max(step - 20, 0)}:${step + 20} shows it.`;
}

const openScenes = [];

/** At `time`, or else at a moment worth seeing. A selected message belongs to its scene. */
export async function openScene(place, time) {
  const scene = await (openScenes[place] ??= Scene.open(run.scenes[place]));
  if (scene !== state.scene) {
    const { filter, arrangement, selected } = state;
    Object.assign(state, {
      scene,
      place,
      time: time ?? openingMoment(scene),
      playing: false,
      selected: selected.chain ? {} : selected,
      filter: filterNamed(scene, filter?.name),
      arrangement: new Arrangement(scene, arrangement?.grouping ?? "depth", arrangement?.centre),
    });
    announce("scene");
  }
  seek(time ?? state.time);
}

/** In whichever window holds it. */
export async function goTo(time) {
  const place = sceneHolding(time);
  if (place < 0) notify(notInPage(stepAt(time)));
  else await openScene(place, time);
}

/** Just after an intervention, or else early on, when many messages, rewards above all, are in flight. */
function openingMoment(scene) {
  const intervened = interventions.findLast(({ tick }) => tick > scene.start && tick < scene.end);
  const from =
    intervened?.tick ?? Math.min(scene.start + run.round_trip, (scene.start + scene.end) / 2);
  const to = intervened ? from + run.step_ticks : (from + scene.end) / 2;
  const bustle = new Map([[from, 0]]);
  const beat = Math.ceil(scene.latency / 4);
  const first = scene.rowAt(from);
  for (let row = first; row < first + 20000 && scene.tick[row] < to; row++) {
    if (scene.kind[row] === FIRING || scene.kind[row] === RESET) continue;
    const [sent, journey] = [scene.tick[row], scene.endOf(row) - scene.tick[row]];
    const worth = scene.strength(row) ** 2 * (scene.payment[row] ? 5 : 1);
    const stride = Math.max(beat, Math.ceil(journey / 50));
    for (let time = sent - (sent % beat) + 0.55; time < sent + journey * 0.8; time += stride) {
      if (time > sent + journey * 0.2) bustle.set(time, (bustle.get(time) ?? 0) + worth);
    }
  }
  return nearest(bustle.keys(), (time) => -bustle.get(time), 1);
}

/** Select `{ agent }`, `{ row }`, `{ intervention }` or nothing, and go to its moment if it has one. */
export async function choose({ agent, row, intervention } = {}) {
  const { scene, arrangement } = state;
  const chain = row === undefined ? undefined : chainOf(scene, row);
  Object.assign(state, {
    selected: { agent, chain, intervention },
    expanded: new Set(),
    notice: "",
  });
  if (arrangement.centre !== undefined) {
    // The neighbourhood follows the selection.
    const stays = chain && arrangement.links(scene.sender[row], scene.receiver[row]);
    const centre = chain ? scene.receiver[row] : agent;
    if (!stays) state.arrangement = new Arrangement(scene, arrangement.grouping, centre);
  }
  if (chain)
    Object.assign(state, {
      playing: false,
      time: Math.min((scene.tick[row] + scene.endOf(row)) / 2, scene.end - 1e-3),
    });
  announce("selection");
  if (sceneHolding(intervention?.tick ?? NaN) >= 0) await goTo(intervention.tick);
}

export function chooseNext(way) {
  const row = nextShown(state, way);
  if (row === undefined) notify(`There are no ${state.filter.name} here.`);
  else choose({ row });
}

export function search(text) {
  Object.assign(state, {
    selected: text.trim() ? { found: agentsMatching(text) } : {},
    expanded: new Set(),
  });
  announce();
}

const filterNamed = (scene, name) =>
  filtersOf(scene).find((each) => each.name === name) ?? filtersOf(scene)[0];

export function setFilter(name) {
  state.filter = filterNamed(state.scene, name);
  announce();
}

/** With a `centre`, only that agent and its neighbours are shown. */
export function arrange(grouping, centre) {
  const { scene, arrangement } = state;
  if (grouping === arrangement.grouping && centre === arrangement.centre) return;
  state.arrangement = new Arrangement(scene, grouping, centre);
  announce();
}

export function expand(list) {
  state.expanded = new Set([...state.expanded, list]);
  announce();
}

let nextFrame;

export function play(playing) {
  const { scene } = state;
  if (playing && state.time >= scene.end - 1e-2) state.time = scene.start;
  state.playing = playing;
  // A usual journey takes half a second, unless a step would then take more than ten.
  const ticksPerSecond = Math.max(2 * scene.latency, run.step_ticks / 10);
  let before = performance.now();
  const frame = () => {
    if (!state.playing) return;
    const now = performance.now();
    const time = state.time + (Math.min(now - before, 200) / 1000) * ticksPerSecond * state.speed;
    [before, state.playing] = [now, time < scene.end];
    seek(time);
    nextFrame = requestAnimationFrame(frame);
  };
  cancelAnimationFrame(nextFrame);
  nextFrame = requestAnimationFrame(frame);
  announce();
}

export function nudge(ticks) {
  state.playing = false;
  seek(state.time + ticks);
}
