// The two panels with agents down the side and time across: the sequence chart and the raster.

import { colour, fill, fitted, font, label, line, Panel, tag } from "./canvas.js";
import { byId } from "./elements.js";
import { isShown } from "./filters.js";
import { conditionAt, interventions } from "./interventions.js";
import { circle, drawTrouble, INTERVENTION_DASHES, lookOf, TROUBLE_DASHES } from "./marks.js";
import { clamp, largest, nearest, roundNumbers, sum, thinned } from "./numbers.js";
import { FIRING, keepsAll, LETTER, realTime, RESET, run, usualNameLength, world } from "./run.js";
import { whole } from "./words.js";

const MOST_LINES = 5000;
const MOST_TROUBLE_MARKS = 150;

/** Shows `span` ticks starting at `from`, and turns the page when the playhead leaves them. */
class Strip extends Panel {
  hint = byId(`${this.canvas.id}-hint`);

  layOut({ arrangement }) {
    const groups = arrangement.groups.filter((group) => this.shows(group));
    this.left = clamp(14 + 6 * usualNameLength, 66, Math.max(this.width / 5, 66));
    [this.right, this.top, this.bottom] = [this.width - 14, 4, this.height - 22];
    const shares = groups.map(({ nodes }, i) => 0.9 + nodes.length ** (i ? 0.6 : 0.5));
    const unit = (this.bottom - this.top) / sum(shares);
    [this.ys, this.pitches, this.bands] = [[], [], []];
    let top = this.top;
    groups.forEach(({ nodes, name }, group) => {
      const height = shares[group] * unit;
      const pitch = height / (nodes.length + (nodes[0] === world ? 0 : 0.6));
      nodes.forEach((node, i) => {
        this.ys[node] = top + height / 2 + (i - (nodes.length - 1) / 2) * pitch;
        this.pitches[node] = pitch;
      });
      this.bands.push({ top, height, pitch, nodes, name });
      top += height;
    });
  }

  shows() {
    return true;
  }

  x(time) {
    return this.left + ((time - this.from) / this.span) * (this.right - this.left);
  }

  timeAt(x) {
    return this.from + ((x - this.left) / (this.right - this.left)) * this.span;
  }

  show(scene, from, span) {
    this.span = clamp(span, Math.min(4, scene.end - scene.start), scene.end - scene.start);
    this.from = clamp(from, scene.start, scene.end - this.span);
  }

  zoom({ scene, time }, factor) {
    const span = clamp(this.span / factor, 4, scene.end - scene.start);
    this.show(scene, time - ((time - this.from) * span) / this.span, span);
  }

  /** Returns the moment to move to. */
  drag(_, { offsetX }) {
    return clamp(this.timeAt(offsetX), this.from, this.from + this.span);
  }

  dependsOn({ scene, time, selected, filter }) {
    if (time < this.from || time > this.from + this.span) {
      const lead = this.span > 1.1 * run.step_ticks ? time % run.step_ticks : 0;
      this.show(scene, time - lead - this.span * 0.02, this.span);
    }
    return [this.from, this.span, selected, filter];
  }

  drawBackdrop(pen, state) {
    const { left, right } = this;
    pen.save();
    pen.beginPath();
    pen.rect(left, 0, right - left, this.bottom);
    pen.clip();
    this.drawRows(pen, state, state.scene.during(this.from, this.from + this.span));
    this.drawInterventions(pen);
    pen.restore();
    const { agent } = state.selected;
    if (agent in this.ys) {
      const y = this.ys[agent];
      line(pen, colour.ink, 0.35, 1, [left, y, right, y]);
      tag(
        pen,
        fitted(pen, run.names[agent], left - 12, run.names),
        left - 8,
        y,
        "right",
        colour.ink,
      );
    }
    pen.globalCompositeOperation = "destination-over";
    this.drawBands(pen, agent);
    this.drawAxis(pen);
  }

  drawBands(pen, agent) {
    const { left, right } = this;
    const groupNames = this.bands.map(({ name }) => name);
    const write = (text, y, others) => {
      if (!(Math.abs(y - this.ys[agent]) < 9))
        label(pen, fitted(pen, text, left - 12, others), left - 8, y, "right");
    };
    this.bands.forEach(({ top, height, pitch, nodes, name }, place) => {
      if (place % 2 === 0)
        fill(pen, colour.ink, 0.03, () => pen.rect(left, top, right - left, height));
      pen.font = font(pitch >= 8.5 ? Math.min(pitch, 11) : Math.min(height, 11));
      if (pitch >= 8.5) for (const node of nodes) write(run.names[node], this.ys[node], run.names);
      else if (height >= 8) write(name, top + height / 2, groupNames);
    });
    pen.font = font(11);
  }

  /** A line at each, and a stripe along a neuron's lane while it is silent. */
  drawInterventions(pen) {
    const happened = interventions.filter(({ tick }) => tick !== null);
    happened.forEach(({ tick, name }, i) => {
      const [x, until] = [this.x(tick), this.x(happened[i + 1]?.tick ?? Infinity)];
      const [from, to] = [x, until].map((each) => clamp(each, this.left, this.right));
      const condition = conditionAt(tick);
      for (const node of condition.nodes.keys()) {
        if (from === to || !condition.isSilent(node) || !(node in this.ys)) continue;
        const height = clamp(this.pitches[node] * 0.75, 0.8, 9);
        fill(pen, colour.intervention, 0.25, () =>
          pen.rect(from, this.ys[node] - height / 2, to - from, height),
        );
      }
      if (x !== from) return;
      line(pen, colour.intervention, 1, 1.2, [x, 0, x, this.bottom], INTERVENTION_DASHES);
      tag(pen, name, x + 5, 10 + 13 * (i % 3), "left", colour.intervention);
    });
  }

  drawAxis(pen) {
    let [unit, name] = this.span >= 1.5 * run.step_ticks ? [run.step_ticks, "step"] : [1, "tick"];
    if (realTime) [unit, name] = [realTime.ticks, realTime.unit];
    const [from, to] = [this.from / unit, (this.from + this.span) / unit];
    const count = Math.max((this.right - this.left) / 75, 2.6); // so one round number is in view
    for (const number of roundNumbers(from, to, count, realTime ? 1 / unit : 1)) {
      const x = this.x(number * unit);
      line(pen, colour.line, 1, 1, [x, this.top, x, this.bottom + 3]);
      const half = pen.measureText(whole(number)).width / 2;
      const middle = clamp(x, this.left + half - 3, this.width - half - 3);
      label(pen, whole(number), middle, this.bottom + 12, "center");
    }
    label(pen, name, this.left - 8, this.bottom + 12, "right");
  }

  drawFrame(pen, { time }) {
    line(pen, colour.ink, 0.9, 1.2, [this.x(time), 0, this.x(time), this.bottom]);
  }

  pick(_, x, y) {
    const lanes = this.bands.flatMap(({ nodes }) => nodes);
    const agent = nearest(lanes, (node) => Math.abs(this.ys[node] - y), 8);
    return x < this.left ? { agent } : { time: this.timeAt(x), text: run.names[agent] };
  }
}

export class Sequence extends Strip {
  open(scene, time) {
    const span = Math.max(2.1 * run.step_ticks, 6 * scene.latency);
    this.show(scene, time - (time % run.step_ticks) - span * 0.03, span);
  }

  fit(scene, { from, to }) {
    this.show(scene, from - (to - from) * 0.08, (to - from) * 1.16);
  }

  ends(scene, row) {
    const [y0, y1] = [this.ys[scene.sender[row]], this.ys[scene.receiver[row]]];
    return [
      this.x(scene.tick[row]),
      y0,
      this.x(scene.endOf(row)),
      scene.isLost(row) ? (y0 + y1) / 2 : y1,
    ];
  }

  drawRows(pen, state, rows) {
    const { scene, selected, arrangement } = state;
    const { agent, chain } = selected;
    const messages = rows.filter((row) => isShown(state, row));
    const own = messages.filter(
      (row) => scene.sender[row] === agent || scene.receiver[row] === agent,
    );
    const some = thinned(messages, MOST_LINES);
    this.troubled = thinned(
      (agent === undefined ? messages : own).filter((row) => scene.troubleOf(row)),
      MOST_TROUBLE_MARKS,
    );
    this.hint.textContent =
      some.length < messages.length
        ? `${whole(some.length)} of ${whole(messages.length)} messages; scroll to zoom in`
        : "click a message; scroll to zoom";

    const density = (count) => clamp((110 / count) ** 0.7, 0.06, 0.8);
    const draw = (row, alpha) => {
      const boldness = (0.12 + 0.88 * scene.strength(row)) * (scene.payment[row] ? 1.7 : 1);
      const rare =
        scene.kind[row] === LETTER || Math.max(scene.sender[row], scene.receiver[row]) >= world;
      const shown = rare && scene.kind[row] !== RESET ? 0.9 : Math.min(alpha * boldness, 1);
      this.drawLine(pen, scene, row, lookOf(scene, row).style, shown, 1);
    };
    for (const row of some) draw(row, density(some.length));
    if (agent !== undefined) this.fade(pen, 0.8);
    for (const row of thinned(own, MOST_LINES)) draw(row, density(own.length));
    for (const row of this.troubled)
      this.drawTroubled(pen, scene, row, density(4 * this.troubled.length));
    this.drawFirings(pen, scene, rows);
    this.links =
      chain?.rows.filter((row) => arrangement.links(scene.sender[row], scene.receiver[row])) ?? [];
    this.lines = [...some, ...own];
    if (chain) this.drawChain(pen, scene, chain);
  }

  drawFirings(pen, scene, rows) {
    const firings = rows.filter(
      (row) => scene.kind[row] === FIRING && scene.sender[row] in this.ys,
    );
    for (const row of firings.length > MOST_LINES / 2 ? [] : firings) {
      const [node, active] = [scene.sender[row], scene.value[row] > 0];
      const radius = clamp(this.pitches[node] * 0.3, 0.8, 2.4);
      const dot = () => circle(pen, this.x(scene.tick[row]), this.ys[node], radius);
      fill(pen, active ? colour.ink : colour.faint, active ? 0.95 : 0.5, dot);
    }
  }

  drawLine(pen, scene, row, style, alpha, width) {
    line(pen, style, alpha, width, this.ends(scene, row), scene.troubleOf(row) && TROUBLE_DASHES);
  }

  drawTroubled(pen, scene, row, alpha) {
    this.drawLine(pen, scene, row, lookOf(scene, row).style, alpha, 1);
    drawTrouble(pen, scene.troubleOf(row), ...this.ends(scene, row).slice(2), 2.5);
  }

  drawChain(pen, scene, chain) {
    this.fade(pen, 0.88);
    for (const row of this.links) {
      const bold = chain.emphasis.get(row) ** 2;
      this.drawLine(pen, scene, row, lookOf(scene, row).style, 0.08 + 0.8 * bold, 0.8 + bold);
    }
    this.drawLine(pen, scene, chain.row, colour.ink, 1, 3);
    const [x0, , x1, y1] = this.ends(scene, chain.row);
    if (scene.troubleOf(chain.row)) drawTrouble(pen, scene.troubleOf(chain.row), x1, y1, 5);
    const middle = clamp((x0 + x1) / 2, this.left + 62, this.right - 100);
    if (chain.causes.size) tag(pen, "← causes", middle - 8, 12, "right", colour.ink);
    if (chain.consequences.size) tag(pen, "consequences →", middle + 8, 12, "left", colour.ink);
  }

  pick(state, x, y) {
    const toEnd = (row) => {
      const [, , endX, endY] = this.ends(state.scene, row);
      return Math.hypot(endX - x, endY - y);
    };
    const toLine = (row) => {
      const [x0, y0, x1, y1] = this.ends(state.scene, row);
      const [dx, dy] = [x1 - x0, y1 - y0];
      const part = clamp(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy), 0, 1);
      return Math.hypot(x0 + part * dx - x, y0 + part * dy - y);
    };
    const row =
      nearest(this.links, toLine, 3) ??
      nearest(this.troubled, toEnd, 6) ??
      nearest(this.lines, toLine, 5);
    return row === undefined || x < this.left ? super.pick(state, x, y) : { row };
  }
}

export class Raster extends Strip {
  shows({ nodes }) {
    return nodes.some((node) => node < world);
  }

  open(scene, time) {
    const busiest = largest([...scene.firings.values()].map((rows) => rows.length));
    const span = ((scene.end - scene.start) * 50) / Math.max(busiest, 1);
    this.show(scene, time - span / 2, span);
  }

  drawRows(pen, { scene }, rows) {
    const sends = (row) => scene.kind[row] === FIRING || scene.kind[row] === LETTER;
    const marks = rows.filter((row) => sends(row) && scene.sender[row] in this.ys);
    const lanes = sum(this.bands.map(({ nodes }) => nodes.length));
    const width = clamp(((this.right - this.left) * lanes * 0.62) / marks.length, 1, 4);
    const complete = this.bands.every(({ nodes }) => nodes.every((node) => keepsAll(node, FIRING)));
    this.hint.textContent = complete
      ? "lit where the output is above 0"
      : `${run.kept.kinds[FIRING] ? "not all" : "no"} firings were recorded`;
    // Firings come last, so that an agent's letters do not hide them.
    for (const row of marks.sort((a, b) => scene.kind[a] - scene.kind[b])) {
      const [node, output] = [scene.sender[row], clamp(scene.value[row], 0, 1)];
      const height = clamp(this.pitches[node] * 0.75, 0.5, 9);
      if (scene.kind[row] === LETTER)
        [pen.fillStyle, pen.globalAlpha] = [lookOf(scene, row).style, 0.7];
      else if (output) [pen.fillStyle, pen.globalAlpha] = [colour.spike, 0.3 + 0.65 * output];
      else [pen.fillStyle, pen.globalAlpha] = [colour.faint, 0.14];
      pen.fillRect(this.x(scene.tick[row]), this.ys[node] - height / 2, width, height);
    }
  }
}
