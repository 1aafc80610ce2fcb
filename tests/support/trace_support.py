"""Small recorded runs for the tests of traces and of the viewer."""

import networkx as nx

import weightmax

SMALL = {"network.hidden": [4, 3], "episodes": 60}
ROUGH = {
    "timing.step": 16,
    "timing.spike.jitter": 3,
    "timing.spike.loss": 0.1,
    "timing.reward.delay": 5,
    "timing.reward.jitter": 20,
    "timing.reward.loss": 0.1,
}
AWKWARD_NAMES = ["</script><b>", "=1+1", "[red]\x1b[2J", "/* script */"]


def layered(*hidden):
    """Fully connected, for the multiplexer with one address bit."""
    layers = [["s0", "s1", "s2"], *hidden, ["out"]]
    pairs = zip(layers, layers[1:], strict=False)  # noqa: RUF007
    return nx.DiGraph((u, v) for below, above in pairs for u in below for v in above)


def on_graph(changes=None):
    return {"env.options.address_bits": 1, "learning.rate": 0.02, "episodes": 40} | (changes or {})


def recorded(changes=None, path="trace.msgpack", experiment="mux6", filters=None, **options):
    """The result of a run, and its trace."""
    if experiment == "mux6" and "graph" not in options:
        changes = SMALL | (changes or {})
    simulation = weightmax.Simulation(experiment, changes, **options)
    with weightmax.Recorder(simulation, path, **({"steps": "all"} | (filters or {}))):
        result = simulation.run()
    return result, weightmax.load_trace(path)
