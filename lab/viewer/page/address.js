// Keeping the page's address in step with its state, so that a link or a reload restores it.
//
// Each new selection is a new entry in the browser's history; anything else rewrites the current
// entry. An address looks like `#tick=4807.5&agent=h1.3&show=lost+rewards`.

import { byId } from "./elements.js";
import { filtersOf } from "./filters.js";
import { GROUPINGS } from "./groups.js";
import { interventions } from "./interventions.js";
import { agents, run, stepAt } from "./run.js";
import {
  arrange,
  choose,
  goTo,
  notify,
  notInPage,
  onChange,
  openScene,
  sceneHolding,
  setFilter,
  state,
} from "./state.js";

/** A message is known by its tick and ends, and by its place among those that share them. */
function alike(scene, tick, sender, receiver) {
  return scene
    .sentBy(sender)
    .filter((row) => scene.tick[row] === tick && scene.receiver[row] === receiver);
}

function messageKey(scene, row) {
  const parts = [scene.tick[row], scene.sender[row], scene.receiver[row]];
  return [...parts, alike(scene, ...parts).indexOf(row)].join("-");
}

function messageWithKey(scene, key) {
  const [tick, sender, receiver, place] = key.split("-").map(Number);
  return sender in agents && receiver in agents
    ? alike(scene, tick, sender, receiver)[place]
    : undefined;
}

function currentAddress() {
  const { scene, time, selected, filter, arrangement } = state;
  const entries = {
    tick: Math.floor(time * 1000) / 1000,
    agent: run.names[selected.agent],
    message: selected.chain && messageKey(scene, selected.chain.row),
    intervention: selected.intervention?.name,
    show: filter === filtersOf(scene)[0] ? undefined : filter.name,
    group: arrangement.grouping === "depth" ? undefined : arrangement.grouping,
    around: run.names[arrangement.centre],
  };
  const address = new URL(location);
  address.hash = new URLSearchParams(
    Object.entries(entries).filter(([, value]) => value !== undefined),
  );
  return address.href;
}

/** The place of the current entry among this page's, and of the last. */
const entry = { current: history.state?.entry ?? 0, last: history.state?.entry ?? 0 };
let [restoring, pending, timer] = [false, undefined, undefined];

/** Browsers refuse frequent rewrites, so one waits until the state has rested. */
function writePending() {
  clearTimeout(timer);
  if (pending) history.replaceState({ entry: entry.current }, "", pending);
  pending = undefined;
}

function record(what) {
  if (restoring) return;
  if (what === "selection") {
    writePending();
    if (currentAddress() !== location.href) {
      entry.last = ++entry.current;
      history.pushState({ entry: entry.current }, "", currentAddress());
    }
  } else {
    clearTimeout(timer);
    [pending, timer] = [currentAddress(), setTimeout(writePending, 150)];
  }
  showButtons();
}

function travel(entries) {
  writePending();
  history.go(entries);
}

function showButtons() {
  byId("earlier").disabled = entry.current === 0;
  byId("later").disabled = entry.current >= entry.last;
}

/** The first window with an intervention in it, or else the last. */
function usualScene() {
  const places = interventions.filter(({ tick }) => tick).map(({ tick }) => sceneHolding(tick));
  return places.find((place) => place >= 0) ?? run.scenes.length - 1;
}

async function restore() {
  [restoring, pending] = [true, undefined];
  const asked = new URLSearchParams(location.hash.slice(1));
  const time = asked.has("step")
    ? asked.get("step") * run.step_ticks
    : Number(asked.get("tick") ?? NaN);
  const place = sceneHolding(time);
  await openScene(place < 0 ? usualScene() : place, place < 0 ? undefined : time);

  const named = (key) => agents.find((node) => run.names[node] === asked.get(key));
  const picks = {
    agent: named("agent"),
    row: asked.has("message") ? messageWithKey(state.scene, asked.get("message")) : undefined,
    intervention: interventions.find(({ name }) => name === asked.get("intervention")),
  };
  // A page of one agent's messages opens on its neighbourhood.
  const followed = agents.filter((node) => run.kept.agents[node]);
  const alone = !asked.size && followed.length === 1 ? followed[0] : undefined;
  picks.agent ??= alone;
  setFilter(asked.get("show"));
  const grouping = GROUPINGS.includes(asked.get("group")) ? asked.get("group") : "depth";
  arrange(grouping, named("around") ?? alone);
  const wantsSelection = ["agent", "message", "intervention"].some((key) => asked.has(key));
  await choose(picks);
  if (place >= 0) await goTo(time);
  if (place < 0 && Number.isFinite(time)) notify(notInPage(stepAt(time)));
  else if (wantsSelection && Object.values(picks).every((each) => each === undefined))
    notify("What the link selects is not in this page.");
  restoring = false;
  showButtons();
}

/** Show what the address says, now and whenever it changes. */
export async function followAddress() {
  await restore();
  onChange(record);
  addEventListener("popstate", () => {
    // An address that was typed in is a new entry, and has no state.
    if (!history.state) history.replaceState({ entry: (entry.last = entry.current + 1) }, "");
    entry.current = history.state.entry;
    entry.last = Math.max(entry.last, entry.current);
    restore();
  });
  history.replaceState({ entry: entry.current }, "");
  byId("earlier").onclick = () => travel(-1);
  byId("later").onclick = () => travel(1);
}
