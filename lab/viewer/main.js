// The page's state, and the controls that change it.

const byId = (id) => document.getElementById(id);
const state = { scene: undefined, time: 0, playing: false, agent: undefined, chain: undefined };
const network = new Network("network");
const sequence = new Sequence("sequence", layers);
const raster = new Raster("raster", layers.slice(0, -1));
const panels = [network, sequence, raster, returnCurve(), await normCurves()];
const inspector = new Inspector();
const opened = new Map();

function draw() {
  if (!state.scene) return;
  const step = Math.floor(state.time / run.step_ticks);
  byId("clock").textContent = `step ${whole(step)} · tick ${whole(Math.floor(state.time))}`;
  byId("slider").value = state.time;
  byId("play").ariaLabel = state.playing ? "Pause" : "Play";
  for (const panel of [...panels, inspector]) panel.draw(state);
}

function seek(time) {
  state.time = clamp(time, state.scene.start, state.scene.end - 1e-3);
  draw();
}

/** Select `{ agent }`, `{ row }` or nothing, or move to `{ time }`. */
function choose({ agent, row, time } = {}) {
  const { scene } = state;
  if (time !== undefined) return seek(time);
  Object.assign(state, { agent, chain: row === undefined ? undefined : chainOf(scene, row) });
  if (state.chain) {
    state.playing = false;
    sequence.fit(scene, state.chain);
    return seek((scene.tick[row] + scene.endOf(row)) / 2);
  }
  draw();
}

let playback;
function play(playing) {
  const { scene } = state;
  if (playing && state.time >= scene.end - 1e-2) state.time = scene.start;
  state.playing = playing;
  // A usual journey takes half a second, unless a step would then take more than ten.
  const ticksPerSecond = Math.max(2 * scene.latency, run.step_ticks / 10);
  let before = performance.now();
  const frame = () => {
    if (!state.playing) return;
    const now = performance.now();
    const time =
      state.time + (Math.min(now - before, 200) / 1000) * ticksPerSecond * byId("speed").value;
    [before, state.playing] = [now, time < scene.end];
    seek(time);
    playback = requestAnimationFrame(frame);
  };
  cancelAnimationFrame(playback);
  playback = requestAnimationFrame(frame);
  draw();
}

/** An early moment with many messages in mid-flight, rewards above all. */
function livelyMoment(scene) {
  const from = Math.min(scene.start + run.round_trip, (scene.start + scene.end) / 2);
  const to = Math.min(from + 30 * run.step_ticks, (from + scene.end) / 2);
  const rows = scene
    .during(from, to)
    .slice(0, 20000)
    .filter((row) => scene.kind[row] !== FIRING && scene.kind[row] !== RESET);
  const bustle = new Map([[scene.start, 0]]);
  for (const row of rows) {
    const [sent, journey] = [scene.tick[row], scene.endOf(row) - scene.tick[row]];
    const worth = scene.strength(row) ** 2 * (scene.payment[row] ? 5 : 1);
    const beat = Math.ceil(scene.latency / 4);
    for (let time = sent - (sent % beat) + 0.55; time < sent + journey * 0.8; time += beat) {
      if (time > sent + journey * 0.2) bustle.set(time, (bustle.get(time) ?? 0) + worth);
    }
  }
  return nearest(bustle.keys(), (time) => -bustle.get(time), 1);
}

async function openScene(place) {
  if (!opened.has(place)) opened.set(place, await Scene.open(run.scenes[place]));
  const scene = opened.get(place);
  const time = livelyMoment(scene);
  Object.assign(state, { scene, playing: false, chain: undefined });
  Object.assign(byId("slider"), { min: scene.start, max: scene.end });
  [...byId("scenes").children].forEach((button, i) => (button.ariaPressed = i === place));
  sequence.open(scene, time);
  raster.open(scene);
  writeLegend(scene);
  seek(time);
}

function writeLegend(scene) {
  const has = (kind) => scene.ofKind(kind).length > 0;
  const weighted = run.neurons.includes(true);
  const entries = [
    [has(SPIKE), "dot", "spike", "spike"],
    [has(REWARD), "diamond", "gain", "reward"],
    [has(REWARD), "diamond", "loss", "negative reward"],
    [has(LETTER), "square", "letter", "letter"],
    [weighted, "line", "positive", "weight +"],
    [weighted, "line", "negative", "weight −"],
  ];
  const items = entries
    .filter(([shown]) => shown)
    .map(([, shape, style, text]) => {
      const mark = element("i", shape);
      mark.style.color = colour[style];
      return element("li", "", mark, text);
    });
  const remarks = [
    weighted && "size: outgoing norm",
    run.sources.length > MOST_EDGES_DRAWN && `the ${whole(MOST_EDGES_DRAWN)} strongest edges`,
  ];
  byId("legend").replaceChildren(
    ...items,
    ...remarks.filter(Boolean).map((text) => element("li", "", text)),
  );
}

function writeHeader() {
  const neurons = run.neurons.filter(Boolean).length;
  const others =
    agents.filter((node) => node < world && run.roles[node] !== "sensor").length - neurons;
  const facts = [
    neurons && counted(neurons, "neuron"),
    others && counted(others, neurons ? "other agent" : "agent"),
    counted(run.sources.length, "edge"),
    run.mode,
    neurons && `${run.credit} credit`,
    `${counted(run.step_ticks, "tick")} a step`,
    `seed ${run.seed}`,
  ];
  document.title = byId("title").textContent = run.title || "A weightmax run";
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
  byId("notes").append(
    ...run.warnings.map((text) => paragraph(`Warning: ${text}`, "warning")),
    ...run.notes.map((text) => paragraph(text)),
  );
  run.scenes.forEach(({ title }, place) => {
    byId("scenes").append(
      Object.assign(element("button", "", title), { onclick: () => openScene(place) }),
    );
  });
}

function listenTo(panel) {
  const { canvas } = panel;
  const picked = (event) => panel.pick(state, event.offsetX, event.offsetY) ?? {};
  canvas.onclick = (event) => choose(picked(event));
  canvas.onpointerleave = () => (byId("tip").hidden = true);
  canvas.onpointermove = (event) => {
    if (event.buttons && panel.timeAt)
      return seek(clamp(panel.timeAt(event.offsetX), panel.from, panel.from + panel.span));
    const { agent, row } = picked(event);
    const text =
      row === undefined
        ? run.names[agent]
        : `${state.scene.describe(row)}: ${state.scene.route(row)}`;
    Object.assign(byId("tip"), { hidden: text === undefined, textContent: text ?? "" });
    const left = Math.min(event.clientX + 14, innerWidth - byId("tip").offsetWidth - 8);
    Object.assign(byId("tip").style, { left: `${left}px`, top: `${event.clientY - 28}px` });
    canvas.style.cursor = text === undefined ? "" : "pointer";
  };
  if (panel.zoom) {
    canvas.onwheel = (event) => {
      event.preventDefault();
      panel.zoom(state, event.deltaY > 0 ? 1.25 : 0.8);
      draw();
    };
  }
}

function listen() {
  const nudge = (ticks) => {
    state.playing = false;
    seek(state.time + ticks);
  };
  panels.forEach(listenTo);
  byId("play").onclick = () => play(!state.playing);
  byId("back").onclick = () => nudge(-1);
  byId("forward").onclick = () => nudge(1);
  byId("slider").oninput = (event) => seek(+event.target.value);
  onresize = draw;
  onkeydown = (event) => {
    const stride = event.shiftKey ? run.step_ticks : 1;
    const action = {
      " ": () => play(!state.playing),
      ArrowLeft: () => nudge(-stride),
      ArrowRight: () => nudge(stride),
      Escape: () => choose(),
    }[event.key];
    if (!action || event.altKey || event.metaKey || event.target === byId("speed")) return;
    event.preventDefault();
    action();
  };
}

writeHeader();
await openScene(run.scenes.length - 1);
listen();
// For the browser's console, and for tests.
window.viewer = { run, state, network, sequence, choose, seek, readyAt: performance.now() };
