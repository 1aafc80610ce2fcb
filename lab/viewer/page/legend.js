// What every mark means. The commonest are always in sight, and a button opens the rest.

import { colour, fill, line, paint } from "./canvas.js";
import { byId, element, heading } from "./elements.js";
import { filtersOf } from "./filters.js";
import { interventions } from "./interventions.js";
import {
  circle,
  depthColour,
  drawAgent,
  drawArrow,
  drawMessage,
  drawTrouble,
  EDGE_FAULTS,
  INTERVENTION_DASHES,
  letterLook,
  LOOKS,
  TROUBLE_DASHES,
  WORLD_DASHES,
} from "./marks.js";
import { thinned } from "./numbers.js";
import { LETTER, REWARD, run, SPIKE } from "./run.js";
import { TROUBLES } from "./scene.js";
import { weighs } from "./snapshots.js";

const [WIDTH, HEIGHT] = [26, 18];
const [X, Y] = [WIDTH / 2, HEIGHT / 2];
const ACROSS = [2, Y, WIDTH - 2, Y];
const UPRIGHT = [X, 1, X, HEIGHT - 1];

const dot =
  (look, alpha = 1, radius = 3.6) =>
  (pen) =>
    drawMessage(pen, look, alpha, X, Y, radius);
const node =
  (look, radius = 5) =>
  (pen) =>
    drawAgent(pen, X, Y, radius, { round: true, output: 0, ...look });
const stripe =
  (style, dashes, width = 1.5, ends = ACROSS) =>
  (pen) =>
    line(pen, style, 1, width, ends, dashes);
const block =
  (style, alpha, width = 8) =>
  (pen) =>
    fill(pen, style, alpha, () => pen.rect(X - width / 2, 3, width, HEIGHT - 6));
const both = (first, second) => (pen) => [first, second].forEach((draw) => draw(pen));

/** Entries are `[draw, text]`. Those that this window has no use for are false. */
function messageEntries(scene) {
  const has = (kind) => scene.ofKind(kind).length > 0;
  const hasNegative = (kind) => scene.ofKind(kind).some((row) => scene.value[row] < 0);
  const letters = new Set(Array.from(scene.ofKind(LETTER), (row) => scene.nameOf(row)));
  const troubles = TROUBLES.filter((each) =>
    filtersOf(scene).some(({ trouble }) => trouble === each),
  );
  return [
    has(SPIKE) && [dot(LOOKS.spike), "spike"],
    hasNegative(SPIKE) && [dot(LOOKS.negativeSpike), "negative spike"],
    has(REWARD) && [dot(LOOKS.gain), "reward"],
    hasNegative(REWARD) && [dot(LOOKS.loss), "negative reward"],
    ...[...letters].map((name) => [dot(letterLook(name)), name]),
    ...troubles.map((trouble) => [(pen) => drawTrouble(pen, trouble, X, Y, 4), trouble]),
  ];
}

function interventionEntries(scene) {
  const done = interventions.filter(({ tick }) => tick !== null && tick < scene.end);
  const any = (action) => done.some((each) => each.action === action);
  const faulty = (name) => stripe(EDGE_FAULTS[name].style, EDGE_FAULTS[name].dashes);
  const notch = stripe(colour.intervention, [], 1.2, [X, Y - 3, X, Y + 3]);
  return [
    any("silence") && [node({ silent: true }), "silenced"],
    any("silence") && [faulty("silenced"), "its edges"],
    any("cut") && [faulty("cut"), "cut"],
    run.dormant.length > 0 && [faulty("not added yet"), "not added yet"],
    (any("add") || any("retime")) && [both(stripe(colour.positive), notch), "added or retimed"],
  ];
}

function sections(scene) {
  const depths = [...new Set(run.depths.filter((_, each) => run.roles[each] === "hidden"))].sort(
    (a, b) => a - b,
  );
  const arrow = (pen) => drawArrow(pen, colour.positive, 1, X, Y, Math.PI);
  return {
    Messages: [
      ...messageEntries(scene),
      [
        dot(LOOKS.spike, 0.4, 1.5),
        "small and faint: a spike near 0, or a reward that is small for its depth",
      ],
      [
        stripe(colour.ink, [], 3),
        "the selected message; its strongest causes and consequences stay lit",
      ],
    ],
    Agents: [
      [node({ output: 1 }), "its last output was above 0; it glows as it fires"],
      [node({}), "its last output was 0 or less, or it never fires"],
      [node({ output: undefined }), "its last output is not known from this window"],
      [node({ round: false }), "a sensor, the world or another agent that is no neuron"],
      [node({}, 2.5), "size: its outgoing norm, within its depth"],
      [node({ paid: 1 }), "has just received a reward"],
      [node({ paid: -1 }), "has just received a negative reward"],
      [node({ ring: true }, 4), "selected, or found by the search"],
      [node({ output: 1, alpha: 0.3 }), "dimmed: the selection does not concern it"],
    ],
    Edges: [
      [stripe(colour.positive), "positive weight; bolder if large for its depth"],
      [stripe(colour.negative), "negative weight"],
      [stripe(colour.faint), "no weight, or the norm of several rows"],
      [
        both(stripe(colour.positive), arrow),
        "edges lead rightward unless an arrow says otherwise; in a crowd, select a neuron to see its arrows",
      ],
      [stripe(colour.faint, WORLD_DASHES), "a channel to the world or the critic"],
      ...interventionEntries(scene),
    ],
    "Sequence chart and raster": [
      [stripe(colour.spike), "a message, from its sender's lane to its receiver's"],
      [stripe(colour.gain, TROUBLE_DASHES), "one that is lost, dropped, expired or wrongly credited"],
      [stripe(colour.faint), "a reset: an episode starts"],
      [dot({ style: colour.ink, shape: circle }, 1, 2.4), "a firing above 0"],
      [dot(LOOKS.reset, 0.6, 2.4), "a firing of 0 or less"],
      [block(colour.spike, 0.9, 4), "in the raster, a firing above 0"],
      [block(colour.faint, 0.3, 4), "and one of 0 or less"],
      [block(colour.ink, 0.08, 22), "bands part the groups"],
      interventions.length > 0 && [
        block(colour.intervention, 0.3, 22),
        "a neuron while it is silent",
      ],
    ],
    Curves: [
      [stripe(colour.ink, [], 1.2, UPRIGHT), "the moment shown"],
      [block(colour.ink, 0.2), "a window that this page holds"],
      interventions.length > 0 && [
        stripe(colour.intervention, INTERVENTION_DASHES, 1.2, UPRIGHT),
        "an intervention",
      ],
      ...thinned(depths, 8).map((depth) => [
        stripe(depthColour(depth)),
        `the outgoing norm of a neuron at depth ${depth}`,
      ]),
    ],
  };
}

function legendList(entries) {
  const item = ([draw, text]) => {
    const canvas = element("canvas", "mark");
    [canvas.width, canvas.height] = [WIDTH * devicePixelRatio, HEIGHT * devicePixelRatio];
    paint(canvas, draw);
    return element("li", "", canvas, text);
  };
  return element("ul", "", ...entries.filter(Boolean).map(item));
}

export function writeLegend(scene) {
  const weights = weighs.includes(true)
    ? [
        [stripe(colour.positive), "weight +"],
        [stripe(colour.negative), "weight −"],
      ]
    : [];
  byId("legend").replaceChildren(
    legendList([...messageEntries(scene), ...interventionEntries(scene), ...weights]),
  );
  const parts = Object.entries(sections(scene)).map(([name, entries]) =>
    element("div", "", heading(name), legendList(entries)),
  );
  byId("marks").replaceChildren(...parts);
}
