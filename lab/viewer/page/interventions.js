// What the interventions did, and the condition in which they leave the network.

import { run, sources } from "./run.js";
import { counted, whole } from "./words.js";

export const { interventions } = run;
export const picksNeurons = ({ action }) => action === "silence" || action === "revive";
export const PAST_TENSE = {
  silence: "silenced",
  revive: "revived",
  cut: "cut",
  add: "added",
  retime: "retimed",
};

/** Such as "silences 4 neurons". */
export function effectOf(intervention) {
  const { action, picked } = intervention;
  const noun = picksNeurons(intervention) ? "neuron" : action === "retime" ? "channel" : "edge";
  return `${action}s ${counted(picked.length, noun)}`;
}

export function momentOf({ step, episode }) {
  const moments = [
    episode !== undefined && `after episode ${whole(episode)}`,
    step !== null && `at step ${whole(step)}`,
  ];
  return moments.filter(Boolean).join(", ");
}

/** For each node and edge, the last of the interventions that are `done` to have touched it. */
class Condition {
  static dormant = new Set(run.dormant);
  nodes = new Map();
  edges = new Map();
  retimed = new Map();

  constructor(done) {
    for (const each of done) {
      const { nodes, edges, retimed } = this;
      const touched = picksNeurons(each) ? nodes : each.action === "retime" ? retimed : edges;
      for (const member of each.picked) touched.set(member, each);
    }
  }

  isSilent(node) {
    return this.nodes.get(node)?.action === "silence";
  }

  /** Why an edge carries nothing, or undefined if it works. */
  faultOf(edge) {
    const action = this.edges.get(edge)?.action;
    if (action === "cut") return "cut";
    if (!action && Condition.dormant.has(edge)) return "not added yet";
    return this.isSilent(sources[edge]) ? "silenced" : undefined;
  }

  /** "added" or "retimed", if the edge has been. */
  changeOf(edge) {
    if (this.retimed.has(edge)) return "retimed";
    return this.edges.get(edge)?.action === "add" ? "added" : undefined;
  }
}

const conditions = [];

export function conditionAt(time) {
  const done = interventions.filter(({ tick }) => tick !== null && tick <= time);
  return (conditions[done.length] ??= new Condition(done));
}
