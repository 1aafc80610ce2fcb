// The run as Python wrote it: its agents, its edges, and what its trace has kept.

import { bisect, indexed, range, typical } from "./numbers.js";
import { shortened, whole } from "./words.js";

export const run = JSON.parse(document.getElementById("content").textContent);
export const [SPIKE, REWARD, RESET, LETTER, FIRING] = [0, 1, 2, 3, 4];

const ARRAYS = { u1: Uint8Array, "<i4": Int32Array, "<f4": Float32Array, "<f8": Float64Array };

/** Undoes `packed` in packing.py. */
async function unpack({ type, gzip }) {
  const text = atob(gzip);
  const zipped = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) zipped[i] = text.charCodeAt(i);
  const stream = new Blob([zipped]).stream().pipeThrough(new DecompressionStream("gzip"));
  const sorted = new Uint8Array(await new Response(stream).arrayBuffer());
  const [bytes, size] = [new Uint8Array(sorted.length), ARRAYS[type].BYTES_PER_ELEMENT];
  for (let byte = 0, from = 0; byte < size; byte++)
    for (let to = byte; to < bytes.length; to += size) bytes[to] = sorted[from++];
  return new ARRAYS[type](bytes.buffer);
}

export async function unpackAll(columns) {
  const unpacking = Object.entries(columns).map(async ([name, data]) => [name, await unpack(data)]);
  return Object.fromEntries(await Promise.all(unpacking));
}

/** Agents are numbered: the graph's nodes, then the world and, if there is one, the critic. */
export const agents = range(run.names.length);
export const world = run.depths.length;
export const shortName = (node, most) => shortened(run.names[node], most, run.names);
export const usualNameLength = typical(
  run.names.map((name) => name.length),
  0.9,
);
export const stepAt = (time) => Math.floor(time / run.step_ticks);

const UNITS = Object.entries({ s: 1, ms: 1e-3, µs: 1e-6, ns: 1e-9 });
const fitting = UNITS.find(([, seconds]) => run.tickSeconds >= seconds / 100) ?? UNITS.at(-1);
/** If a tick has a length, the unit that times are shown in, and the ticks in one of those. */
export const realTime = run.tickSeconds > 0 && {
  unit: fitting[0],
  ticks: fitting[1] / run.tickSeconds,
};
export const durationOf = (ticks) => `${whole(ticks / realTime.ticks)} ${realTime.unit}`;
export const momentAt = (tick) =>
  realTime ? `${durationOf(tick)} (tick ${whole(tick)})` : `tick ${whole(tick)}`;

/** By edge. Edges are sorted by target and then source. */
export const [sources, targets] = await Promise.all([run.sources, run.targets].map(unpack));
export const edgesInto = indexed(targets, agents.length);
export const edgesOutOf = indexed(sources, agents.length);

export function edgeBetween(source, target) {
  const edges = edgesInto(target);
  return edges[bisect(edges.length, (i) => sources[edges[i]] < source)];
}

/** Whether the trace holds all of an agent's events of one kind. */
export const keepsAll = (node, kind) =>
  run.kept.agents[node] && run.kept.kinds[kind] && run.kept.sample === 1;
