// What the agents had learned at a series of moments.

import { bisect, sum } from "./numbers.js";
import { agents, edgesInto, run, sources, unpackAll, world } from "./run.js";

export class Snapshots {
  static async open({ ticks, columns, layout }) {
    return new Snapshots(ticks, await unpackAll(columns), layout);
  }

  constructor(ticks, columns, layout) {
    Object.assign(this, { ticks, columns, layout });
    this.steps = ticks.map((tick) => Math.ceil(tick / run.step_ticks));
  }

  /** The place of the last one that is not after `time`, or else of the first. */
  at(time) {
    return Math.max(bisect(this.ticks.length, (i) => this.ticks[i] <= time) - 1, 0);
  }

  /** "weights" or "traces" by edge, or "norms" by node. */
  read(name, place) {
    const size = name === "norms" ? world : sources.length;
    const values = this.columns[name].subarray(place * size, (place + 1) * size);
    return values.length ? values : new Float32Array(size);
  }

  /** One edge's or node's value in each. */
  series(name, index) {
    return this.ticks.map((_, place) => this.read(name, place)[index]);
  }

  /** The arrays that an agent keeps, apart from a neuron's weights, as `{ name, values }`. */
  stateOf(node, place) {
    let end = place * sum(this.layout.map(({ size }) => size));
    return this.layout.flatMap((array) => {
      end += array.size;
      if (array.node !== node) return [];
      return { name: array.name, values: [...this.columns.states.subarray(end - array.size, end)] };
    });
  }
}

/** Over the whole run. */
export const training = await Snapshots.open(run.curves.history);

const someWeight = (node, test) =>
  edgesInto(node).some((edge) => training.series("weights", edge).some(test));

/** By agent, whether it has weights on its inputs. */
export const weighs = agents.map((node) => run.neurons[node] || someWeight(node, Boolean));

/**
 * By agent, whether its edges have only a size: with several rows of weights, a snapshot holds
 * their norm. Version 1 of the trace does not count rows, so there any output may have several.
 */
export const unsigned = agents.map((node) =>
  run.weightRows
    ? run.weightRows[node] > 1
    : run.roles[node] === "output" && !someWeight(node, (weight) => weight < 0),
);
