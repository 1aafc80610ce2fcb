// The side panel: the window as a whole, one agent or one message. Names are only ever text nodes.

const MOST_ROWS = 100;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const paragraph = (text, className = "") => element("p", className, text);
const heading = (text, remark = "") => element("h3", "", text, element("small", "", remark));
const moneyColour = (value) => (value < 0 ? colour.loss : colour.gain);
const weightColour = (value) => (value < 0 ? colour.negative : colour.positive);

function gauge(value, most, style) {
  const bar = element("i", "");
  const half = most ? (50 * Math.abs(value)) / most : 0;
  Object.assign(bar.style, {
    width: `${half}%`,
    left: `${value < 0 ? 50 - half : 50}%`,
    background: style,
  });
  return element(
    "span",
    "gauge",
    element("span", "track", bar),
    signed(+value.toPrecision(Math.abs(value) < 1 ? 2 : 3)),
  );
}

/** Rows of bars, the largest first. An item is `{ name, values, picks }`, with a colouring for each value. */
function bars(items, colourings) {
  const most = colourings.map((_, i) => largest(items.map(({ values }) => values[i])));
  const sorted = items.toSorted((a, b) => Math.abs(b.values[0]) - Math.abs(a.values[0]));
  const roomy = colourings.length === 1 && items.some(({ name }) => name.length > 8);
  const rows = sorted.slice(0, MOST_ROWS).map(({ name, values, picks }) => {
    const gauges = values.map((value, i) => gauge(value, most[i], colourings[i](value, picks)));
    const row = element("div", `row link ${roomy ? "wide" : ""}`, element("span", "name", name), ...gauges);
    row.title = name;
    row.onpointerdown = () => choose(picks);
    return row;
  });
  return items.length > MOST_ROWS
    ? [...rows, paragraph(`and ${whole(items.length - MOST_ROWS)} more`)]
    : rows;
}

const agentItem = (agent, ...values) => ({ name: run.names[agent], values, picks: { agent } });

function arrayView([name, values]) {
  if (values.length <= 4) return [paragraph(`${name}: ${values.map(rounded).join(", ")}`)];
  const most = largest(values) || 1;
  const columns = values.map((value) => {
    const column = element("i", "");
    Object.assign(column.style, {
      height: `${(100 * Math.abs(value)) / most}%`,
      background: weightColour(value),
    });
    return column;
  });
  const extent = `${rounded(Math.min(...values))} to ${rounded(Math.max(...values))}`;
  return [
    paragraph(`${name}: ${values.length} values from ${extent}`),
    element("div", "columns", ...columns),
  ];
}

function overview({ scene }) {
  const messages = range(scene.count).filter((row) => scene.kind[row] !== FIRING);
  const kinds = KINDS.map((name, kind) => [scene.ofKind(kind).length, name]).filter(
    ([count]) => count,
  );
  const troubles = [
    [messages.filter((row) => scene.fate[row] === LOST).length, "lost"],
    [messages.filter((row) => scene.fate[row] === EXPIRED).length, "expired"],
    [sum(scene.misplaced), "credited to the wrong firing"],
  ].filter(([count]) => count);
  const earners = agents
    .filter((node) => run.roles[node] === "hidden")
    .map((node) => agentItem(node, sum(scene.earnings(node, Infinity).values())));
  return [
    element("div", "title", counted(scene.messages, "message")),
    paragraph(
      kinds.map(([count, name]) => counted(count, name).replace(" ", "\u00a0")).join(" · "),
    ),
    paragraph(troubles.map(([count, what]) => `${whole(count)} ${what}`).join(" · "), "alert"),
    paragraph(
      "Click an agent for its weights and earnings, or a message for its causes and consequences.",
    ),
    ...(earners.length
      ? [
          heading("Earnings", "of hidden agents in this window"),
          element("div", "list", ...bars(earners, [moneyColour])),
        ]
      : []),
  ];
}

function agentDetails({ scene, time, agent }) {
  const [role, snapshot] = [run.roles[agent], scene.snapshotAt(time)];
  const [weights, traces, norms] = ["weights", "traces", "norms"].map((name) =>
    scene.read(name, snapshot),
  );
  const asOf = `as step ${whole(Math.ceil(scene.snapshotTicks[snapshot] / run.step_ticks))} starts`;
  const what =
    role === "hidden" || role === "output"
      ? `${role} ${run.neurons[agent] ? "neuron" : "agent"}`
      : role;
  const parts = [
    element("div", "title", run.names[agent]),
    paragraph(norms[agent] ? `${what} · outgoing norm ${rounded(norms[agent])}` : what),
  ];
  const firing = scene.lastFiring(agent, time);
  if (firing !== undefined) {
    const chance = run.neurons[agent] ? ` with p = ${rounded(scene.probability[firing])}` : "";
    parts.push(
      paragraph(
        `last fired ${rounded(scene.value[firing])}${chance} at tick ${whole(scene.tick[firing])}`,
      ),
    );
  }
  const earnings = scene.earnings(agent, time);
  const inputs = inputsOf.get(agent) ?? [];
  const [payers, state] = [[...earnings], scene.stateOf(agent, snapshot)];
  if (scene.weighs[agent]) {
    const items = inputs.map((edge) => agentItem(run.sources[edge], weights[edge], traces[edge]));
    const colourings = run.neurons[agent] ? [weightColour, () => colour.spike] : [weightColour];
    for (const item of items) item.values.length = colourings.length;
    parts.push(
      heading(run.neurons[agent] ? "Weights and trace" : "Weights", asOf),
      element("div", "list", ...bars(items, colourings)),
    );
  }
  if (state.length) parts.push(heading("State", asOf), ...state.flatMap(arrayView));
  if (role !== "sensor" && agent < world) {
    parts.push(
      heading("Earnings", `${signed(sum(earnings.values()))} so far in this window, by payer`),
    );
    parts.push(
      element(
        "div",
        "list",
        ...bars(
          payers.map(([payer, total]) => agentItem(payer, total)),
          [moneyColour],
        ),
      ),
    );
  }
  return parts;
}

function messageDetails({ scene, chain }) {
  const { row } = chain;
  const [kind, fate, number] = [scene.kind[row], scene.fate[row], whole(scene.number[row])];
  const arrival = fate === LOST ? "lost on the way" : `arrives at ${whole(scene.due[row])}`;
  const about = {
    [SPIKE]: `its spike ${number}`,
    [REWARD]:
      run.credit === "action tick"
        ? `pays for the action fired at tick ${number}`
        : `pays for spike ${number}`,
    [RESET]: "an episode starts",
    [LETTER]: `number ${number}, holding ${counted(scene.cause[row], "value")}`,
  };
  const parts = [
    element("div", "title", scene.describe(row)),
    paragraph(`${scene.route(row)} · ${about[kind]}`),
    paragraph(`sent at tick ${whole(scene.tick[row])}, ${arrival}`),
  ];
  if (fate === EXPIRED) parts.push(paragraph("expired: it came too late to be credited", "alert"));
  if (scene.misplaced[row]) {
    parts.push(
      paragraph(`credited to the wrong firing: spike ${whole(scene.credited[row])}`, "alert"),
    );
  }
  const sides = [
    ["Causes", causesOf(scene, row), chain.causes],
    ["Consequences", consequencesOf(scene, row), chain.consequences],
  ];
  for (const [title, direct, all] of sides) {
    const item = (each) => ({
      name: scene.route(each),
      values: [contribution(scene, each)],
      picks: { row: each },
    });
    parts.push(
      heading(
        title,
        all.size
          ? `${whole(direct.length)} direct, ${whole(all.size)} in all`
          : "none in this window",
      ),
    );
    parts.push(
      element(
        "div",
        "list",
        ...bars(direct.map(item), [(_, picks) => colourOf(scene, picks.row)]),
      ),
    );
  }
  if (sides.some(([, direct]) => direct.some((each) => scene.kind[each] === SPIKE))) {
    parts.push(paragraph("A spike's bar is its value times its weight."));
  }
  return parts;
}

class Inspector {
  box = document.getElementById("inspector");
  drawnFor = [];

  draw(state) {
    const { scene, time, agent, chain, playing } = state;
    const needs = [scene, chain, agent, agent === undefined || Math.floor(time)];
    const changed = needs.findIndex((value, i) => value !== this.drawnFor[i]);
    const onlyTime = changed === 3;
    if (changed < 0 || (onlyTime && playing && performance.now() - this.drawnAt < 250)) return;
    [this.drawnFor, this.drawnAt] = [needs, performance.now()];
    const scrollers = () => [this.box, ...this.box.querySelectorAll(".list")];
    const scrolled = scrollers().map((each) => each.scrollTop);
    this.box.replaceChildren(
      ...(chain ? messageDetails : agent === undefined ? overview : agentDetails)(state),
    );
    scrollers().forEach((each, i) => (each.scrollTop = onlyTime ? scrolled[i] : 0));
  }
}
