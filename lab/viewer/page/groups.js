// Which agents are shown, and in which groups: the network's columns and the charts' bands.

import { grouped, range } from "./numbers.js";
import {
  agents,
  edgesInto,
  edgesOutOf,
  RESET,
  run,
  sources,
  SPIKE,
  targets,
  world,
} from "./run.js";
import { naturally, rounded } from "./words.js";

const MOST_GROUPS = 24;
const RANGES = 8;
const attributes = new Map(run.attributes);

/** What agents can be grouped by. An attribute that is a name for each node would not help. */
export const GROUPINGS = [
  "depth",
  ...[...attributes.keys()].filter((name) => {
    const values = attributes.get(name).filter(Boolean);
    const repeats = new Set(values).size < values.length;
    return name !== "depth" && (repeats || values.every((value) => isFinite(value)));
  }),
];

/** Agents whose name or attribute holds `text`, whatever its case; those named by it come first. */
export function agentsMatching(text) {
  const wanted = text.trim().toLowerCase();
  const rank = (node) => {
    const name = run.names[node].toLowerCase();
    const ways = [name === wanted, name.startsWith(wanted), name.includes(wanted)];
    return [
      ...ways,
      attributesOf(node).some(([, value]) => value.toLowerCase().includes(wanted)),
    ].indexOf(true);
  };
  const ranks = agents.map(rank);
  return agents.filter((node) => ranks[node] >= 0).sort((a, b) => ranks[a] - ranks[b]);
}

/** As `[name, value]`. */
export function attributesOf(node) {
  return run.attributes.map(([name, values]) => [name, values[node]]).filter(([, value]) => value);
}

const asGroups = (byName) => [...byName].map(([name, nodes]) => ({ name, nodes }));

/** Too many different numbers are put into ranges; of too many words, the rare ones are joined. */
function byValue(nodes, name) {
  const values = attributes.get(name);
  const numeric = nodes.every((node) => isFinite(values[node]));
  const sorted = nodes.toSorted((a, b) =>
    numeric ? values[a] - values[b] : naturally(values[a], values[b]),
  );
  const groups = asGroups(grouped(sorted, (node) => values[node]));
  if (groups.length <= MOST_GROUPS) return groups;
  if (numeric) {
    const ranges = grouped(range(groups.length), (i) => Math.floor((i * RANGES) / groups.length));
    return [...ranges.values()].map((places) => ({
      name: [places[0], places.at(-1)].map((i) => rounded(+groups[i].name)).join(" to "),
      nodes: places.flatMap((i) => groups[i].nodes),
    }));
  }
  const rare = groups.toSorted((a, b) => b.nodes.length - a.nodes.length).slice(MOST_GROUPS - 1);
  const others = { name: "other", nodes: rare.flatMap((group) => group.nodes) };
  return [...groups.filter((group) => !rare.includes(group)), others];
}

function groupsBy(name) {
  const hasValue = (node) => name !== "depth" && attributes.get(name)[node];
  const rest = (role) => agents.filter((node) => run.roles[node] === role && !hasValue(node));
  const byDepth = rest("hidden").sort((a, b) => run.depths[a] - run.depths[b]);
  const middle =
    name === "depth"
      ? asGroups(grouped(byDepth, (node) => `depth ${run.depths[node]}`))
      : [...byValue(agents.filter(hasValue), name), { name: `no ${name}`, nodes: byDepth }];
  return [
    { name: "sensors", nodes: rest("sensor") },
    ...middle,
    { name: "outputs", nodes: rest("output") },
    { name: "world", nodes: agents.slice(world) },
  ];
}

/** The world and the critic have no edges, so partners are also found from the messages. */
function groupsAround(scene, centre) {
  const inputs = new Set(edgesInto(centre).map((edge) => sources[edge]));
  const others = new Set(edgesOutOf(centre).map((edge) => targets[edge]));
  for (const row of scene.sentTo(centre)) {
    if (scene.kind[row] === SPIKE) inputs.add(scene.sender[row]);
    else if (scene.kind[row] !== RESET) others.add(scene.sender[row]);
  }
  for (const row of scene.sentBy(centre)) {
    if (scene.kind[row] !== RESET) others.add(scene.receiver[row]);
  }
  const rest = agents.filter((node) => node !== centre);
  return [
    { name: "inputs", nodes: rest.filter((node) => inputs.has(node)) },
    { name: "", nodes: [centre] },
    {
      name: ["sensor", "hidden"].includes(run.roles[centre]) ? "consumers" : "others",
      nodes: rest.filter((node) => others.has(node) && !inputs.has(node)),
    },
  ];
}

/** All the agents by `grouping` or, if there is a `centre`, that agent between its neighbours. */
export class Arrangement {
  constructor(scene, grouping, centre) {
    const groups = centre === undefined ? groupsBy(grouping) : groupsAround(scene, centre);
    this.groups = groups.filter(({ nodes }) => nodes.length);
    this.nodes = this.groups.flatMap(({ nodes }) => nodes);
    this.shown = new Set(this.nodes);
    Object.assign(this, { grouping, centre });
  }

  /** Whether an edge or a message between two agents is shown. */
  links(one, other) {
    const { centre, shown } = this;
    if (centre === undefined) return true;
    return (one === centre && shown.has(other)) || (other === centre && shown.has(one));
  }
}
