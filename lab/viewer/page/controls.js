// The header, the toolbar, the playback controls and the keyboard.

import { button, byId, element, paragraph } from "./elements.js";
import { filtersOf } from "./filters.js";
import { agentsMatching, GROUPINGS } from "./groups.js";
import { interventions } from "./interventions.js";
import { agents, durationOf, momentAt, realTime, run, sources, stepAt, world } from "./run.js";
import {
  arrange,
  choose,
  chooseNext,
  goTo,
  notify,
  nudge,
  openScene,
  play,
  sceneHolding,
  search,
  seek,
  setFilter,
  state,
} from "./state.js";
import { counted, whole } from "./words.js";

export function writeHeader() {
  const neurons = run.neurons.filter(Boolean).length;
  const others =
    agents.filter((node) => node < world && run.roles[node] !== "sensor").length - neurons;
  const facts = [
    neurons && counted(neurons, "neuron"),
    others && counted(others, neurons ? "other agent" : "agent"),
    counted(sources.length - run.dormant.length, "edge") + (run.dormant.length ? " at first" : ""),
    run.mode,
    neurons && `${run.credit} credit`,
    `${counted(run.step_ticks, "tick")} a step`,
    realTime && `${durationOf(1)} a tick`,
    `seed ${run.seed}`,
  ];
  document.title = byId("title").textContent = byId("title").title = run.title || "A weightmax run";
  byId("facts").textContent = byId("facts").title = facts.filter(Boolean).join(" · ");
  byId("score-name").textContent = run.curves.score.name;
  byId("notes").append(
    ...run.warnings.map((text) => paragraph(`Warning: ${text}`, "warning")),
    ...run.notes.map((text) => paragraph(text)),
  );
  run.scenes.forEach((scene, place) => {
    const inside = interventions.filter(({ tick }) => tick && sceneHolding(tick) === place);
    const names = inside.map(({ name }) => name).join(", ");
    const remark = names ? element("span", "intervention", ` ${names}`) : "";
    byId("scenes").append(button("", () => openScene(place), scene.title, remark));
  });
  byId("grouping").append(...GROUPINGS.map((name) => new Option(`by ${name}`, name)));
  byId("grouping").hidden = GROUPINGS.length === 1;
}

/** The controls that depend on the window. */
export function openControls({ scene, place }) {
  Object.assign(byId("slider"), { min: scene.start, max: scene.end });
  [...byId("scenes").children].forEach((each, i) => each.setAttribute("aria-pressed", i === place));
  const option = ({ name, count }, i) =>
    new Option(`${i ? "" : "all "}${name} (${whole(count)})`, name);
  byId("filter").replaceChildren(...filtersOf(scene).map(option));
}

export function drawControls({ time, playing, filter, arrangement, selected, notice }) {
  byId("clock").textContent = `step ${whole(stepAt(time))} · ${momentAt(Math.floor(time))}`;
  byId("slider").value = time;
  byId("play").setAttribute("aria-label", playing ? "Pause" : "Play");
  if (byId("filter").value !== filter.name) byId("filter").value = filter.name;
  if (byId("grouping").value !== arrangement.grouping)
    byId("grouping").value = arrangement.grouping;
  const alone = arrangement.centre !== undefined;
  byId("neighbours").setAttribute("aria-pressed", alone);
  byId("neighbours").disabled = !alone && selected.agent === undefined && !selected.chain;
  if (byId("notice").textContent !== notice) byId("notice").textContent = notice;
}

function toggleNeighbours() {
  const { scene, arrangement, selected } = state;
  const centre = selected.chain ? scene.receiver[selected.chain.row] : selected.agent;
  arrange(arrangement.grouping, arrangement.centre === undefined ? centre : undefined);
}

function goToTypedStep(text) {
  const digits = text.replace(/[\s,_]/g, "");
  if (/^\d+$/.test(digits)) goTo(digits * run.step_ticks);
  else
    notify(`“${text}” is not a step; type a whole number, such as ${whole(stepAt(state.time))}.`);
}

/** `zoom` takes a factor for the network. */
export function listenToControls(zoom) {
  const stride = (event) => (event.shiftKey ? run.step_ticks : 1);
  const clicks = {
    play: () => play(!state.playing),
    back: (event) => nudge(-stride(event)),
    forward: (event) => nudge(stride(event)),
    previous: () => chooseNext(-1),
    next: () => chooseNext(1),
    neighbours: toggleNeighbours,
    "zoom-in": () => zoom(1.6),
    "zoom-out": () => zoom(1 / 1.6),
    "zoom-fit": () => zoom(0),
    "open-legend": () => byId("all-marks").showModal(),
  };
  for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
  byId("all-marks").onclick = ({ currentTarget }) => currentTarget.close();
  byId("slider").oninput = ({ target }) => seek(+target.value);
  byId("speed").onchange = ({ target }) => (state.speed = +target.value);
  byId("filter").onchange = ({ target }) => setFilter(target.value);
  byId("grouping").onchange = ({ target }) => arrange(target.value);
  byId("step").onkeydown = ({ key, target }) => {
    if (key === "Enter") goToTypedStep(target.value);
  };
  byId("search").oninput = ({ target }) => search(target.value);
  byId("search").onkeydown = ({ key, target }) => {
    const [agent] = target.value.trim() ? agentsMatching(target.value) : [];
    if (key !== "Enter" || agent === undefined) return;
    target.value = "";
    choose({ agent });
    byId("inspector").querySelector(".title").focus();
  };

  const keys = {
    " ": clicks.play,
    ArrowLeft: clicks.back,
    ArrowRight: clicks.forward,
    Escape: () => choose(),
    "/": () => byId("search").focus(),
    n: clicks.next,
    p: clicks.previous,
    o: toggleNeighbours,
    "+": clicks["zoom-in"],
    "=": clicks["zoom-in"],
    "-": clicks["zoom-out"],
    0: clicks["zoom-fit"],
    "?": clicks["open-legend"],
  };
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    // A key that means something to the focused control is left to it.
    const typing = target.matches("select, input:not([type=range]), dialog, dialog *");
    const taken = typing || (key === " " && target.matches("button, summary"));
    if (taken || !keys[key] || event.altKey || event.metaKey || event.ctrlKey) return;
    event.preventDefault();
    keys[key](event);
  });
}
