// The run as Python wrote it, and one window of it unpacked for drawing.

const run = JSON.parse(document.getElementById("content").textContent);
const [SPIKE, REWARD, RESET, LETTER, FIRING] = [0, 1, 2, 3, 4];
const [DELIVERED, LOST, EXPIRED, PENDING] = [0, 1, 2, 3];
const KINDS = ["spike", "reward", "reset", "letter"];

const range = (count) => Array.from({ length: count }, (_, i) => i);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const sum = (values) => [...values].reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
const whole = (number) => number.toLocaleString("en-US");
const rounded = (number) =>
  number !== 0 && Math.abs(number) < 1e-3
    ? number.toExponential(1)
    : String(+number.toPrecision(3));
const signed = (number) => (number > 0 ? "+" : "") + rounded(number);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

const agents = range(run.names.length);
const graphNodes = run.depths.length;
const world = graphNodes;
const pairKey = (from, to) => from * agents.length + to;
const edgeOf = new Map(
  run.sources.map((source, edge) => [pairKey(source, run.targets[edge]), edge]),
);
const inputsOf = grouped(run.targets.length, (edge) => run.targets[edge]);

/** Agents by depth: the sensors first, and the world with its critic last. */
const layers = [...grouped(agents.length, (node) => run.depths[node] ?? Infinity)]
  .sort(([a], [b]) => a - b)
  .map(([depth, nodes]) => {
    const names = { sensor: "sensors", hidden: `depth ${depth}`, output: "output", world: "world" };
    return { nodes, name: names[run.roles[nodes[0]]] };
  });

/** The numbers below `count`, by key. */
function grouped(count, keyOf) {
  const groups = new Map();
  for (let i = 0; i < count; i++) {
    const key = keyOf(i);
    if (groups.has(key)) groups.get(key).push(i);
    else groups.set(key, [i]);
  }
  return groups;
}

/** How many places from 0 pass `isBefore`, which holds for the first ones only. */
function bisect(count, isBefore) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A high value that is typical of `values`, unmoved by a few outliers. */
function typical(values, share) {
  const stride = Math.ceil(values.length / 2000);
  const sample = values.filter((value, i) => i % stride === 0 && value).map(Math.abs);
  return sample.sort((a, b) => a - b)[Math.floor(sample.length * share)] || 1;
}

/** Rewards and weights differ greatly in size from depth to depth, so each is drawn on its own scale. */
function scalesByDepth(items, nodeOf, valueOf, share) {
  const byDepth = grouped(items.length, (i) => run.depths[nodeOf(items[i])]);
  const scales = new Map(
    [...byDepth].map(([depth, places]) => [
      depth,
      typical(
        places.map((i) => valueOf(items[i])),
        share,
      ),
    ]),
  );
  return agents.map((node) => scales.get(run.depths[node]));
}

async function unpack({ type, gzip }) {
  const text = atob(gzip);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const Typed = { u1: Uint8Array, "<i4": Int32Array, "<f4": Float32Array, "<f8": Float64Array }[
    type
  ];
  return new Typed(await new Response(stream).arrayBuffer());
}

async function unpackAll(columns) {
  const unpacking = Object.entries(columns).map(async ([name, data]) => [name, await unpack(data)]);
  return Object.fromEntries(await Promise.all(unpacking));
}

/** Messages and firings in order of time, as one array for each of their fields. */
class Scene {
  static async open(stored) {
    return new Scene(
      stored,
      ...(await Promise.all([stored.rows, stored.snapshots].map(unpackAll))),
    );
  }

  constructor(stored, rows, snapshots) {
    Object.assign(this, stored, rows, { snapshots, count: rows.kind.length });
    const { kind, sender, receiver, tick, due, value } = rows;
    const byKind = grouped(this.count, (row) => kind[row]);
    this.ofKind = (wanted) => byKind.get(wanted) ?? [];
    this.messages = this.count - this.ofKind(FIRING).length;

    const byReceiver = grouped(this.count, (row) => receiver[row]);
    this.sentTo = (node) => byReceiver.get(node) ?? [];
    this.firings = agents.map(() => []);
    for (const row of this.ofKind(FIRING)) this.firings[sender[row]].push(row);

    const latencies = tick.map((sent, row) => Math.max(due[row] - sent, 0));
    this.latency = typical(latencies, 0.5);
    this.longestLatency = Math.max(largest(latencies), this.latency);
    this.rewardScales = scalesByDepth(
      this.ofKind(REWARD),
      (row) => receiver[row],
      (row) => value[row],
      0.8,
    );
    const [weights, norms] = ["weights", "norms"].map((name) =>
      this.read(name, this.snapshotTicks.length - 1),
    );
    this.weighs = agents.map(
      (node) => run.neurons[node] || inputsOf.get(node)?.some((edge) => weights[edge]),
    );
    this.weightScales = scalesByDepth(
      range(weights.length),
      (edge) => run.targets[edge],
      (edge) => weights[edge],
      0.97,
    );
    this.normScales = scalesByDepth(
      range(norms.length),
      (node) => node,
      (node) => norms[node],
      0.999,
    );
  }

  /** A lost message is shown for half of a usual journey. */
  endOf(row) {
    return this.fate[row] === LOST ? this.tick[row] + this.latency / 2 : this.due[row];
  }

  /** The rows that are under way at some time from `from` to `to`. */
  during(from, to) {
    const rows = [];
    let row = bisect(this.count, (i) => this.tick[i] < from - this.longestLatency);
    for (; row < this.count && this.tick[row] <= to; row++)
      if (this.endOf(row) >= from) rows.push(row);
    return rows;
  }

  /** How boldly to draw a message, from 0 to 1. */
  strength(row) {
    const size = Math.abs(this.value[row]);
    if (this.kind[row] === REWARD)
      return 0.3 + 0.7 * Math.min(Math.sqrt(size / this.rewardScales[this.receiver[row]]), 1);
    return this.kind[row] === LETTER ? 0.7 : Math.min(Math.sqrt(size), 1);
  }

  lastFiring(node, time) {
    const rows = this.firings[node];
    return rows[bisect(rows.length, (i) => this.tick[rows[i]] <= time) - 1];
  }

  snapshotAt(time) {
    return Math.max(bisect(this.snapshotTicks.length, (i) => this.snapshotTicks[i] <= time) - 1, 0);
  }

  /** "weights" or "traces" by edge, or "norms" by node. */
  read(name, snapshot) {
    const size = name === "norms" ? graphNodes : run.sources.length;
    const values = this.snapshots[name].subarray(snapshot * size, (snapshot + 1) * size);
    return values.length ? values : new Float32Array(size);
  }

  /** The arrays that an agent other than a neuron has learned, as [name, values]. */
  stateOf(node, snapshot) {
    let end = snapshot * sum(this.stateLayout.map(({ size }) => size));
    const arrays = this.stateLayout.map((array) => [
      array,
      this.snapshots.states.subarray(end, (end += array.size)),
    ]);
    return arrays
      .filter(([array]) => array.node === node)
      .map(([{ name }, values]) => [name, [...values]]);
  }

  /** What `node` has been paid by `time`, by payer. A letter counts as its first number. */
  earnings(node, time) {
    const totals = new Map();
    for (const row of this.sentTo(node)) {
      if (!this.payment[row] || this.fate[row] !== DELIVERED || this.due[row] > time) continue;
      totals.set(this.sender[row], (totals.get(this.sender[row]) ?? 0) + this.value[row]);
    }
    return totals;
  }

  describe(row) {
    const value = this.kind[row] === REWARD ? signed(this.value[row]) : rounded(this.value[row]);
    return this.kind[row] === RESET ? "reset" : `${KINDS[this.kind[row]]} ${value}`;
  }

  route(row) {
    return `${run.names[this.sender[row]]} → ${run.names[this.receiver[row]]}`;
  }
}
