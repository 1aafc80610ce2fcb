// The inspector with a message selected.

import { causesOf, consequencesOf, contribution } from "./causes.js";
import { button, element, heading, paragraph, title } from "./elements.js";
import { LETTER, momentAt, realTime, RESET, REWARD, run, SPIKE } from "./run.js";
import { weighs } from "./snapshots.js";
import { choose } from "./state.js";
import { fieldList, largestFirst, messageColumn, messageItem, table } from "./tables.js";
import { counted, whole } from "./words.js";

export function messageDetails({ scene, selected: { chain } }) {
  const { row } = chain;
  const number = whole(scene.number[row]);
  const about = {
    [SPIKE]: `its spike ${number}`,
    [REWARD]:
      run.credit === "action tick"
        ? `pays for the action fired at tick ${number}`
        : `pays for spike ${number}`,
    [RESET]: "an episode starts",
    [LETTER]: `a letter of ${counted(scene.width[row], "value")}`,
  }[scene.kind[row]];
  const trouble = {
    lost: "lost on the way",
    dropped: "dropped: its channel's queue was full",
    expired: "expired: it came too late to be credited",
    "wrongly credited": `credited to the wrong firing: spike ${whole(scene.credited[row])}`,
  }[scene.troubleOf(row)];
  const end = (realTime ? momentAt : whole)(scene.endOf(row));
  const arrival = scene.isLost(row) ? "" : `, arrives at ${end}`;
  const [from, to] = [scene.sender[row], scene.receiver[row]].map((agent) =>
    button("link", () => choose({ agent }), run.names[agent]),
  );
  return [
    title(scene.describe(row)),
    element("p", "", from, " → ", to, ` · ${about}`),
    paragraph(`sent at ${momentAt(scene.tick[row])}${arrival}`),
    paragraph(trouble ?? "", "alert"),
    ...(scene.kind[row] === LETTER ? letterValues(scene, row) : []),
    ...linkTable("Causes", scene, causesOf(scene, row), chain.causes),
    ...linkTable("Consequences", scene, consequencesOf(scene, row), chain.consequences),
  ];
}

function letterValues(scene, row) {
  const fields = scene.fieldsOf(row);
  const remark = fields.length < scene.width[row] ? "this older trace holds only the first" : "";
  return [heading("Values", remark), fieldList("Values", fields)];
}

function linkTable(name, scene, direct, all) {
  if (!run.kept.everything) return [heading(name, "not known: the trace was filtered")];
  const inAll = `${all.complete ? "" : "over "}${whole(all.size)} in all`;
  const remark = direct.length ? `${whole(direct.length)} direct, ${inAll}` : "none in this window";
  const weighted = direct.some((row) => scene.kind[row] === SPIKE && weighs[scene.receiver[row]]);
  const items = direct.map((row) => messageItem(scene, row, contribution(scene, row)));
  return table(name, remark, largestFirst(items), [
    messageColumn(scene, weighted ? "value × weight" : "value"),
  ]);
}
