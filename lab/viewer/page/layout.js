// Where the network's agents and edges lie on the screen, under the user's zoom.

import { clamp, largest, sum } from "./numbers.js";
import { run, world } from "./run.js";

const LINE_HEIGHT = 11.5;
const CELL_SHAPE = 3.6; // a cell is this much wider than high, to leave room for a name
const GROUP_GAP = 0.8; // in cells, beside a group that has several columns
const DEEPEST_ZOOM = 40;

/** Each group is a column of cells, or several columns side by side if it is crowded. */
export class Layout {
  scale = 1;
  offset = { x: 0, y: 0 };

  constructor(groups, width, height) {
    Object.assign(this, { width, height });
    const [top, tall] = [10, height - 36];
    const columnsWith = (rows) => groups.map(({ nodes }) => Math.ceil(nodes.length / rows));
    const gapAfter = (columns, i) => (columns[i] > 1 || columns[i + 1] > 1 ? GROUP_GAP : 0);
    const cells = (columns) => sum(columns.map((count, i) => count + gapAfter(columns, i)));
    const fullest = largest(groups.map(({ nodes }) => nodes.length));
    let rows = clamp(Math.floor(tall / LINE_HEIGHT), 1, fullest);
    while (rows < fullest && width / cells(columnsWith(rows)) < (CELL_SHAPE * tall) / rows) rows++;

    const columns = columnsWith(rows);
    const longestName = largest(groups[0].nodes.map((node) => run.names[node].length));
    const left = clamp(44 + 7 * longestName, 70, Math.max(width / 7, 70));
    const cellWidth = (width - left - 60) / Math.max(cells(columns) - 1, 1);
    [this.cells, this.groups] = [[], []];
    let x = left;
    groups.forEach(({ name, nodes }, group) => {
      const filled = Math.ceil(nodes.length / columns[group]);
      const cellHeight = Math.min(tall / filled, nodes[0] === world ? 110 : 58);
      nodes.forEach((node, i) => {
        const column = Math.floor(i / filled);
        this.cells[node] = {
          x: x + column * cellWidth,
          y: top + tall / 2 + ((i % filled) - (filled - 1) / 2) * cellHeight,
          width: group || column ? cellWidth : left,
          height: cellHeight,
          group,
        };
      });
      const across = (columns[group] + gapAfter(columns, group)) * cellWidth;
      const spread = (columns[group] - 1) * cellWidth;
      this.groups.push({ name, nodes, x, spread, across });
      x += across;
    });
    this.move(0, 0);
  }

  /** Shift the view by some pixels, but never off the network. */
  move(dx, dy) {
    const { scale, offset } = this;
    offset.x = clamp(offset.x + dx, this.width * (1 - scale), 0);
    offset.y = clamp(offset.y + dy, this.height * (1 - scale), 0);
    this.places = this.cells.map(({ x, y, width, height, group }, node) => {
      const widest = Math.max((width * scale) / (node < world ? 7 : 4), 5);
      const radius = Math.min(0.42 * height * scale, widest, node < world ? 15 : 24);
      const [screenX, screenY] = [x * scale + offset.x, y * scale + offset.y];
      return {
        x: screenX,
        y: screenY,
        group,
        radius,
        nameRoom: height * scale >= 10.5 ? Math.min(width * scale - 2 * radius - 7, 220) : 0,
        crowded: height * scale < 13,
        inView:
          screenX > -9 && screenX < this.width + 9 && screenY > -9 && screenY < this.height + 9,
      };
    });
  }

  /** The point at `x`, `y` stays where it is. */
  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const before = this.scale;
    this.scale = clamp(before * factor, 1, DEEPEST_ZOOM);
    const shrink = 1 - this.scale / before;
    this.move((x - this.offset.x) * shrink, (y - this.offset.y) * shrink);
  }

  bringIntoView(node) {
    const { x, y, inView } = this.places[node];
    if (!inView) this.move(this.width / 2 - x, this.height / 2 - y);
  }

  /** The four points of a cubic curve. An edge that does not lead onward bends, to stand apart. */
  curve(from, to) {
    const [a, b] = [this.places[from], this.places[to]];
    if (from === to) {
      const reach = 2 * a.radius + 16;
      return [a, ...[-1, 1].map((side) => ({ x: a.x + reach, y: a.y + side * reach * 0.7 })), b];
    }
    const across = b.group - a.group;
    const outward = this.cells[from].y + this.cells[to].y < this.height ? -1 : 1;
    let [dx, dy] = [0, 0];
    if (across === 0 && a.x !== b.x) dy = Math.sign(b.x - a.x) * 8;
    else if (across === 0 && from < world) dx = (a.y < b.y ? 14 : 26) + Math.abs(a.y - b.y) / 5;
    else if (across > 1) dy = outward * Math.min(15 * across, 47);
    else if (across < 0) dy = outward * Math.min(15 - 15 * across, 62);
    const bent = (part) => ({ x: a.x + part * (b.x - a.x) + dx, y: a.y + part * (b.y - a.y) + dy });
    return [a, bent(1 / 3), bent(2 / 3), b];
  }

  /** The point that is a `part` of the way along an edge. */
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
}
