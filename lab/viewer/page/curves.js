// Curves over the whole run, with the page's windows shaded and the interventions marked.

import { colour, fill, label, line, Panel, stroke, tag } from "./canvas.js";
import { conditionAt, interventions } from "./interventions.js";
import { circle, depthColour, edgeColour, INTERVENTION_DASHES } from "./marks.js";
import { clamp, largest, nearest, range, roundNumbers, thinned } from "./numbers.js";
import { agents, edgesInto, run, sources } from "./run.js";
import { training, weighs } from "./snapshots.js";
import { counted, rounded, whole } from "./words.js";

const MOST_CURVES = 200;
const { lastStep, score } = run.curves;
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 4 })
  .format;

/**
 * `plotOf` gives, for the selected agent, `{ steps, series, whenEmpty }`. Each of the series is
 * `{ name, values, style }`, with a value for each step and perhaps an `agent` to select.
 */
export class Curves extends Panel {
  constructor(canvas, plotOf) {
    super(canvas);
    this.plotOf = plotOf;
  }

  layOut() {
    [this.left, this.right, this.top, this.bottom] = [44, this.width - 18, 7, this.height - 18];
  }

  x(step) {
    return this.left + (step / lastStep) * (this.right - this.left);
  }

  y(value) {
    return this.bottom - ((value - this.low) / (this.high - this.low)) * (this.bottom - this.top);
  }

  dependsOn({ selected }) {
    return [selected.agent];
  }

  drawBackdrop(pen, { selected: { agent } }) {
    const { steps, series, whenEmpty } = (this.plot = this.plotOf(agent));
    if (!series.length) return label(pen, whenEmpty, this.width / 2, this.height / 2 - 8, "center");
    const values = series.flatMap((each) => each.values).filter(Number.isFinite);
    const [low, high] = [Math.min, Math.max].map((extreme) =>
      values.reduce((a, b) => extreme(a, b), values[0] ?? 0),
    );
    const margin = (high - low) * 0.08 || 1;
    [this.low, this.high] = [low - margin, high + margin];
    this.drawAxes(pen);

    const picked = series.find((each) => agent !== undefined && each.agent === agent);
    const alpha = clamp(3.5 / Math.sqrt(series.length), 0.25, 1) * (picked ? 0.4 : 1);
    const trace = (each) => () =>
      each.values.forEach((value, i) => {
        const point = [this.x(steps[i]), this.y(value)];
        if (Number.isFinite(each.values[i - 1])) pen.lineTo(...point);
        else pen.moveTo(...point);
      });
    for (const each of series)
      stroke(pen, each.style, alpha, series.length > 1 ? 1 : 1.8, trace(each));
    if (picked) stroke(pen, colour.ink, 1, 2, trace(picked));

    const { knownUntil = lastStep } = this.plot;
    const [from, middle] = [this.x(knownUntil), (this.top + this.bottom) / 2];
    if (this.right - from > 70)
      tag(pen, "not replayed", (from + this.right) / 2, middle, "center", colour.faint);
    this.drawInterventions(pen);
  }

  drawAxes(pen) {
    const { left, right, top, bottom } = this;
    const ticksWith = (count) => roundNumbers(this.low, this.high, count);
    const few = ticksWith(clamp((bottom - top) / 16, 3, 5));
    for (const value of few.length > 1 ? few : ticksWith(6)) {
      line(pen, colour.line, 1, 1, [left, this.y(value), right, this.y(value)]);
      label(
        pen,
        Math.abs(value) < 1 ? rounded(value) : compact(value),
        left - 7,
        this.y(value),
        "right",
      );
    }
    for (const step of roundNumbers(0, lastStep, 5, 1))
      label(pen, compact(step), this.x(step), bottom + 10, "center");
    for (const { start, end } of run.scenes) {
      const [from, to] = [start, end].map((tick) => this.x(tick / run.step_ticks));
      fill(pen, colour.ink, 0.12, () => pen.rect(from - 1, top, to - from + 2, bottom - top));
    }
  }

  drawInterventions(pen) {
    const taken = [-Infinity, -Infinity]; // how far each of two rows of names has been filled
    for (const { step, name } of interventions.filter(isOnCurves)) {
      const [x, half] = [this.x(step), pen.measureText(name).width / 2];
      line(pen, colour.intervention, 0.9, 1, [x, this.top, x, this.bottom], INTERVENTION_DASHES);
      const middle = clamp(x, this.left + half, this.width - half - 2);
      const row = taken.findIndex((filled) => filled < middle - half);
      if (row < 0 || !this.plot.namesInterventions) continue;
      tag(pen, name, middle, this.bottom - 7 - 12 * row, "center", colour.intervention);
      taken[row] = middle + half + 4;
    }
  }

  drawFrame(pen, { time }) {
    const x = this.x(time / run.step_ticks);
    if (this.plot.series.length) line(pen, colour.ink, 0.7, 1, [x, this.top, x, this.bottom]);
    if (this.hovered?.point) fill(pen, colour.ink, 1, () => circle(pen, ...this.hovered.point, 3));
  }

  pick(_, x, y) {
    const { steps, series, remarks } = this.plot;
    if (!series.length) return { stays: true };
    const gapTo = (step) => Math.abs(this.x(step) - x);
    const intervention = nearest(interventions.filter(isOnCurves), ({ step }) => gapTo(step), 3);
    if (intervention) return { intervention };
    const place = nearest(range(steps.length), (i) => gapTo(steps[i]), 40);
    const curve = nearest(series, ({ values }) => Math.abs(this.y(values[place]) - y), Infinity);
    if (!curve) return { stays: true };
    const value = curve.values[place];
    return {
      agent: curve.agent,
      stays: curve.agent === undefined,
      point: [this.x(steps[place]), this.y(value)],
      text: `${curve.name}: ${rounded(value)} at step ${whole(steps[place])}${remarks?.[place] ?? ""}`,
    };
  }
}

const isOnCurves = ({ step }) => step !== null && step <= lastStep;
const overTraining = {
  steps: training.steps.map((step) => Math.min(step, lastStep)),
  knownUntil: training.steps.at(-1),
};

export function scorePlot() {
  const { name, steps, values, episodes } = score;
  return {
    steps,
    series: values.length > 1 ? [{ name, values, style: colour.gain }] : [],
    remarks: episodes.map((count) => `, the mean of ${counted(count, "episode")}`),
    whenEmpty: "too few episodes have ended",
    namesInterventions: true,
  };
}

export function normPlot(selected) {
  const hidden = agents.filter((node) => run.roles[node] === "hidden");
  const drawn = new Set([
    ...thinned(hidden, MOST_CURVES),
    ...hidden.filter((node) => node === selected),
  ]);
  const series = [...drawn].map((agent) => ({
    agent,
    name: run.names[agent],
    values: training.series("norms", agent),
    style: depthColour(run.depths[agent]),
  }));
  return {
    ...overTraining,
    series: series.filter(({ values }) => largest(values)),
    whenEmpty: "no hidden agent has outgoing weights",
  };
}

const historyOf = (series) => ({ ...overTraining, series, whenEmpty: "nothing was recorded" });
export const weightPlot = (agent) => historyOf(weightSeries(agent));
export const statePlot = (agent) => historyOf(stateSeries(agent));

/** A snapshot gives 0 for an edge that is cut or not added yet, but its line has a gap there. */
function weightSeries(agent) {
  const conditions = training.ticks.map(conditionAt);
  const isAbsent = (edge, i) => ["cut", "not added yet"].includes(conditions[i].faultOf(edge));
  const last = training.read("weights", training.ticks.length - 1);
  const edges = [...edgesInto(agent)].sort((a, b) => Math.abs(last[b]) - Math.abs(last[a]));
  return edges.slice(0, MOST_CURVES).map((edge) => ({
    agent: sources[edge],
    name: `from ${run.names[sources[edge]]}`,
    values: training.series("weights", edge).map((weight, i) => (isAbsent(edge, i) ? NaN : weight)),
    style: edgeColour(agent, last[edge]),
  }));
}

function stateSeries(agent) {
  const states = training.ticks.map((_, place) => training.stateOf(agent, place));
  const series = (states[0] ?? []).flatMap(({ name, values }, array) =>
    values.map((_, i) => ({
      name: values.length > 1 ? `${name}[${i}]` : name,
      values: states.map((state) => state[array].values[i]),
      style: depthColour(array + 1),
    })),
  );
  return series.slice(0, MOST_CURVES);
}
