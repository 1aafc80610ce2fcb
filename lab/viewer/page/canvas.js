// What the drawn panels share: colours, a canvas with a cached backdrop, lines and labels.

import { shortened } from "./words.js";

const pageStyle = getComputedStyle(document.body);
export const colour = Object.fromEntries(
  "page panel line ink faint dim spike gain loss positive negative trouble intervention"
    .split(" ")
    .map((name) => [name, pageStyle.getPropertyValue(`--${name}`).trim()]),
);
export const font = (size) => `${size}px ${pageStyle.fontFamily}`;

/**
 * Subclasses draw what seldom changes in `drawBackdrop`, and the rest in `drawFrame`. The backdrop
 * is drawn again when any of the values from `dependsOn` has changed.
 */
export class Panel {
  constructor(canvas) {
    this.canvas = canvas;
    this.backdrop = document.createElement("canvas");
  }

  draw(state) {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width || !height) return;
    const shape = [width, height, devicePixelRatio, state.arrangement];
    if (differ(shape, this.laidOutFor)) {
      Object.assign(this, { width, height, laidOutFor: shape });
      for (const canvas of [this.canvas, this.backdrop]) {
        [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
      }
      this.layOut(state);
    }
    const needs = [...shape, state.scene, ...this.dependsOn(state)];
    if (differ(needs, this.drawnFor)) {
      this.drawnFor = needs;
      paint(this.backdrop, (pen) => this.drawBackdrop(pen, state));
    }
    paint(this.canvas, (pen) => {
      pen.drawImage(this.backdrop, 0, 0, width, height);
      this.drawFrame(pen, state);
    });
  }

  /** Dim all that has been drawn so far. */
  fade(pen, amount) {
    pen.globalCompositeOperation = "destination-out";
    fill(pen, colour.page, amount, () => pen.rect(0, 0, this.width, this.height));
    pen.globalCompositeOperation = "source-over";
  }

  /** What is at a point: `{ agent }`, `{ row }`, `{ intervention }` or `{ time }`, with any `text`. */
  pick() {}
}

export const differ = (values, before) => values.some((value, i) => value !== before?.[i]);

export function paint(canvas, draw) {
  const pen = canvas.getContext("2d");
  pen.save();
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, {
    font: font(11),
    textBaseline: "middle",
    lineCap: "round",
    lineJoin: "round",
  });
  draw(pen);
  pen.restore();
}

export function stroke(pen, style, alpha, width, trace, dashes = []) {
  Object.assign(pen, { strokeStyle: style, globalAlpha: alpha, lineWidth: width });
  pen.setLineDash(dashes);
  pen.beginPath();
  trace();
  pen.stroke();
}

export function fill(pen, style, alpha, trace) {
  Object.assign(pen, { fillStyle: style, globalAlpha: alpha });
  pen.beginPath();
  trace();
  pen.fill();
}

/** `ends` are x and y of one end, then of the other. */
export function line(pen, style, alpha, width, ends, dashes) {
  const trace = () => {
    pen.moveTo(ends[0], ends[1]);
    pen.lineTo(ends[2], ends[3]);
  };
  stroke(pen, style, alpha, width, trace, dashes);
}

export function label(pen, text, x, y, align, style = colour.faint) {
  Object.assign(pen, { fillStyle: style, globalAlpha: 1, textAlign: align });
  pen.fillText(text, x, y);
}

/** A label that stays legible over lines. */
export function tag(pen, text, x, y, align, style) {
  const { width } = pen.measureText(text);
  const left = x - width * { left: 0, center: 0.5, right: 1 }[align];
  fill(pen, colour.panel, 0.8, () => pen.roundRect(left - 2, y - 6, width + 4, 12, 3));
  label(pen, text, x, y, align, style);
}

/** `text` shortened to about `room` pixels, so that it still differs from the `others`. */
export function fitted(pen, text, room, others) {
  const most = Math.floor((text.length * room) / pen.measureText(text).width);
  return shortened(text, Math.max(most, 3), others);
}
