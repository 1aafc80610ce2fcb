// The inspector with no agent or message selected: the window, a search or an intervention.

import { button, element, paragraph, title } from "./elements.js";
import { filtersOf } from "./filters.js";
import { attributesOf } from "./groups.js";
import { effectOf, interventions, momentOf, picksNeurons } from "./interventions.js";
import { moneyColour } from "./marks.js";
import {
  agents,
  durationOf,
  keepsAll,
  realTime,
  REWARD,
  run,
  shortName,
  sources,
  targets,
} from "./run.js";
import { chooseNext, notInPage, sceneHolding, setFilter, state } from "./state.js";
import { agentItem, largestFirst, table } from "./tables.js";
import { counted, whole } from "./words.js";

export function overview({ scene }) {
  const [everything, ...filters] = filtersOf(scene);
  const chip = ({ name, singular, count, trouble }) => {
    const text = `${whole(count)} ${count === 1 ? singular : name}`;
    return button(trouble ? "chip alert" : "chip", () => showAlone(name), text);
  };
  return [
    title(counted(everything.count, run.kept.everything ? "message" : "recorded message")),
    element("div", "chips", ...filters.map(chip)),
    paragraph("Click an agent for its weights and earnings, or a message for its causes."),
    ...runNotes(),
    ...(interventions.length ? interventionTable(interventions) : []),
    ...earningsTable(scene),
  ];
}

/** Several are folded away, so that they do not push the rest out of sight. */
function runNotes() {
  const notes = run.runNotes.map((note) => paragraph(`Note: ${note}`, "note"));
  if (notes.length < 2) return notes;
  return [
    element("details", "", element("summary", "", `${notes.length} notes on this run`), ...notes),
  ];
}

/** Show one sort of message; if it is a trouble, go to the next one too. */
function showAlone(name) {
  setFilter(name);
  if (state.filter.trouble) chooseNext(1);
}

export function interventionTable(listed) {
  const items = listed.map((intervention) => ({
    name: intervention.name,
    values: [`${effectOf(intervention)} ${momentOf(intervention)}`],
    picks: { intervention },
  }));
  return table("Interventions", "", items, [{}]);
}

/** Agents whose rewards the trace left out are not listed, since their earnings are not known. */
function earningsTable(scene) {
  const totals = scene.totals(scene.ofKind(REWARD), (row) => scene.receiver[row]);
  const payable = agents.filter(
    (node) => totals.has(node) || (run.neurons[node] && run.roles[node] !== "sensor"),
  );
  const known = payable.filter((node) => keepsAll(node, REWARD));
  const unknown = payable.length - known.length;
  const tables = ["hidden", "output"].flatMap((role) => {
    const nodes = known.filter((node) => run.roles[node] === role);
    const items = largestFirst(nodes.map((node) => agentItem(node, totals.get(node) ?? 0)));
    const columns = [{ name: "whole window", style: moneyColour }];
    return nodes.length
      ? table(role === "hidden" ? "Earnings" : "Outputs' earnings", "", items, columns)
      : [];
  });
  const lack = `The earnings of ${counted(unknown, "agent")} are not known: the trace left their rewards out.`;
  return unknown ? [...tables, paragraph(lack)] : tables;
}

export function searchResults({ selected: { found } }) {
  const describe = (node) =>
    [run.roles[node], ...attributesOf(node).map(([, value]) => value)].join(" · ");
  const items = found.map((node) => agentItem(node, describe(node)));
  return [
    title(`${counted(found.length, "agent")} found`),
    ...(found.length ? table("Agents", "Enter selects the first", items, [{}]) : []),
  ];
}

const inRealTime = (key, ticks) =>
  realTime && ["delay", "spread", "jitter"].includes(key) ? ` (${durationOf(ticks)})` : "";

export function interventionDetails({ selected: { intervention } }) {
  const { name, step, tick, picked, weight, inferred } = intervention;
  const timings = ["spike", "reward"].flatMap((way) =>
    Object.entries(intervention[way] ?? {}).map(
      ([key, value]) => `${way} ${key} becomes ${JSON.stringify(value)}${inRealTime(key, value)}`,
    ),
  );
  const remarks = [
    `${effectOf(intervention)} ${momentOf(intervention)}`,
    ...timings,
    weight !== undefined && `new edges start at weight ${weight}`,
    inferred && "This older trace tells only which edges fell silent; the rest is inferred.",
  ];
  let absence = "";
  if (step === null || step > run.curves.lastStep)
    absence = "The run, as far as it is known, ends before this.";
  else if (sceneHolding(tick ?? NaN) < 0) absence = notInPage(step);
  // A retiming can also pick the channels to the world, which come after the graph's edges.
  const edgeItem = (edge) => ({
    name: `${shortName(sources[edge], 10)} → ${shortName(targets[edge], 10)}`,
    values: [],
    picks: { agent: targets[edge] },
  });
  const items = picksNeurons(intervention)
    ? picked.map((node) => agentItem(node))
    : picked.filter((edge) => edge < sources.length).map(edgeItem);
  return [
    title(name),
    ...remarks.filter(Boolean).map((text) => paragraph(text)),
    paragraph(absence, "alert"),
    ...table(picksNeurons(intervention) ? "Neurons" : "Edges", "", items, [{}]),
  ];
}
