// Curves over the whole run, with the recorded windows shaded.

const MOST_CURVES = 300;
const lastStep = Math.max(run.curves.normSteps.at(-1) ?? 0, run.scenes.at(-1).end / run.step_ticks);

class Curves extends Panel {
  /** Each of `series` is `{ values, style, agent }`, with a value for each of `steps`. */
  constructor(id, steps, series, whenEmpty) {
    super(id);
    Object.assign(this, { steps, series, whenEmpty });
    const values = series.flatMap((each) => each.values);
    const [low, high] = [Math.min, Math.max].map((extreme) =>
      values.reduce((a, b) => extreme(a, b), values[0]),
    );
    const margin = (high - low) * 0.08 || 1;
    [this.low, this.high] = [low - margin, high + margin];
  }

  layOut() {
    [this.left, this.right, this.top, this.bottom] = [44, this.width - 18, 7, this.height - 22];
  }

  x(step) {
    return this.left + (step / lastStep) * (this.right - this.left);
  }

  y(value) {
    return this.bottom - ((value - this.low) / (this.high - this.low)) * (this.bottom - this.top);
  }

  dependsOn({ agent }) {
    return [agent];
  }

  drawBackdrop(pen, { agent }) {
    if (!this.series.length)
      return label(pen, this.whenEmpty, this.width / 2, this.height / 2 - 8, "center");
    const short = new Intl.NumberFormat("en-US", {
      notation: "compact",
      maximumSignificantDigits: 4,
    });
    for (const value of roundNumbers(this.low, this.high, 5)) {
      line(pen, colour.line, 1, 1, this.left, this.y(value), this.right, this.y(value));
      label(pen, short.format(value), this.left - 7, this.y(value), "right");
    }
    for (const step of roundNumbers(0, lastStep, 5, 1)) {
      label(pen, short.format(step), this.x(step), this.bottom + 11, "center");
    }
    for (const { start, end } of run.scenes) {
      const [from, to] = [start, end].map((tick) => this.x(tick / run.step_ticks));
      fill(pen, colour.ink, 0.1, () =>
        pen.rect(from - 1, this.top, to - from + 2, this.bottom - this.top),
      );
    }
    const picked = this.series.find((each) => each.agent === agent && agent !== undefined);
    const alpha = clamp(3.5 / Math.sqrt(this.series.length), 0.25, 1) * (picked ? 0.4 : 1);
    const trace =
      ({ values }) =>
      () =>
        values.forEach((value, i) => pen.lineTo(this.x(this.steps[i]), this.y(value)));
    pen.lineJoin = "round";
    for (const each of this.series)
      stroke(pen, each.style, alpha, this.series.length > 1 ? 1 : 1.8, trace(each));
    if (picked) stroke(pen, colour.ink, 1, 2, trace(picked));
  }

  drawFrame(pen, { time }) {
    const x = this.x(time / run.step_ticks);
    if (this.series.length) line(pen, colour.ink, 0.7, 1, x, this.top, x, this.bottom);
  }

  pick(state, x, y) {
    const point = nearest(range(this.steps.length), (i) => Math.abs(this.x(this.steps[i]) - x), 12);
    const agent = nearest(
      this.series,
      ({ values }) => Math.abs(this.y(values[point]) - y),
      6,
    )?.agent;
    return agent === undefined ? undefined : { agent };
  }
}

function returnCurve() {
  const { returnSteps, returns } = run.curves;
  const series = returns.length > 1 ? [{ values: returns, style: colour.gain }] : [];
  return new Curves("returns", returnSteps, series, "too few episodes have ended");
}

async function normCurves() {
  const [steps, norms] = [run.curves.normSteps, await unpack(run.curves.norms)];
  const styles = [colour.positive, colour.letter, colour.negative, colour.gain];
  const hidden = agents.filter((node) => run.roles[node] === "hidden");
  const series = hidden
    .filter((_, i) => i % Math.ceil(hidden.length / MOST_CURVES) === 0)
    .map((agent) => ({
      agent,
      values: steps.map((_, i) => norms[i * graphNodes + agent]),
      style: styles[(run.depths[agent] - 1) % styles.length],
    }));
  return new Curves(
    "norms",
    steps,
    series.filter(({ values }) => largest(values)),
    "no hidden agent has outgoing weights",
  );
}
