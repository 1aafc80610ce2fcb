// How each thing looks. The panels and the legend both draw with these, so they cannot disagree.

import { colour, fill, line, stroke } from "./canvas.js";
import { clamp, largest } from "./numbers.js";
import { LETTER, REWARD, run, SPIKE } from "./run.js";
import { LETTER_NAMES } from "./scene.js";
import { unsigned, weighs } from "./snapshots.js";

/** A regular polygon; `turn` is the first corner's share of a whole turn. */
const polygon = (corners, turn, size) => (pen, x, y, radius) => {
  for (let i = 0; i <= corners; i++) {
    const angle = 2 * Math.PI * (turn + i / corners);
    pen.lineTo(x + size * radius * Math.cos(angle), y + size * radius * Math.sin(angle));
  }
};
export const circle = (pen, x, y, radius) => pen.arc(x, y, radius, 0, 2 * Math.PI);
const diamond = polygon(4, 0, 1.25);

export const LOOKS = {
  spike: { style: colour.spike, shape: circle },
  negativeSpike: { style: colour.negative, shape: circle },
  gain: { style: colour.gain, shape: diamond },
  loss: { style: colour.loss, shape: diamond },
  reset: { style: colour.faint, shape: circle },
};
const LETTER_COLOURS = ["#7fe6a8", "#d9a7ff", "#ffab7a", "#c8d3e3", "#5fe0e0"];
const LETTER_SHAPES = [
  polygon(4, 1 / 8, 1.4),
  polygon(3, 3 / 4, 1.5),
  polygon(6, 0, 1.2),
  polygon(3, 1 / 4, 1.5),
];

export function letterLook(name) {
  const place = LETTER_NAMES.indexOf(name);
  const [style, shape] = [LETTER_COLOURS, LETTER_SHAPES].map((all) => all[place % all.length]);
  return { style, shape };
}

export function lookOf(scene, row) {
  if (scene.kind[row] === LETTER) return letterLook(scene.nameOf(row));
  if (scene.kind[row] === REWARD) return scene.value[row] < 0 ? LOOKS.loss : LOOKS.gain;
  if (scene.kind[row] === SPIKE) return scene.value[row] < 0 ? LOOKS.negativeSpike : LOOKS.spike;
  return LOOKS.reset;
}

export function drawMessage(pen, { style, shape }, alpha, x, y, radius) {
  fill(pen, style, alpha, () => shape(pen, x, y, radius));
}

/**
 * A cross for a lost message, a funnel for a dropped one, an hourglass for an expired one, and a
 * box for one wrongly credited.
 */
export function drawTrouble(pen, trouble, x, y, size) {
  const [left, right, top, bottom] = [x - size, x + size, y - size, y + size];
  const corners = {
    lost: [
      [left, top],
      [right, bottom],
      [x, y],
      [right, top],
      [left, bottom],
    ],
    dropped: [
      [left, top],
      [right, top],
      [x, bottom],
      [left, top],
    ],
    expired: [
      [left, top],
      [right, top],
      [left, bottom],
      [right, bottom],
      [left, top],
    ],
    "wrongly credited": [
      [left, top],
      [right, top],
      [right, bottom],
      [left, bottom],
      [left, top],
    ],
  }[trouble];
  stroke(pen, colour.trouble, 1, 1.5, () => corners.forEach((corner) => pen.lineTo(...corner)));
}
export const TROUBLE_DASHES = [3, 4];

export const moneyColour = (value) => (value < 0 ? colour.loss : colour.gain);
export const weightColour = (value) => (value < 0 ? colour.negative : colour.positive);

/** Of an edge into `target`. */
export const edgeColour = (target, weight) =>
  weighs[target] && !unsigned[target] ? weightColour(weight) : colour.faint;

export const EDGE_FAULTS = {
  cut: { style: colour.trouble, dashes: [6, 5] },
  "not added yet": { style: colour.intervention, dashes: [1, 5] },
  silenced: { style: colour.intervention, dashes: [6, 5] },
};
export const WORLD_DASHES = [2, 5];
export const INTERVENTION_DASHES = [4, 3];

const deepest = largest(run.depths.filter((_, node) => run.roles[node] === "hidden"));
export const depthColour = (depth) =>
  `hsl(${215 - (195 * (depth - 1)) / Math.max(deepest - 1, 2)} 65% 65%)`;

export function drawArrow(pen, style, alpha, x, y, heading) {
  fill(pen, style, alpha, () => polygon(3, heading / (2 * Math.PI), 1)(pen, x, y, 4));
}

/**
 * A neuron is `round`, and any other agent square. `output` is undefined if it is not known, and
 * `fresh` falls from 1 to 0 after a firing. `paid` is what has just arrived in rewards.
 */
export function drawAgent(pen, x, y, radius, look) {
  const { round, output, fresh = 0, silent, paid, ring, alpha = 1 } = look;
  const shape = (margin) => () => {
    const half = radius + margin;
    pen.roundRect(x - half, y - half, 2 * half, 2 * half, round ? half : half * 0.35);
  };
  const [lit, width] = [clamp(output ?? 0, 0, 1), radius > 4 ? 1.2 : 0.8];
  fill(pen, colour.page, alpha, shape(0));
  if (silent) {
    const reach = radius * 0.7;
    stroke(pen, colour.intervention, alpha, width, shape(0));
    line(pen, colour.intervention, alpha, width, [x - reach, y + reach, x + reach, y - reach]);
  } else if (lit) {
    if (fresh) fill(pen, colour.spike, alpha * 0.22 * fresh, shape(radius * 0.6));
    fill(pen, colour.spike, alpha * lit * (0.65 + 0.35 * fresh), shape(0));
    stroke(pen, colour.spike, alpha, width, shape(0));
  } else {
    stroke(pen, colour.faint, alpha, width, shape(0), output === undefined ? [1, 3] : []);
  }
  if (paid) {
    const thickness = Math.min(2.2, radius / 3);
    stroke(pen, moneyColour(paid), alpha, thickness, shape(thickness));
  }
  if (ring) stroke(pen, colour.ink, 1, 1.8, shape(4));
}
