// The graph, with messages travelling along its edges.

const MOST_EDGES_DRAWN = 6000;
const MOST_DOTS = 6000;

class Network extends Panel {
  layOut() {
    const longest = largest(layers[0].nodes.map((node) => run.names[node].length));
    const left = clamp(32 + 7 * longest, 78, 160);
    const [right, top, bottom] = [this.width - 64, 12, this.height - 30];
    const gap = (right - left) / (layers.length - 1.35);
    this.places = [];
    this.crowds = layers.map(({ nodes }) =>
      sum(nodes.map((node) => inputsOf.get(node)?.length ?? 0)),
    );
    this.columns = layers.map(({ nodes }, layer) => Math.min(left + layer * gap, right));
    layers.forEach(({ nodes }, layer) => {
      // A crowded layer is staggered over several files.
      const pitch = Math.min((bottom - top) / nodes.length, nodes[0] === world ? 110 : 58);
      const files = clamp(Math.ceil(Math.sqrt(11 / pitch)), 1, 8);
      const room = Math.min(pitch * files * 0.46, 15, gap / 4);
      nodes.forEach((node, i) => {
        const x = this.columns[layer] + ((i % files) - (files - 1) / 2) * room * 2.1;
        const y = (top + bottom) / 2 + (i - (nodes.length - 1) / 2) * pitch;
        const named = pitch >= 13 && gap > 70;
        this.places[node] = {
          x,
          y,
          layer,
          named,
          nameRoom: layer ? gap / 2 : left - room - 10,
          room: node >= world ? Math.min(24, gap / 4) : room,
        };
      });
    });
  }

  /** The four points of a cubic curve. An edge that does not lead onward bends, to stand apart. */
  curve(from, to) {
    const [a, b] = [this.places[from], this.places[to]];
    if (from === to) {
      const reach = 2 * a.room + 16;
      return [a, ...[-1, 1].map((side) => ({ x: a.x + reach, y: a.y + side * reach * 0.7 })), b];
    }
    const across = b.layer - a.layer;
    const outward = a.y + b.y < this.height ? -1 : 1;
    let [dx, dy] = [0, 0];
    if (across === 0 && from < world) dx = (a.y < b.y ? 14 : 26) + Math.abs(a.y - b.y) / 5;
    else if (across > 1) dy = outward * Math.min(15 * across, 47);
    else if (across < 0) dy = outward * Math.min(15 - 15 * across, 62);
    const bent = (part) => ({
      x: a.x + part * (b.x - a.x) + dx,
      y: a.y + part * (b.y - a.y) + dy,
    });
    return [a, bent(1 / 3), bent(2 / 3), b];
  }

  along(from, to, part) {
    const rest = 1 - part;
    const shares = [rest ** 3, 3 * rest ** 2 * part, 3 * rest * part ** 2, part ** 3];
    let [x, y] = [0, 0];
    this.curve(from, to).forEach((point, i) => {
      x += shares[i] * point.x;
      y += shares[i] * point.y;
    });
    return [x, y];
  }

  /** The edge that a message travels on. A payment goes against it. */
  edgeUnder(scene, row) {
    const [sender, receiver] = [scene.sender[row], scene.receiver[row]];
    return scene.payment[row] ? [receiver, sender] : [sender, receiver];
  }

  drawEdge(pen, from, to, style, alpha, width) {
    const [a, ...rest] = this.curve(from, to);
    stroke(pen, style, alpha, width, () => {
      pen.moveTo(a.x, a.y);
      pen.bezierCurveTo(...rest.flatMap(({ x, y }) => [x, y]));
    });
    if (to >= world || this.places[to].layer > a.layer) return;
    const [[x0, y0], [x, y]] = [0.48, 0.52].map((part) => this.along(from, to, part));
    const heading = Math.atan2(y - y0, x - x0);
    fill(pen, style, Math.min(2 * alpha, 1), () => {
      for (const turn of [0, 2.4, -2.4])
        pen.lineTo(x + 5 * Math.cos(heading + turn), y + 5 * Math.sin(heading + turn));
    });
  }

  dependsOn({ scene, time, agent, chain, playing }) {
    // Thousands of edges are too slow to redraw for every snapshot while playing.
    const frozen = playing && run.sources.length > 1000;
    if (!frozen || this.drawnFor[3] !== scene) this.snapshot = scene.snapshotAt(time);
    return [this.snapshot, agent, chain];
  }

  drawBackdrop(pen, { scene, agent, chain }) {
    const weights = scene.read("weights", this.snapshot);
    const size = (edge) =>
      Math.min(Math.abs(weights[edge]) / scene.weightScales[run.targets[edge]], 1);
    const own = (edge) => run.sources[edge] === agent || run.targets[edge] === agent;
    const edges = range(weights.length).sort((a, b) => size(a) - size(b));
    const density = (edge) =>
      clamp(Math.sqrt(130 / this.crowds[this.places[run.targets[edge]].layer]), 0.05, 1);
    const draw = (edge) => {
      const weighted = scene.weighs[run.targets[edge]];
      const style = !weighted
        ? colour.faint
        : weights[edge] < 0
          ? colour.negative
          : colour.positive;
      const bold = weighted ? size(edge) ** (1 + 0.5 / density(edge)) : 0.3;
      const floor = 0.06 + 0.08 * density(edge) ** 2;
      const alpha = own(edge) ? 0.3 + 0.7 * bold : density(edge) * (floor + 0.55 * bold);
      this.drawEdge(pen, run.sources[edge], run.targets[edge], style, alpha, 0.6 + 1.3 * bold);
    };
    edges.slice(-MOST_EDGES_DRAWN).forEach(draw);
    if (chain || agent !== undefined) this.fade(pen, chain ? 0.75 : 0.6);
    edges.filter(own).forEach(draw);
    pen.setLineDash([2, 5]);
    for (const node of agents.filter((each) => run.roles[each] === "output" || each === world)) {
      for (const host of agents.slice(world)) {
        if (node !== host) this.drawEdge(pen, node, host, colour.faint, 0.6, 1);
      }
    }
    pen.setLineDash([]);
    for (const row of chain?.rows.slice(-MOST_EDGES_DRAWN) ?? []) {
      const [bold, picked] = [chain.emphasis.get(row) ** 2, row === chain.row];
      if (scene.kind[row] === RESET && !picked) continue;
      const style = picked ? colour.ink : colourOf(scene, row);
      this.drawEdge(
        pen,
        ...this.edgeUnder(scene, row),
        style,
        0.04 + 0.8 * bold,
        picked ? 3 : 0.6 + 1.4 * bold,
      );
    }
    layers.slice(0, -1).forEach(({ name, nodes }, layer) => {
      if (layers.length > 12 && layer % Math.ceil(layers.length / 12)) return;
      label(
        pen,
        nodes.length > 1 ? `${name} (${whole(nodes.length)})` : name,
        this.columns[layer],
        this.height - 14,
        "center",
      );
    });
  }

  drawFrame(pen, state) {
    const { scene, time } = state;
    const paid = new Map();
    const travelling = [];
    for (const row of scene.during(time - scene.latency, time)) {
      const [end, receiver] = [scene.endOf(row), scene.receiver[row]];
      if (scene.kind[row] === FIRING || scene.kind[row] === RESET) continue;
      if (end > time) travelling.push(row);
      else if (scene.fate[row] === LOST)
        cross(pen, colourOf(scene, row), ...this.position(scene, row, end), 3);
      else if (scene.payment[row]) paid.set(receiver, (paid.get(receiver) ?? 0) + scene.value[row]);
    }
    const stride = Math.ceil(travelling.length / MOST_DOTS);
    this.dots = travelling.filter((_, i) => i % stride === 0);
    const size = clamp(Math.sqrt(300 / this.dots.length), 0.45, 1);
    for (const row of this.dots) this.drawMessage(pen, state, row, size);
    const norms = scene.read("norms", scene.snapshotAt(time));
    for (const node of agents) this.drawAgent(pen, state, node, norms[node], paid.get(node));
  }

  position(scene, row, time) {
    const part = (time - scene.tick[row]) / (scene.endOf(row) - scene.tick[row]);
    // Each edge eases a little differently, so that messages sent together do not hide each other.
    const [sender, receiver] = [scene.sender[row], scene.receiver[row]];
    const eased = clamp(part, 0, 1) ** (1.45 ** Math.sin(sender * 12.9898 + receiver * 78.233));
    const gone = scene.fate[row] === LOST ? eased / 2 : eased;
    return this.along(...this.edgeUnder(scene, row), scene.payment[row] ? 1 - gone : gone);
  }

  drawMessage(pen, { scene, time, agent, chain }, row, size) {
    const aside = chain
      ? !chain.emphasis.has(row)
      : agent !== undefined && scene.sender[row] !== agent && scene.receiver[row] !== agent;
    const strength = scene.strength(row);
    const [style, alpha] = [colourOf(scene, row), (0.3 + 0.7 * strength) * (aside ? 0.3 : 1)];
    const [x, y] = this.position(scene, row, time);
    const radius = size * (1.2 + (scene.kind[row] === SPIKE ? 1.6 : 3) * strength);
    if (size > 0.6 && strength > 0.2) {
      const earlier = time - (scene.endOf(row) - scene.tick[row]) * 0.07;
      line(pen, style, alpha * 0.35, radius, ...this.position(scene, row, earlier), x, y);
    }
    fill(pen, style, alpha, () => {
      if (scene.kind[row] === SPIKE && size > 0.6) pen.arc(x, y, radius, 0, 2 * Math.PI);
      else if (scene.kind[row] !== REWARD) pen.rect(x - radius, y - radius, 2 * radius, 2 * radius);
      else
        for (const [dx, dy] of [
          [1, 0],
          [0, 1],
          [-1, 0],
          [0, -1],
        ])
          pen.lineTo(x + 1.2 * dx * radius, y + 1.2 * dy * radius);
    });
    if (row === chain?.row) stroke(pen, colour.ink, 1, 1.5, () => pen.arc(x, y, 8, 0, 2 * Math.PI));
  }

  drawAgent(pen, { scene, time, agent }, node, norm, paid) {
    const { x, y, room, named, nameRoom } = this.places[node];
    const role = run.roles[node];
    const grown = role === "hidden" && norm > 0;
    const radius =
      room *
      (grown
        ? 0.4 + 0.6 * Math.min(norm / scene.normScales[node], 1)
        : role === "sensor"
          ? 0.6
          : 1);
    const shape = (margin) => () => {
      const half = radius + margin;
      pen.roundRect(x - half, y - half, 2 * half, 2 * half, run.neurons[node] ? half : half * 0.35);
    };
    const firing = scene.lastFiring(node, time);
    const output = firing === undefined ? 0 : clamp(scene.value[firing], 0, 1);
    fill(pen, colour.page, 1, shape(0));
    if (output) {
      const fresh = Math.max(1 - (time - scene.tick[firing]) / (2 * scene.latency), 0);
      fill(pen, colour.spike, 0.22 * fresh, shape(radius * 0.6));
      fill(pen, colour.spike, output * (0.65 + 0.35 * fresh), shape(0));
    }
    stroke(pen, output ? colour.spike : colour.faint, 0.9, radius > 4 ? 1.2 : 0.8, shape(0));
    if (paid)
      stroke(
        pen,
        paid < 0 ? colour.loss : colour.gain,
        0.95,
        Math.min(2.2, radius / 2),
        shape(Math.min(2.5, radius / 2)),
      );
    if (node === agent) stroke(pen, colour.ink, 1, 2, shape(5));

    const style = node === agent ? colour.ink : colour.faint;
    if (node >= world) return label(pen, run.names[node], x, y, "center", colour.ink);
    if (!named && node !== agent) return;
    const below = role === "output" && layers.at(-2).nodes.length < 5;
    const [left, top] = below ? [x, y + room + 12] : [x - room - 6, y];
    tag(pen, run.names[node], left, top, below ? "center" : "right", style, nameRoom);
  }

  pick({ scene, time }, x, y) {
    const gapTo = (node) =>
      Math.hypot(this.places[node].x - x, this.places[node].y - y) - this.places[node].room;
    const agent = nearest(agents, gapTo, 2);
    if (agent !== undefined) return { agent };
    const distance = (row) => {
      const [dotX, dotY] = this.position(scene, row, time);
      return Math.hypot(dotX - x, dotY - y);
    };
    const row = nearest(this.dots, distance, 9);
    return row === undefined ? undefined : { row };
  }
}
