// The inspector with an agent selected.

import { colour } from "./canvas.js";
import { element, heading, paragraph, title } from "./elements.js";
import { attributesOf } from "./groups.js";
import { conditionAt, interventions, momentOf, PAST_TENSE, picksNeurons } from "./interventions.js";
import { edgeColour, moneyColour, weightColour } from "./marks.js";
import { largest, sum } from "./numbers.js";
import { interventionTable } from "./overview.js";
import {
  agents,
  edgesInto,
  FIRING,
  keepsAll,
  LETTER,
  momentAt,
  REWARD,
  run,
  sources,
  stepAt,
  targets,
  world,
} from "./run.js";
import { training, unsigned, weighs } from "./snapshots.js";
import { agentItem, fieldList, largestFirst, messageItem, table } from "./tables.js";
import { counted, rounded, signed, whole } from "./words.js";

/** They are kept from one selection to the next, and drawn like the other curves. */
export const [weightCanvas, stateCanvas] = ["weight-history", "state-history"].map((id) =>
  Object.assign(element("canvas", "history"), { id }),
);

export function agentDetails({ scene, time, selected: { agent } }) {
  const touching = interventions.filter((each) => touches(each, agent));
  return [
    title(run.names[agent]),
    ...summary(scene, time, agent),
    ...(agent === world ? observationAndActions(scene, time) : []),
    ...(agent > world ? lastReport(scene, time, agent) : []),
    ...(weighs[agent] ? weightTable(scene, time, agent) : []),
    ...stateViews(scene, time, agent),
    ...moneyTable("Earnings", "by payer", scene, time, agent, scene.sentTo, scene.sender),
    ...historyCharts(agent),
    ...moneyTable("Payments", "by payee", scene, time, agent, scene.sentBy, scene.receiver),
    ...(touching.length ? interventionTable(touching) : []),
    ...messageTable("Received", scene, time, scene.sentTo(agent)),
    ...messageTable("Sent", scene, time, scene.sentBy(agent)),
  ];
}

function touches(intervention, agent) {
  if (picksNeurons(intervention)) return intervention.picked.includes(agent);
  return intervention.picked.some((edge) => sources[edge] === agent || targets[edge] === agent);
}

function summary(scene, time, agent) {
  const role = run.roles[agent];
  const norm = scene.snapshots.read("norms", scene.snapshots.at(time))[agent];
  const what = {
    sensor: "sensor",
    world: "steps the environment, and reports or pays its reward",
    critic: "turns the world's reports into TD errors, and pays those as rewards",
  }[role];
  const facts = [
    what ?? `${role} ${run.neurons[agent] ? "neuron" : "agent"}`,
    role === "hidden" && `depth ${run.depths[agent]}`,
    norm && `outgoing norm ${rounded(norm)}`,
    ...attributesOf(agent).map(([name, value]) => `${name} ${value}`),
  ];
  const parts = [paragraph(facts.filter(Boolean).join(" · "))];
  const last = conditionAt(time).nodes.get(agent);
  if (last)
    parts.push(
      paragraph(`${PAST_TENSE[last.action]} by “${last.name}” ${momentOf(last)}`, "intervention"),
    );
  const firing = scene.lastFiring(agent, time);
  if (!run.kept.agents[agent]) {
    parts.push(
      paragraph("The trace holds only its messages to and from the chosen agents.", "alert"),
    );
  } else if (firing !== undefined) {
    const chance = run.neurons[agent] ? ` with p = ${rounded(scene.probability[firing])}` : "";

    parts.push(
      paragraph(
        `last fired ${rounded(scene.value[firing])}${chance} at ${momentAt(scene.tick[firing])}`,
      ),
    );
  }
  return parts;
}

function observationAndActions(scene, time) {
  const outputs = (role) =>
    agents
      .filter((node) => run.roles[node] === role)
      .map((node) => agentItem(node, scene.value[scene.lastFiring(node, time)] ?? "not known"));
  const column = { name: "value", style: () => colour.spike, format: rounded };
  return [
    ...table("Actions", "as last fired", outputs("output"), [column]),
    ...table("Observation", "as last sensed", outputs("sensor"), [column]),
  ];
}

function lastReport(scene, time, critic) {
  const read = (row) => scene.kind[row] === LETTER && scene.endOf(row) <= time;
  const row = scene.sentTo(critic).findLast(read);
  if (row === undefined) return [];
  return [
    heading("Last report", `of step ${whole(scene.number[row])}`),
    fieldList("Last report", scene.fieldsOf(row)),
  ];
}

const asOf = ({ snapshots }, time) =>
  `as step ${whole(snapshots.steps[snapshots.at(time)])} starts`;

const extentsByScene = new Map();

/** The largest weight or trace at an agent's depth in the whole window, so that bars compare. */
function extent(scene, name, agent) {
  if (!extentsByScene.has(scene)) extentsByScene.set(scene, {});
  const byDepth = (extentsByScene.get(scene)[name] ??= []);
  if (!byDepth.length) {
    scene.snapshots.columns[name].forEach((value, i) => {
      const depth = run.depths[targets[i % targets.length]];
      if (!(byDepth[depth] > Math.abs(value))) byDepth[depth] = Math.abs(value);
    });
  }
  return byDepth[run.depths[agent]];
}

function weightTable(scene, time, agent) {
  const [place, condition] = [scene.snapshots.at(time), conditionAt(time)];
  const [weights, traces] = ["weights", "traces"].map((name) => scene.snapshots.read(name, place));
  const format = unsigned[agent] ? rounded : signed;
  const weight = {
    name: unsigned[agent] ? "size" : "weight",
    style: (value) => edgeColour(agent, value),
  };
  const columns = [
    { ...weight, format, most: extent(scene, "weights", agent) },
    { name: "trace", style: () => colour.spike, format, most: extent(scene, "traces", agent) },
  ].slice(0, run.neurons[agent] ? 2 : 1);
  const items = Array.from(edgesInto(agent), (edge) => {
    const fault = condition.faultOf(edge);
    if (fault === "silenced") return agentItem(sources[edge], weights[edge], fault);
    return fault
      ? agentItem(sources[edge], fault, "")
      : agentItem(sources[edge], weights[edge], traces[edge]);
  });
  const rows = run.weightRows ? counted(run.weightRows[agent], "row") : "one or more rows";
  const [head, body] = table("Weights", asOf(scene, time), largestFirst(items), columns);
  const norms = paragraph(
    `It has ${rows} of weights. Each number is their norm for one input, and has no sign.`,
  );
  return unsigned[agent] ? [head, norms, body] : [head, body];
}

function stateViews(scene, time, agent) {
  const arrays = scene.snapshots.stateOf(agent, scene.snapshots.at(time));
  return arrays.length ? [heading("State", asOf(scene, time)), ...arrays.flatMap(arrayView)] : [];
}

function arrayView({ name, values }) {
  if (values.length <= 4) return [paragraph(`${name}: ${values.map(rounded).join(", ")}`)];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const [floor, span] = [Math.min(low, 0), Math.max(high, 0) - Math.min(low, 0) || 1];
  const columns = values.map((value, i) => {
    const column = Object.assign(element("i", ""), { title: `${name}[${i}]: ${rounded(value)}` });
    Object.assign(column.style, {
      height: `${(100 * Math.abs(value)) / span}%`,
      bottom: `${(100 * (Math.min(value, 0) - floor)) / span}%`,
      background: weightColour(value),
    });
    return column;
  });
  return [
    paragraph(`${name}: ${values.length} values from ${rounded(low)} to ${rounded(high)}`),
    element("div", "columns", ...columns),
  ];
}

function historyCharts(agent) {
  const weights = unsigned[agent] ? "its weights' sizes" : "its weights";
  const chart = (what, canvas) => [heading("Over training", `${what}, by step`), canvas];
  return [
    ...(weighs[agent] ? chart(weights, weightCanvas) : []),
    ...(training.stateOf(agent, 0).length ? chart("its state", stateCanvas) : []),
  ];
}

/** The rewards among `rowsOf(agent)`, summed for each of their `partners`. */
function moneyTable(name, remark, scene, time, agent, rowsOf, partners) {
  const sums = (until) => scene.totals(rowsOf(agent), (row) => partners[row], until);
  const [inAll, soFar] = [sums(Infinity), sums(time)];
  if (!inAll.size && !(name === "Earnings" && run.neurons[agent])) return [];
  if (!keepsAll(agent, REWARD)) return [heading(name, "not known: the trace left rewards out")];
  const items = [...inAll].map(([partner, total]) =>
    agentItem(partner, total, soFar.get(partner) ?? 0),
  );
  const most = largest([...inAll.values(), ...soFar.values()]);
  const columns = ["whole window", "so far"].map((each) => ({
    name: each,
    style: moneyColour,
    most,
  }));
  return table(
    name,
    `${signed(sum(inAll.values()))} in the whole window, ${remark}`,
    largestFirst(items),
    columns,
  );
}

function messageTable(name, scene, time, rows) {
  const step = stepAt(time);
  const inStep = rows.filter(
    (row) => scene.kind[row] !== FIRING && stepAt(scene.tick[row]) === step,
  );
  const troubledThenPayments = (row) => 2 * Boolean(scene.troubleOf(row)) + scene.payment[row];
  const sorted = [...inStep].sort((a, b) => troubledThenPayments(b) - troubledThenPayments(a));
  const items = sorted.map((row) => messageItem(scene, row));
  return items.length ? table(name, `of those sent in step ${whole(step)}`, items, [{}]) : [];
}
