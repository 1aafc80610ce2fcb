// Starting the page: its panels are drawn again whenever the state changes.

import { followAddress } from "./address.js";
import { stateCanvas, weightCanvas } from "./agent_details.js";
import { drawControls, listenToControls, openControls, writeHeader } from "./controls.js";
import { Curves, normPlot, scorePlot, statePlot, weightPlot } from "./curves.js";
import { byId } from "./elements.js";
import { Inspector } from "./inspector.js";
import { writeLegend } from "./legend.js";
import { Network } from "./network.js";
import { listenTo } from "./pointer.js";
import { run } from "./run.js";
import { choose, onChange, seek, state } from "./state.js";
import { Raster, Sequence } from "./strips.js";

const network = new Network(byId("network"));
const sequence = new Sequence(byId("sequence"));
const raster = new Raster(byId("raster"));
const inspector = new Inspector();
const panels = [
  network,
  sequence,
  raster,
  new Curves(byId("returns"), scorePlot),
  new Curves(byId("norms"), normPlot),
  new Curves(weightCanvas, weightPlot),
  new Curves(stateCanvas, statePlot),
];

function drawPage() {
  drawControls(state);
  for (const panel of [inspector, ...panels]) panel.draw(state);
}

onChange((what) => {
  const { scene, time, selected } = state;
  if (what === "scene") {
    for (const strip of [sequence, raster]) strip.open(scene, time);
    openControls(state);
    writeLegend(scene);
  } else if (what === "selection") {
    if (selected.chain) sequence.fit(scene, selected.chain);
    const node = selected.chain ? scene.receiver[selected.chain.row] : selected.agent;
    if (network.layout?.places[node]) network.layout.bringIntoView(node);
  }
  drawPage();
});

writeHeader();
await followAddress();
panels.forEach(listenTo);
listenToControls((factor) => {
  const { layout } = network;
  const { x, y } = layout.places[state.selected.agent] ?? {};
  layout.zoom(factor, x, y);
  drawPage();
});
new ResizeObserver(drawPage).observe(network.canvas);

// For the browser's console, and for tests.
window.viewer = { run, state, network, sequence, choose, seek, readyAt: performance.now() };
