// The graph, with messages travelling along its edges.

import { colour, differ, fill, fitted, font, line, Panel, stroke, tag } from "./canvas.js";
import { byId } from "./elements.js";
import { isShown } from "./filters.js";
import { conditionAt, picksNeurons } from "./interventions.js";
import { Layout } from "./layout.js";
import {
  circle,
  drawAgent,
  drawArrow,
  drawMessage,
  drawTrouble,
  EDGE_FAULTS,
  edgeColour,
  lookOf,
  WORLD_DASHES,
} from "./marks.js";
import { clamp, grouped, nearest, range, thinned } from "./numbers.js";
import {
  agents,
  edgesInto,
  edgesOutOf,
  FIRING,
  keepsAll,
  RESET,
  REWARD,
  run,
  sources,
  SPIKE,
  targets,
  usualNameLength,
  world,
} from "./run.js";
import { weighs } from "./snapshots.js";
import { whole } from "./words.js";

const MOST_EDGES_DRAWN = 4000;
const MOST_DOTS = 1200;
const MOST_TROUBLES = 80;
const MOST_TAGS = 30;
const LEAST_NAME_ROOM = 20;

/** The edge that a message travels on. A payment goes against it. */
function edgeUnder(scene, row) {
  const [sender, receiver] = [scene.sender[row], scene.receiver[row]];
  return scene.payment[row] ? [receiver, sender] : [sender, receiver];
}

export class Network extends Panel {
  hint = byId("network-hint");

  layOut({ arrangement }) {
    this.layout = new Layout(arrangement.groups, this.width, this.height);
    const linked = (edge) => arrangement.links(sources[edge], targets[edge]);
    this.edges = range(sources.length).filter(linked);
    this.sortedFor = undefined;
  }

  zoom(_, factor, x, y) {
    this.layout.zoom(factor, x, y);
  }

  drag(_, { movementX, movementY }) {
    this.layout.move(movementX, movementY);
  }

  dependsOn({ scene, time, selected, playing }) {
    // Thousands of edges are too slow to redraw for every snapshot while playing.
    if (!playing || this.edges.length < 1000) this.snapshot = scene.snapshots.at(time);
    return [this.snapshot, conditionAt(time), selected, this.layout.places];
  }

  drawBackdrop(pen, state) {
    const { scene, time, selected, arrangement } = state;
    const { agent, chain, intervention } = selected;
    const weights = scene.snapshots.read("weights", this.snapshot);
    const size = (edge) => Math.min(Math.abs(weights[edge]) / scene.weightScales[targets[edge]], 1);
    const [condition, { places }] = [conditionAt(time), this.layout];
    if (differ([scene, this.snapshot, condition], this.sortedFor)) {
      this.sortedFor = [scene, this.snapshot, condition];
      const ranks = weights.map((_, edge) => (condition.faultOf(edge) ? 0.9 : size(edge)));
      this.edges.sort((a, b) => ranks[a] - ranks[b]);
    }
    const inView = this.edges.filter(
      (edge) => places[sources[edge]].inView || places[targets[edge]].inView,
    );
    const drawn = inView.length > MOST_EDGES_DRAWN ? inView.slice(-MOST_EDGES_DRAWN / 4) : inView;
    this.edgesLeftOut =
      drawn.length < inView.length && `the ${whole(drawn.length)} strongest edges`;

    // Edges are fainter where many of them lead into one group.
    const crowds = grouped(drawn, (edge) => places[targets[edge]].group);
    const limit = clamp(40 / Math.sqrt(inView.length), 0.35, 1);
    const draw = (edge, clarity) =>
      this.drawEdge(pen, edge, weights[edge], size(edge), condition, clarity);
    for (const edges of crowds.values()) {
      for (const edge of edges) draw(edge, limit * clamp(Math.sqrt(130 / edges.length), 0.2, 1));
    }
    const picked = new Set(intervention && !picksNeurons(intervention) ? intervention.picked : []);
    const own = inView.filter(
      (edge) => sources[edge] === agent || targets[edge] === agent || picked.has(edge),
    );
    if (chain || own.length) this.fade(pen, chain ? 0.85 : 0.7);
    for (const edge of own.slice(-MOST_EDGES_DRAWN))
      draw(edge, clamp(16 / Math.sqrt(own.length), 0.3, 1.6));

    for (const node of agents.filter((each) => run.roles[each] === "output" || each === world)) {
      for (const host of agents.slice(world)) {
        if (node !== host && arrangement.links(node, host))
          this.drawCurve(pen, node, host, colour.faint, 0.6, 1, WORLD_DASHES);
      }
    }
    if (chain) this.drawChain(pen, state, chain);
  }

  /** `size` is the weight's, from 0 to 1, and `clarity` is 1 where there is no crowd. */
  drawEdge(pen, edge, weight, size, condition, clarity) {
    const [from, to, { layout }] = [sources[edge], targets[edge], this];
    const fault = EDGE_FAULTS[condition.faultOf(edge)];
    if (fault)
      return this.drawCurve(
        pen,
        from,
        to,
        fault.style,
        Math.min(0.7 * clarity, 1),
        1,
        fault.dashes,
      );
    const bold = weighs[to] ? size ** (1 + 0.4 / clarity) : 0.3;
    const [style, alpha] = [edgeColour(to, weight), Math.min(clarity * (0.14 + 0.55 * bold), 1)];
    this.drawCurve(pen, from, to, style, alpha, 0.6 + 1.3 * bold);
    if (clarity > 0.5 && layout.places[to].group <= layout.places[from].group) {
      const [[x0, y0], [x, y]] = [0.48, 0.52].map((part) => layout.along(from, to, part));
      drawArrow(pen, style, Math.min(2 * alpha, 1), x, y, Math.atan2(y - y0, x - x0));
    }
    if (condition.changeOf(edge)) {
      const [x, y] = layout.along(from, to, 0.35);
      line(pen, colour.intervention, Math.min(clarity, 1), 1.2, [x, y - 3, x, y + 3]);
    }
  }

  drawCurve(pen, from, to, style, alpha, width, dashes) {
    const [a, b, c, d] = this.layout.curve(from, to);
    const trace = () => {
      pen.moveTo(a.x, a.y);
      pen.bezierCurveTo(b.x, b.y, c.x, c.y, d.x, d.y);
    };
    stroke(pen, style, alpha, width, trace, dashes);
  }

  drawChain(pen, { scene, arrangement }, chain) {
    for (const row of chain.rows) {
      const [ends, picked] = [edgeUnder(scene, row), row === chain.row];
      if (!arrangement.links(...ends) || (scene.kind[row] === RESET && !picked)) continue;
      const bold = chain.emphasis.get(row) ** 2;
      if (picked) this.drawCurve(pen, ...ends, colour.ink, 1, 2.5);
      else this.drawCurve(pen, ...ends, lookOf(scene, row).style, 0.05 + 0.7 * bold, 0.6 + bold);
    }
  }

  drawFrame(pen, state) {
    const { scene, time, selected, filter, arrangement } = state;
    // Messages set out and end on whole or half ticks, so in between they only move.
    const moment = [scene, Math.floor(2 * time), selected, filter, arrangement];
    if (differ(moment, this.gatheredFor)) this.gatherMessages(state);
    this.gatheredFor = moment;
    const size = clamp(Math.sqrt(300 / this.dots.length), 0.4, 1);
    for (const row of this.dots) this.drawDot(pen, state, row, size);
    this.drawAgents(pen, state, this.paid);
    this.drawGroupNames(pen);
    if (selected.chain) this.drawSelectedMessage(pen, state, selected.chain.row);
    this.writeHint();
  }

  /** The `dots` to draw, faintest first, and what each agent has just been `paid`. */
  gatherMessages(state) {
    const { scene, selected, arrangement } = state;
    const { agent, chain } = selected;
    const time = Math.floor(2 * state.time) / 2;
    const [paid, ordinary, own, troubled] = [new Map(), [], [], []];
    for (const row of scene.during(time - scene.latency + 0.5, time)) {
      const [sender, receiver] = [scene.sender[row], scene.receiver[row]];
      // With a message selected, only its chain moves, so that it is not buried.
      const shown = chain
        ? chain.emphasis.has(row) && arrangement.links(sender, receiver)
        : isShown(state, row);
      if (!shown || row === chain?.row || scene.kind[row] === RESET) continue;
      if (scene.endOf(row) > time || scene.isLost(row)) {
        const others = scene.troubleOf(row) ? troubled : ordinary;
        (sender === agent || receiver === agent ? own : others).push(row);
      } else if (scene.kind[row] === REWARD) {
        paid.set(receiver, (paid.get(receiver) ?? 0) + scene.value[row]);
      }
    }
    const paymentsLast = (a, b) => scene.payment[a] - scene.payment[b];
    const some = thinned(ordinary, MOST_DOTS).sort(paymentsLast);
    const dots = [...some, ...thinned(troubled, MOST_TROUBLES), ...thinned(own, MOST_DOTS)];
    const all = ordinary.length + troubled.length + own.length;
    const dotsLeftOut = dots.length < all && `${whole(dots.length)} of ${whole(all)} messages`;
    Object.assign(this, { dots, paid, dotsLeftOut });
  }

  writeHint() {
    const text = [this.edgesLeftOut, this.dotsLeftOut].filter(Boolean).join(", ");
    if (this.hint.textContent !== text) this.hint.textContent = this.hint.title = text;
  }

  position(scene, row, time) {
    const part = (time - scene.tick[row]) / (scene.endOf(row) - scene.tick[row]);
    // Each edge eases a little differently, so that messages sent together do not hide each other.
    const [sender, receiver] = [scene.sender[row], scene.receiver[row]];
    const eased = clamp(part, 0, 1) ** (1.45 ** Math.sin(sender * 12.9898 + receiver * 78.233));
    const gone = scene.isLost(row) ? eased / 2 : eased;
    return this.layout.along(...edgeUnder(scene, row), scene.payment[row] ? 1 - gone : gone);
  }

  drawDot(pen, { scene, time, selected: { agent } }, row, size) {
    const own = scene.sender[row] === agent || scene.receiver[row] === agent;
    const [look, strength, trouble] = [
      lookOf(scene, row),
      scene.strength(row),
      scene.troubleOf(row),
    ];
    const aside = agent !== undefined && !own;
    const alpha = (0.3 + 0.7 * strength) * (aside ? 0.25 * size : 1);
    const [x, y] = this.position(scene, row, time);
    const radius = (own ? 1 : size) * (1.2 + (scene.kind[row] === SPIKE ? 1.6 : 3) * strength);
    if (size > 0.6 && strength > 0.2 && time < scene.endOf(row)) {
      const earlier = time - (scene.endOf(row) - scene.tick[row]) * 0.07;
      line(pen, look.style, alpha * 0.35, radius, [...this.position(scene, row, earlier), x, y]);
    }
    drawMessage(pen, look, alpha, x, y, radius);
    if (trouble && !aside) drawTrouble(pen, trouble, x, y, radius + 2);
  }

  drawSelectedMessage(pen, state, row) {
    const { scene, time } = state;
    if (time < scene.tick[row] || time > scene.endOf(row)) return;
    const [x, y] = this.position(scene, row, time);
    fill(pen, colour.page, 0.9, () => circle(pen, x, y, 11));
    this.drawDot(pen, state, row, 1.2);
    stroke(pen, colour.ink, 1, 1.8, () => circle(pen, x, y, 11));
    tag(pen, scene.describe(row), x, y < 30 ? y + 21 : y - 20, "center", colour.ink);
  }

  drawAgents(pen, state, paid) {
    const { scene, time, arrangement } = state;
    const [condition, { places }] = [conditionAt(time), this.layout];
    const norms = scene.snapshots.read("norms", scene.snapshots.at(time));
    const [ringed, involved] = [agentsPointedAt(state), agentsInvolved(state)];
    const alphaOf = (node) => (!involved || involved.has(node) || node >= world ? 1 : 0.3);
    const inView = arrangement.nodes.filter((node) => places[node].inView);
    const few = (nodes = new Set()) => (nodes.size <= MOST_TAGS ? [...nodes] : []);
    const nameless = few(involved).filter((node) => places[node].nameRoom < LEAST_NAME_ROOM);
    const tagged = new Set([...nameless, ...few(ringed)]);
    for (const node of inView) {
      if (node < world && !tagged.has(node)) this.drawName(pen, node, alphaOf(node));
    }
    for (const node of inView) {
      const { x, y, radius } = places[node];
      const grown = 0.45 + 0.55 * Math.min(norms[node] / scene.normScales[node], 1);
      const share = { sensor: 0.7, hidden: norms[node] > 0 ? grown : 1 }[run.roles[node]] ?? 1;
      const firing = scene.lastFiring(node, time);
      // Bidders and the world never fire, which is known if no firing has been left out.
      const neverFires = !run.neurons[node] && !scene.firings.has(node) && keepsAll(node, FIRING);
      drawAgent(pen, x, y, radius * share, {
        round: run.neurons[node],
        output: neverFires || node >= world ? 0 : scene.value[firing],
        fresh: Math.max(1 - (time - scene.tick[firing]) / (2 * scene.latency), 0) || 0,
        silent: condition.isSilent(node),
        paid: paid.get(node),
        ring: ringed.has(node),
        alpha: alphaOf(node),
      });
    }
    pen.font = font(11);
    for (const node of inView.filter((each) => each >= world || tagged.has(each))) {
      const [{ x, y, radius }, name] = [places[node], run.names[node]];
      const room = Math.max(x - radius - 12, 40);
      if (node >= world) tag(pen, name, x, radius > 17 ? y : y + radius + 9, "center", colour.ink);
      else tag(pen, fitted(pen, name, room, run.names), x - radius - 8, y, "right", colour.ink);
    }
  }

  /** Beside the agent, in smaller letters or shortened if need be, or else not at all. */
  drawName(pen, node, alpha) {
    const { x, y, radius, nameRoom, crowded } = this.layout.places[node];
    if (nameRoom < LEAST_NAME_ROOM) return;
    const wanted = font(crowded || nameRoom < 8 * usualNameLength ? 9 : 11);
    if (pen.font !== wanted) pen.font = wanted;
    const name = fitted(pen, run.names[node], nameRoom + 6, run.names);
    if (pen.measureText(name).width > nameRoom + 10) return;
    tag(pen, name, x - radius - 4, y, "right", alpha < 1 ? colour.dim : colour.faint);
  }

  /** Those that fit side by side, each under the part of its group that is in view. */
  drawGroupNames(pen) {
    const { groups, scale, offset } = this.layout;
    const y = this.height - 12;
    let taken = -Infinity;
    for (const { name, nodes, x, spread, across } of groups) {
      const [left, right] = [x, x + spread].map((each) => each * scale + offset.x);
      if (!name || nodes[0] === world || right < 0 || left > this.width) continue;
      if (spread) line(pen, colour.faint, 0.7, 1, [left - 5, y - 9, right + 5, y - 9]);
      const counts = nodes.length > 1 ? `${name} (${whole(nodes.length)})` : name;
      const text = pen.measureText(counts).width + 8 < across * scale ? counts : name;
      const middle = (Math.max(left, 0) + Math.min(right, this.width)) / 2;
      const half = pen.measureText(text).width / 2;
      if (middle - half < taken) continue;
      tag(pen, text, middle, y, "center", colour.ink);
      taken = middle + half + 3;
    }
  }

  pick({ scene, time, arrangement }, x, y) {
    const { places } = this.layout;
    const gapTo = (node) =>
      Math.hypot(places[node].x - x, places[node].y - y) - places[node].radius;
    const distance = (row) => {
      const [dotX, dotY] = this.position(scene, row, time);
      return Math.hypot(dotX - x, dotY - y);
    };
    const agent = nearest(arrangement.nodes, gapTo, 2);
    if (agent !== undefined) return { agent };
    const troubled = this.dots.filter((row) => scene.troubleOf(row));
    return { row: nearest(troubled, distance, 6) ?? nearest(this.dots, distance, 9) };
  }
}

/** The selected agent, the ends of the selected message, or those searched for or intervened on. */
function agentsPointedAt({ scene, selected: { agent, chain, intervention, found } }) {
  if (chain) return new Set([scene.sender[chain.row], scene.receiver[chain.row]]);
  if (intervention && picksNeurons(intervention)) return new Set(intervention.picked);
  return new Set(agent === undefined ? found : [agent]);
}

/** The agents that the selection concerns, or undefined if there is none. The rest are dimmed. */
function agentsInvolved({ scene, arrangement, selected: { agent, chain, found } }) {
  if (arrangement.centre !== undefined) return undefined;
  if (chain) return new Set(chain.rows.flatMap((row) => [scene.sender[row], scene.receiver[row]]));
  if (!(agent < world)) return found && new Set(found);
  const edges = [...edgesInto(agent), ...edgesOutOf(agent)];
  return new Set([agent, ...edges.flatMap((edge) => [sources[edge], targets[edge]])]);
}
