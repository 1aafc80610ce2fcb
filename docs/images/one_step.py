"""Draws one-step.png, the messages of one step, from a recorded run. Run it from the checkout."""

import tempfile
from pathlib import Path

import weightmax
from weightmax import plots

STEP = 10
CHANGES = {
    "episodes": 30,
    "env.options.address_bits": 1,
    "network": {"hidden": [2], "unit": "signed"},
    "learning.rate": 0.01,
    "timing": {"step": 10, "spike": {"delay": 2}, "reward": {"delay": 5, "jitter": 4}},
}
ROWS = {"s0": 0, "s1": 0.3, "s2": 0.6, "h1.0": 1.6, "h1.1": 2.5, "out0": 3.5, "world": 4.5}
COLORS = {"spike": plots.COLORS[0], "reward": plots.COLORS[1]}
FAINT = "#D4D4D4"
PAPER = {"facecolor": "white", "edgecolor": "none", "pad": 1}

with tempfile.TemporaryDirectory() as folder:
    weightmax.run("mux6", CHANGES, out=Path(folder, "run"), trace=True)
    trace = weightmax.load_trace(Path(folder, "run"))
    events = trace.events(steps=f"{STEP - 2}:{STEP + 4}", kinds=["firing", *COLORS])

figure, axes = plots.figure(size=(10, 4.4))
for event in events.iter_rows(named=True):
    kind, tick, row = event["kind"], event["tick"], ROWS[event["sender"]]
    # Each neuron fires once a step here, so a spike's number, and a receipt, is that of its step.
    ours = event["number"] == STEP
    if kind == "firing":
        axes.plot(tick, row, "o", color=COLORS["spike"] if ours else FAINT, markersize=6)
    else:
        color, end = COLORS[kind] if ours else FAINT, (event["arrives"], ROWS[event["receiver"]])
        arrow = {"arrowstyle": "-|>", "color": color, "linewidth": 1.6 if ours else 0.8}
        drawn = axes.annotate("", end, (tick, row), arrowprops=arrow, zorder=3 if ours else 1)
        drawn.arrow_patch.set_clip_box(axes.bbox)
        drawn.set_in_layout(False)
        if ours and kind == "reward":
            learned = event["learned"]
            axes.plot([end[0], learned], [end[1]] * 2, ":s", color=color, markevery=[1], zorder=4)
            label = f"{event['value']:+.2f} for spike {event['number']}"
            axes.text(learned + 0.4, end[1] + 0.1, label, color=color, bbox=PAPER, zorder=5)

axes.plot([], [], "-o", color=COLORS["spike"], label=f"firing {STEP}, and its spikes")
axes.plot([], [], "-", color=COLORS["reward"], label="the rewards for them")
axes.plot([], [], ":s", color=COLORS["reward"], label="gathering, then learning")
axes.plot([], [], "-o", color=FAINT, label="other steps")
axes.set(xlim=(99, 135), ylim=(-0.3, 4.9), xlabel="tick", xticks=range(100, 136, 5))
axes.set_yticks(list(ROWS.values()), list(ROWS))
figure.legend(loc="outside upper center", ncols=4, frameon=False)
Path(__file__).with_name("one-step.png").write_bytes(plots.pictures(figure)["png"])
