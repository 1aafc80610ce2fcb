// One window of the run: its messages and firings in order of time, with an array for each field.

import { conditionAt } from "./interventions.js";
import { bisect, grouped, indexed, largest, range, thinned, typical } from "./numbers.js";
import {
  agents,
  FIRING,
  keepsAll,
  LETTER,
  REWARD,
  run,
  shortName,
  SPIKE,
  targets,
  unpackAll,
  world,
} from "./run.js";
import { Snapshots } from "./snapshots.js";
import { rounded, signed, whole } from "./words.js";

const [DELIVERED, LOST, EXPIRED, DROPPED] = [0, 1, 2, 4];

/** What can go wrong with a message. */
export const TROUBLES = ["lost", "dropped", "expired", "wrongly credited"];

/** Each letter has the name that its sender gives to letters of its length. */
export const LETTER_NAMES = [...new Set([...run.letters.map(({ name }) => name), "letter"])];
const lettersBySender = grouped(run.letters, ({ sender }) => sender);

/** Rewards and weights differ greatly in size from depth to depth, so each has its own scale. */
function scalesByDepth(items, nodeOf, valueOf, share) {
  const byDepth = grouped(thinned(items, 50000), (item) => run.depths[nodeOf(item)]);
  const scales = new Map(
    [...byDepth].map(([depth, alike]) => [depth, typical(alike.map(valueOf), share)]),
  );
  return agents.map((node) => scales.get(run.depths[node]) ?? 1);
}

export class Scene {
  static async open({ rows, snapshots, ...about }) {
    return new Scene(about, await unpackAll(rows), await Snapshots.open(snapshots));
  }

  constructor(about, rows, snapshots) {
    Object.assign(this, about, rows, { snapshots, count: rows.kind.length });
    const { sender, receiver, value, delay } = rows;
    this.ofKind = indexed(rows.kind, FIRING + 1);
    this.sentBy = indexed(sender, agents.length);
    this.sentTo = indexed(receiver, agents.length);
    this.firings = grouped(this.ofKind(FIRING), (row) => sender[row]);

    this.firstValue = new Map();
    let place = 0;
    for (const row of this.ofKind(LETTER)) {
      this.firstValue.set(row, place);
      place += this.width[row];
    }

    this.latency = typical(delay, 0.5);
    this.longestLatency = Math.max(largest(delay), this.latency);
    const last = snapshots.at(this.end);
    const [weights, norms] = ["weights", "norms"].map((name) => snapshots.read(name, last));
    const [rewards, edges, nodes] = [this.ofKind(REWARD), range(weights.length), range(world)];
    this.rewardScales = scalesByDepth(
      rewards,
      (i) => receiver[i],
      (i) => value[i],
      0.8,
    );
    this.weightScales = scalesByDepth(
      edges,
      (i) => targets[i],
      (i) => weights[i],
      0.97,
    );
    this.normScales = scalesByDepth(
      nodes,
      (i) => i,
      (i) => norms[i],
      0.999,
    );
  }

  /** Whether it never arrives. */
  isLost(row) {
    return this.fate[row] === LOST || this.fate[row] === DROPPED;
  }

  /** One of `TROUBLES`, or undefined. */
  troubleOf(row) {
    if (this.isLost(row)) return this.fate[row] === LOST ? "lost" : "dropped";
    if (this.fate[row] === EXPIRED) return "expired";
    return this.misplaced[row] ? "wrongly credited" : undefined;
  }

  /** When a message arrives. A lost one is shown for half of a usual journey. */
  endOf(row) {
    return this.tick[row] + (this.isLost(row) ? this.latency / 2 : this.delay[row]);
  }

  /** The first row that is not before `time`. */
  rowAt(time) {
    return bisect(this.count, (row) => this.tick[row] < time);
  }

  /** The rows that are under way at some time from `from` to `to`. */
  during(from, to) {
    const rows = [];
    for (let row = this.rowAt(from - this.longestLatency); this.tick[row] <= to; row++)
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

  /** The row of the firing whose output stands at `time`, if this window tells. */
  lastFiring(node, time) {
    const rows = (keepsAll(node, FIRING) && this.firings.get(node)) || [];
    const row = rows[bisect(rows.length, (i) => this.tick[rows[i]] <= time) - 1];
    const wipedAt = conditionAt(time).nodes.get(node)?.tick ?? -Infinity;
    return this.tick[row] >= wipedAt ? row : undefined;
  }

  /** Sums of the rewards among `rows` that arrive by `time` and are credited, by `keyOf` a row. */
  totals(rows, keyOf, time = Infinity) {
    const totals = new Map();
    for (const row of rows) {
      if (this.kind[row] !== REWARD || this.fate[row] !== DELIVERED || this.endOf(row) > time)
        continue;
      totals.set(keyOf(row), (totals.get(keyOf(row)) ?? 0) + this.value[row]);
    }
    return totals;
  }

  namedLetter(row) {
    const kinds = lettersBySender.get(this.sender[row]);
    return kinds?.find(({ fields }) => fields.length === this.width[row]);
  }

  /** "spike", "reward", "reset" or one of `LETTER_NAMES`. */
  nameOf(row) {
    if (this.kind[row] === LETTER) return this.namedLetter(row)?.name ?? "letter";
    return ["spike", "reward", "reset"][this.kind[row]];
  }

  /** A letter's values, as `[name, value]`. Version 1 of the trace has only the first. */
  fieldsOf(row) {
    const first = this.firstValue.get(row);
    const values = this.letterValues.length
      ? [...this.letterValues.subarray(first, first + this.width[row])]
      : [this.value[row]].slice(0, this.width[row]);
    const names = this.namedLetter(row)?.fields;
    return values.map((value, i) => [names?.[i] ?? `value ${i}`, value]);
  }

  /** Such as "reward +0.2" or "offer 31". */
  describe(row) {
    const detail = {
      [SPIKE]: () => rounded(this.value[row]),
      [REWARD]: () => signed(this.value[row]),
      [LETTER]: () => whole(this.number[row]),
    }[this.kind[row]];
    return detail ? `${this.nameOf(row)} ${detail()}` : this.nameOf(row);
  }

  route(row, most = Infinity) {
    return `${shortName(this.sender[row], most)} → ${shortName(this.receiver[row], most)}`;
  }
}
