// Clicking, hovering, dragging and scrolling over a drawn panel.

import { byId } from "./elements.js";
import { effectOf, momentOf } from "./interventions.js";
import { clamp } from "./numbers.js";
import { run } from "./run.js";
import { choose, seek, state } from "./state.js";

const SLIP = 4; // pixels that a click may move and not be a drag

function tipFor({ agent, row, intervention, text }) {
  const { scene } = state;
  if (text !== undefined) return text;
  if (intervention)
    return `${intervention.name}: ${effectOf(intervention)} ${momentOf(intervention)}`;
  if (row === undefined) return run.names[agent];
  return [`${scene.describe(row)}: ${scene.route(row)}`, scene.troubleOf(row)]
    .filter(Boolean)
    .join(", ");
}

function showTip(text, { clientX, clientY }) {
  const tip = Object.assign(byId("tip"), { hidden: text === undefined, textContent: text ?? "" });
  const left = clamp(clientX + 14, 0, innerWidth - tip.offsetWidth - 8);
  Object.assign(tip.style, { left: `${left}px`, top: `${clientY - 30}px` });
}

export function listenTo(panel) {
  const { canvas } = panel;
  const picked = (event) => panel.pick(state, event.offsetX, event.offsetY);
  let [pressed, dragging] = [undefined, false];
  const hover = (found, event) => {
    showTip(found && tipFor(found), event);
    const selects = [found?.agent, found?.row, found?.intervention].some(
      (each) => each !== undefined,
    );
    canvas.style.cursor = selects ? "pointer" : "";
    const moved = panel.hovered?.point || found?.point;
    panel.hovered = found;
    if (moved) panel.draw(state);
  };
  canvas.onpointerdown = (event) => {
    [pressed, dragging] = [event, false];
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointerleave = (event) => hover(undefined, event);
  canvas.onpointermove = (event) => {
    if (!event.buttons || !pressed || !panel.drag) return hover(picked(event), event);
    dragging ||=
      Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) > SLIP;
    if (!dragging) return;
    hover(undefined, event);
    seek(panel.drag(state, event) ?? state.time);
  };
  canvas.onclick = (event) => {
    const found = picked(event);
    if (dragging || found.stays) return;
    if (found.time === undefined) choose(found);
    else seek(found.time);
  };
  if (!panel.zoom) return;
  canvas.onwheel = (event) => {
    event.preventDefault();
    panel.zoom(state, event.deltaY > 0 ? 0.8 : 1.25, event.offsetX, event.offsetY);
    panel.draw(state);
  };
}
