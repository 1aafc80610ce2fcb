// What the drawn panels share: colours, a canvas with a cached backdrop, and axes.

const pageStyle = getComputedStyle(document.body);
const colour = Object.fromEntries(
  "page panel line ink faint spike gain loss letter positive negative"
    .split(" ")
    .map((name) => [name, pageStyle.getPropertyValue(`--${name}`).trim()]),
);

function colourOf(scene, row) {
  if (scene.kind[row] === REWARD) return scene.value[row] < 0 ? colour.loss : colour.gain;
  return { [SPIKE]: colour.spike, [RESET]: colour.faint, [LETTER]: colour.letter }[scene.kind[row]];
}

/** Subclasses draw what seldom changes in `drawBackdrop`, and the rest in `drawFrame`. */
class Panel {
  constructor(id) {
    this.canvas = document.getElementById(id);
    this.backdrop = document.createElement("canvas");
    this.drawnFor = [];
  }

  draw(state) {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width || !height) return;
    const size = [width, height, devicePixelRatio];
    if (size.some((value, i) => value !== this.drawnFor[i])) {
      Object.assign(this, { width, height });
      for (const canvas of [this.canvas, this.backdrop]) {
        [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
      }
      this.layOut();
    }
    const needs = [...size, state.scene, ...this.dependsOn(state)];
    if (needs.some((value, i) => value !== this.drawnFor[i])) {
      this.drawnFor = needs;
      this.paint(this.backdrop, (pen) => this.drawBackdrop(pen, state));
    }
    this.paint(this.canvas, (pen) => {
      pen.drawImage(this.backdrop, 0, 0, width, height);
      this.drawFrame(pen, state);
    });
  }

  paint(canvas, draw) {
    const pen = canvas.getContext("2d");
    pen.save();
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.clearRect(0, 0, this.width, this.height);
    Object.assign(pen, {
      font: `11px ${pageStyle.fontFamily}`,
      textBaseline: "middle",
      lineCap: "round",
    });
    draw(pen);
    pen.restore();
  }

  /** Dim all that has been drawn so far. */
  fade(pen, amount) {
    pen.globalCompositeOperation = "destination-out";
    fill(pen, colour.page, amount, () => pen.rect(0, 0, this.width, this.height));
    pen.globalCompositeOperation = "source-over";
  }

  layOut() {}

  /** What is at a point: `{ agent }`, `{ row }`, `{ time }` or nothing. */
  pick() {}
}

function stroke(pen, style, alpha, width, trace) {
  Object.assign(pen, { strokeStyle: style, globalAlpha: alpha, lineWidth: width });
  pen.beginPath();
  trace();
  pen.stroke();
}

function fill(pen, style, alpha, trace) {
  Object.assign(pen, { fillStyle: style, globalAlpha: alpha });
  pen.beginPath();
  trace();
  pen.fill();
}

function line(pen, style, alpha, width, x0, y0, x1, y1) {
  stroke(pen, style, alpha, width, () => {
    pen.moveTo(x0, y0);
    pen.lineTo(x1, y1);
  });
}

function cross(pen, style, x, y, size) {
  line(pen, style, 0.9, 1.2, x - size, y - size, x + size, y + size);
  line(pen, style, 0.9, 1.2, x - size, y + size, x + size, y - size);
}

function label(pen, text, x, y, align, style = colour.faint, room = Infinity) {
  Object.assign(pen, { fillStyle: style, globalAlpha: 1, textAlign: align });
  let shown = text;
  for (
    let kept = Math.min(text.length, 40);
    kept > 1 && pen.measureText(shown).width > room;
    kept--
  ) {
    shown = `${text.slice(0, kept - 1)}…`;
  }
  pen.fillText(shown, x, y);
}

/** A label that stays legible over lines. */
function tag(pen, text, x, y, align, style, room = Infinity) {
  const width = Math.min(pen.measureText(text).width, room);
  const left = x - width * { left: 0, center: 0.5, right: 1 }[align];
  fill(pen, colour.panel, 0.8, () => pen.roundRect(left - 3, y - 7, width + 6, 14, 4));
  label(pen, text, x, y, align, style, room);
}

/** About `count` round numbers from `low` to `high`, at least `finest` apart. */
function roundNumbers(low, high, count, finest = 0) {
  const rough = Math.max((high - low) / count, finest) || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.ceil(low / gap);
  return range(Math.floor(high / gap) - first + 1).map((i) => (first + i) * gap || 0);
}

/** The item with the least `distanceOf`, if that is within `most`. */
function nearest(items, distanceOf, most) {
  let best;
  for (const item of items) {
    const distance = distanceOf(item);
    if (distance < most) [best, most] = [item, distance];
  }
  return best;
}
