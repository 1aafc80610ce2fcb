// The two panels with agents down the side and time across: the sequence chart and the raster.

const MOST_LINES = 15000;

/** Shows `span` ticks starting at `from`, and turns the page when the playhead leaves them. */
class Strip extends Panel {
  constructor(id, shownLayers) {
    super(id);
    this.layers = shownLayers;
    this.hint = document.getElementById(`${id}-hint`);
  }

  layOut() {
    [this.left, this.right, this.top, this.bottom] = [66, this.width - 14, 4, this.height - 24];
    const shares = this.layers.map(
      ({ nodes }, layer) => 0.9 + Math.min(nodes.length, 64) ** (layer ? 0.72 : 0.55),
    );
    const unit = (this.bottom - this.top) / shares.reduce((a, b) => a + b);
    [this.ys, this.pitches, this.bands] = [[], [], []];
    let top = this.top;
    this.layers.forEach(({ nodes, name }, layer) => {
      const height = shares[layer] * unit;
      const pitch = height / (nodes.length + (nodes[0] === world ? 0 : 0.6));
      nodes.forEach((node, i) => {
        this.ys[node] = top + height / 2 + (i - (nodes.length - 1) / 2) * pitch;
        this.pitches[node] = pitch;
      });
      this.bands.push({ top, height, pitch, nodes, name });
      top += height;
    });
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
    const span = clamp(this.span * factor, 4, scene.end - scene.start);
    this.show(scene, time - ((time - this.from) * span) / this.span, span);
  }

  dependsOn({ scene, time, agent, chain }) {
    if (time < this.from || time > this.from + this.span) {
      const lead = this.span > 1.1 * run.step_ticks ? time % run.step_ticks : 0;
      this.show(scene, time - lead - this.span * 0.02, this.span);
    }
    return [this.from, this.span, agent, chain];
  }

  drawBackdrop(pen, state) {
    pen.save();
    pen.beginPath();
    pen.rect(this.left, 0, this.right - this.left, this.bottom);
    pen.clip();
    this.rows = state.scene.during(this.from, this.from + this.span);
    this.drawRows(pen, state);
    pen.restore();
    pen.globalCompositeOperation = "destination-over";
    this.bands.forEach(({ top, height, pitch, nodes, name }, layer) => {
      if (layer % 2 === 0)
        fill(pen, colour.ink, 0.03, () => pen.rect(this.left, top, this.right - this.left, height));
      if (pitch >= 8.5) {
        const [usual, x] = [pen.font, this.left - 8];
        pen.font = `${Math.min(pitch, 11)}px ${pageStyle.fontFamily}`;
        for (const node of nodes)
          label(pen, run.names[node], x, this.ys[node], "right", colour.faint, 54);
        pen.font = usual;
      } else if (height >= 10) label(pen, name, this.left - 8, top + height / 2, "right");
    });
    if (state.agent in this.ys) {
      line(
        pen,
        colour.ink,
        0.35,
        1,
        this.left,
        this.ys[state.agent],
        this.right,
        this.ys[state.agent],
      );
    }
    this.drawAxis(pen);
  }

  drawAxis(pen) {
    const [unit, name] = this.span >= 1.5 * run.step_ticks ? [run.step_ticks, "step"] : [1, "tick"];
    const count = (this.right - this.left) / 75;
    for (const number of roundNumbers(this.from / unit, (this.from + this.span) / unit, count, 1)) {
      const x = this.x(number * unit);
      line(pen, colour.line, 1, 1, x, this.top, x, this.bottom + 3);
      if (x > this.left + 16 && x < this.width - 24)
        label(pen, whole(number), x, this.bottom + 12, "center");
    }
    label(pen, name, this.left - 8, this.bottom + 12, "right");
  }

  drawFrame(pen, { time }) {
    line(pen, colour.ink, 0.9, 1.2, this.x(time), 0, this.x(time), this.bottom);
  }

  pick(state, x, y) {
    if (x >= this.left) return { time: this.timeAt(x) };
    const agent = nearest(
      this.layers.flatMap(({ nodes }) => nodes),
      (node) => Math.abs(this.ys[node] - y),
      8,
    );
    return agent === undefined ? undefined : { agent };
  }
}

class Sequence extends Strip {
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
      scene.fate[row] === LOST ? (y0 + y1) / 2 : y1,
    ];
  }

  drawRows(pen, { scene, agent, chain }) {
    const messages = this.rows.filter((row) => scene.kind[row] !== FIRING);
    const own = (row) => scene.sender[row] === agent || scene.receiver[row] === agent;
    const stride = Math.ceil(messages.length / MOST_LINES);
    this.lines = messages.filter((row, i) => i % stride === 0 || own(row));
    this.hint.textContent =
      stride > 1
        ? `one message in ${stride}; scroll to zoom in`
        : "click a message; scroll to zoom";

    const density = clamp((110 / this.lines.length) ** 0.65, 0.06, 0.8);
    const draw = (row, alpha) => {
      const boldness = (0.12 + 0.88 * scene.strength(row)) * (scene.payment[row] ? 1.7 : 1);
      const alone =
        scene.kind[row] === LETTER || Math.max(scene.sender[row], scene.receiver[row]) >= world;
      const shown = alone && scene.kind[row] !== RESET ? 0.9 : Math.min(alpha * boldness, 1);
      this.drawLine(pen, scene, row, colourOf(scene, row), shown, 1);
    };
    for (const row of this.lines) draw(row, density);
    if (chain || agent !== undefined) this.fade(pen, 0.78);
    for (const row of this.lines.filter(own)) draw(row, 0.8);
    if (chain) this.drawChain(pen, scene, chain);
    const firings = this.rows.filter((row) => scene.kind[row] === FIRING);
    for (const row of firings.length > MOST_LINES / 4 ? [] : firings) {
      const node = scene.sender[row];
      const dot = () =>
        pen.arc(
          this.x(scene.tick[row]),
          this.ys[node],
          clamp(this.pitches[node] * 0.3, 0.8, 2.4),
          0,
          2 * Math.PI,
        );
      fill(
        pen,
        scene.value[row] > 0 ? colour.ink : colour.faint,
        scene.value[row] > 0 ? 0.95 : 0.5,
        dot,
      );
    }
  }

  drawLine(pen, scene, row, style, alpha, width) {
    const [x0, y0, x1, y1] = this.ends(scene, row);
    line(pen, style, alpha, width, x0, y0, x1, y1);
    if (scene.fate[row] === LOST && alpha > 0.2) cross(pen, style, x1, y1, 2);
  }

  drawChain(pen, scene, chain) {
    const density = clamp(Math.sqrt(300 / chain.rows.length), 0.3, 1);
    for (const row of chain.rows) {
      const bold = chain.emphasis.get(row) ** 2;
      this.drawLine(
        pen,
        scene,
        row,
        colourOf(scene, row),
        density * 0.08 + 0.85 * bold ** (1 / density),
        0.8 + bold,
      );
    }
    this.drawLine(pen, scene, chain.row, colour.ink, 1, 3);
    const [x0, , x1] = this.ends(scene, chain.row);
    if (chain.causes.size) tag(pen, "← causes", (x0 + x1) / 2 - 8, 12, "right", colour.ink);
    if (chain.consequences.size)
      tag(pen, "consequences →", (x0 + x1) / 2 + 8, 12, "left", colour.ink);
  }

  pick(state, x, y) {
    const distance = (row) => {
      const [x0, y0, x1, y1] = this.ends(state.scene, row);
      const [dx, dy] = [x1 - x0, y1 - y0];
      const part = clamp(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy), 0, 1);
      return Math.hypot(x0 + part * dx - x, y0 + part * dy - y);
    };
    const row = nearest(state.chain?.rows ?? [], distance, 3) ?? nearest(this.lines, distance, 5);
    return row === undefined || x < this.left ? super.pick(state, x, y) : { row };
  }
}

class Raster extends Strip {
  open(scene) {
    const busiest = largest(scene.firings.map((rows) => rows.length));
    this.show(scene, scene.start, ((scene.end - scene.start) * 50) / Math.max(busiest, 1));
  }

  drawRows(pen, { scene }) {
    const marks = this.rows.filter(
      (row) =>
        (scene.kind[row] === FIRING || scene.kind[row] === LETTER) && scene.sender[row] < world,
    );
    const width = clamp(((this.right - this.left) * graphNodes * 0.62) / marks.length, 1, 4);
    this.hint.textContent = "lit where the output is above 0";
    for (const row of marks) {
      const [node, output] = [scene.sender[row], clamp(scene.value[row], 0, 1)];
      const height = clamp(this.pitches[node] * 0.75, 0.8, 9);
      const lit =
        scene.kind[row] === LETTER
          ? [colour.letter, 0.7]
          : output
            ? [colour.spike, 0.3 + 0.65 * output]
            : [colour.faint, 0.14];
      [pen.fillStyle, pen.globalAlpha] = lit;
      pen.fillRect(this.x(scene.tick[row]), this.ys[node] - height / 2, width, height);
    }
  }
}
