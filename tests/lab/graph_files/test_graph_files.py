"""Graph files as tools write them give the network that is in memory, or a clear refusal."""

import contextlib
import csv
import io
import itertools
import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from graph_support import TINY, edges, network, refusal, shape, workbook, written
from hypothesis import given, settings
from hypothesis import strategies as st

import weightmax
from weightmax import InputError, read_graph
from weightmax.envs.text import table_files
from weightmax.graph_files.loading import MOST_BYTES
from weightmax.runtime.graph.convert import from_networkx

FORMATS = ["graphml", "gml", "json", "csv", "tsv", "gexf"]


def loaded(name, text, **settings):
    return shape(network(written(name, text), **settings))


def saved(graph, kind):
    name = f"net.{kind}"
    if kind == "json":
        return written(name, json.dumps(nx.node_link_data(graph, edges="edges")))
    if kind in ("csv", "tsv"):
        keys = sorted({key for *_, own in graph.edges(data=True) for key in own})
        text = io.StringIO()
        rows = [[u, v, *map(own.get, keys)] for u, v, own in graph.edges(data=True)]
        dialect = "excel" if kind == "csv" else "excel-tab"
        csv.writer(text, dialect).writerows([["source", "target", *keys], *rows])
        return written(name, text.getvalue())
    getattr(nx, f"write_{kind}")(graph, name)
    return name


def numbered():
    graph = nx.DiGraph([(10, 5), (3, 5), (2, 5), (2, 6), (10, 6), (5, 6), (6, 5), (6, 7), (5, 7)])
    graph.edges[2, 5].update(delay=3, loss=0.25)
    graph.edges[5, 7].update(reward_jitter=2, initial_weight=-1e-05)
    return graph


CLEAN = nx.DiGraph([("a", "b", {"delay": 3, "loss": 0.25}), ("b", "c", {"delay": 1200})])


@pytest.fixture
def clean():
    return shape(from_networkx(CLEAN))


@pytest.mark.parametrize("kind", FORMATS)
def test_a_file_gives_the_run_of_the_graph_in_memory(kind):
    expected = weightmax.Simulation(TINY, graph=numbered()).run().fingerprint
    file = saved(numbered(), kind)
    simulation = weightmax.Simulation(TINY, {"network.graph": file})
    assert simulation.blueprint.topology.names[:3] == ["2", "3", "10"]
    assert simulation.run().fingerprint == expected
    assert weightmax.Simulation(TINY, graph=read_graph(file)).run().fingerprint == expected


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("delay", ["3", 3.0, " 3 "])
def test_a_delay_may_be_text_or_have_a_point(kind, delay):
    graph = numbered()
    graph.edges[2, 5]["delay"] = delay
    assert shape(network(saved(graph, kind))) == shape(from_networkx(numbered()))


NAMES = st.text("ab1 0,;\"'<&é=[\\", min_size=1, max_size=4).filter(lambda s: s == s.strip())
ATTRIBUTES = st.fixed_dictionaries(
    {},
    optional={
        "delay": st.integers(1, 10**6),
        "reward_loss": st.floats(0, 1),
        "initial_weight": st.floats(-1e30, 1e30),
    },
)


@settings(max_examples=20)
@given(st.lists(NAMES, min_size=2, max_size=6, unique=True), st.data())
def test_any_graph_survives_every_format_in_any_order(names, data):
    node = st.sampled_from(names)
    drawn = data.draw(st.dictionaries(st.tuples(node, node), ATTRIBUTES, max_size=10))
    drawn = [(*pair, own) for pair, own in ({(names[0], names[1]): {}} | drawn).items()]
    roles = {"sensors": names[:1], "outputs": names[1:2]}
    expected = shape(from_networkx(nx.DiGraph(drawn), **roles))
    shuffled = nx.DiGraph(data.draw(st.permutations(drawn)))
    for kind in FORMATS:
        assert shape(network(saved(shuffled, kind), **roles)) == expected, kind


@pytest.mark.parametrize("kind", [*FORMATS[:4], "gexf"])
@settings(max_examples=40)
@given(st.floats(0, 1), st.integers(0, 30), st.sampled_from(["", *'"[]{},<\n\0-', "null", " 1"]))
def test_a_damaged_file_never_crashes_a_reader(kind, where, cut, inserted):
    text = Path(saved(numbered(), kind)).read_text()
    at = int(where * len(text))
    with contextlib.suppress(InputError):
        names, *_ = loaded(f"cut.{kind}", text[:at] + inserted + text[at + cut :])
        assert len(set(names)) == len(names)


def graphml(keys, body, direction="directed"):
    return (
        '<?xml version="1.0"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns" '
        f'xmlns:y="http://www.yworks.com/xml/graphml">{keys}'
        f'<graph edgedefault="{direction}">{body}</graph></graphml>'
    )


@pytest.mark.parametrize("scope", ['for="edge"', 'for="all"', ""])
def test_graphml_key_defaults_apply(scope):
    text = graphml(
        f'<key id="d" {scope} attr.name="delay" attr.type="int"><default>5</default></key>'
        '<key id="u" for="node" attr.name="unit" attr.type="string"><default/></key>',
        '<node id="a"/><node id="b"/><node id="c"/><edge source="a" target="b"/>'
        '<edge source="b" target="c"><data key="d">2.0</data></edge>',
    )
    assert loaded("net.graphml", text)[3:] == ({"delay": ["5.0", "2.0"]}, {})


def test_key_defaults_apply_to_a_graph_that_networkx_read():
    key = '<key id="d" for="edge" attr.name="delay" attr.type="int"><default>5</default></key>'
    text = graphml(key, '<node id="a"/><node id="b"/><edge source="a" target="b"/>')
    graph = nx.read_graphml(written("net.graphml", text))
    assert from_networkx(graph).edge_attributes["delay"].tolist() == [5]


KEYS = (
    '<key id="d" for="edge" attr.name="Delay" attr.type="double"/>'
    '<key id="l" for="edge" attr.name="loss" attr.type="string"/>'
    '<key id="weight" for="edge" attr.name="weight" attr.type="double"/>'
)


def drawn(node, extra=""):
    return "".join(node.format(id=9 - i, name=name) for i, name in enumerate("abc")) + (
        f'<edge id="e" source="9" target="8" {extra}><data key="d">3.0</data>'
        '<data key="l">0.25</data><data key="weight">1.0</data></edge>'
        f'<edge id="e" source="8" target="7" {extra}><data key="d">1200</data>'
        '<data key="l"/></edge>'
    )


YED_KEY = '<key id="g" for="node" yfiles.type="nodegraphics"/>'
YED_NODE = (
    '<node id="{id}"><data key="g"><y:ShapeNode><y:Geometry x="1" y="2"/>'
    "<y:NodeLabel>{name}<y:LabelModel/></y:NodeLabel></y:ShapeNode></data></node>"
)
GEPHI = graphml(
    KEYS + '<key id="label" for="node" attr.name="label" attr.type="string"/>',
    drawn('<node id="{id}"><data key="label">{name}</data></node>', 'directed="true"'),
    "undirected",
)
AS_SAVED = {
    "gephi.graphml": GEPHI,
    "bom.GRAPHML": "\ufeff" + GEPHI.replace("\n", "\r\n"),
    "utf16.graphml": GEPHI.encode("utf-16"),
    "yed.graphml": graphml(
        KEYS + YED_KEY, f'<node id="frame"><graph>{drawn(YED_NODE)}</graph></node>'
    ),
    "cytoscape.xml": graphml(
        KEYS + '<key id="SUID" attr.name="SUID"/><key id="name" for="node" attr.name="name"/>',
        drawn('<node id="{id}"><data key="name">{name}</data></node>'),
    ),
    "gephi.gml": '\ufeffCreator "graph [ 1e5"\r\ngraph\r\n[\r\nnode [ id 2 label "c" ]\r\n'
    'node [ id 0 label "a" graphics [ x 1.5 ] ] node [ id 1 label "b" ]\r\n'
    "edge [ id 0 source 0 target 1 value 1.0 directed 1 delay 3 loss 2.5E-1 ]\r\n"
    'edge [ id 1 source 1 target 2 directed 1 delay "1200" ] ]',
    "igraph.gml": 'graph [ directed 1 node [ id 0 name "a" ] node [ id 1 name "b" ] node [ id 2 '
    'name "c" ] edge [ source 0 target 1 delay 3 loss 25e-2 ] edge [ source 1 target 2 '
    "delay 12e2 ] ]",
    "d3.json": '\ufeff{"nodes": [{"name": "c"}, {"name": "b"}, {"name": "a"}], "links": [{"source":'
    ' 2, "target": 1, "delay": 3, "loss": 0.25}, {"source": 1, "target": 0, "delay": 1200}]}',
    "networkx.cyjs": json.dumps(nx.cytoscape_data(CLEAN)),
    "gephi.json": '{"nodes": [{"key": "a"}, {"key": "b"}, {"key": "c"}], "edges": [{"source": "a",'
    ' "target": "b", "attributes": {"delay": 3, "loss": 0.25}}, {"source": "b", "target": "c", '
    '"attributes": {"delay": 1200, "loss": null}}]}',
    "gephi.gexf": '<gexf xmlns="http://www.gexf.net/1.3"><graph defaultedgetype="directed">'
    '<attributes class="edge"><attribute id="0" title="delay" type="integer"><default>1200'
    '</default></attribute><attribute id="1" title="loss" type="double"/></attributes><nodes>'
    '<node id="0" label="a"/><node id="1" label="b"/><node id="2" label="c"/></nodes><edges>'
    '<edge source="0" target="1" weight="2"><attvalues><attvalue for="0" value="3"/><attvalue '
    'for="1" value="0.25"/></attvalues></edge><edge source="1" target="2"/></edges></graph></gexf>',
    "list.json": json.dumps(list(CLEAN.edges(data=True))),
    "networkx.edgelist": "\n".join(nx.generate_edgelist(CLEAN)),
    "pandas.csv": ",source,target,delay,loss\n0,a,b,3.0,0.25\n1,b,c,1200.0,NaN\n",
    "excel.csv": "\ufeffMy net;;;\r\n;;;\r\nSource;Target;Delay;Loss\r\na;b;3;0,25\r\n\r\n"
    "b;c;1.200;\r\n;;;\r\n",
    "english.csv": 'sep=,\nFrom,To,delay (ticks),loss,\na,b,3.0,0.25,\nb,c,"1,200",,\n',
    "gephi.csv": "Source,Target,Type,Id,Label,Weight,delay,loss\n"
    "a,b,Directed,0,,1.0,3,0.25\nb,c,Directed,1,,1.0,1200,\n",
    "r.csv": '"","pre","post","delay","loss"\n"1","a","b",3,0.25\n"2","b","c",1200,NA\n',
    "typed.txt": '# source, target, delay, loss, note\ra, "b", 3, .25, "x,\ry"\r# c, a\r  \r'
    'b , c, 1 200,, 5" disk',
    "joined.tsv": "source\ttarget\tdelay\tloss\na\tb\t3\t0,25\n"
    "source\ttarget\tdelay\tloss\nb\tc\t1200",
}


@pytest.mark.parametrize("name", AS_SAVED)
def test_files_as_tools_save_them(name, clean):
    assert loaded(name, AS_SAVED[name]) == clean


NODES = '<node id="a"/><node id="b"/>'
EDGE = '<edge id="e" source="a" target="b"/>'
GML = 'graph [ {} node [ id 0 label "a" ] node [ id 1 label "b" ] {} ]'
GML_EDGE = "edge [ source 0 target 1 ] "
FORWARD, BACKWARD = {("a", "b")}, {("b", "a")}


def arrowed(ends):
    return graphml(YED_KEY, f"{NODES}{EDGE[:-2]}><data><y:Arrows {ends}/></data></edge>")


def arrowed_gml(graphics):
    return GML.format("directed 1", f"edge [ source 0 target 1 graphics [ {graphics} ] ]")


def gexf(default="", own=""):
    parts = f"<nodes>{NODES}</nodes><edges>{EDGE[:-2]} {own}/></edges>"
    return f"<gexf><graph {default}>{parts}</graph></gexf>"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("n.gml", arrowed_gml('sourceArrow "standard"'), BACKWARD),
        ("n.gml", arrowed_gml('arrow "first"'), BACKWARD),
        ("n.gml", arrowed_gml('arrow "both"'), FORWARD | BACKWARD),
        ("n.gml", arrowed_gml('targetArrow "standard"'), FORWARD),
        ("n.gml", GML.format("", GML_EDGE), FORWARD | BACKWARD),
        ("n.graphml", arrowed('source="delta" target="none"'), BACKWARD),
        ("n.graphml", arrowed('source="delta" target="delta"'), FORWARD | BACKWARD),
        ("n.graphml", graphml("", NODES + EDGE, "undirected"), FORWARD | BACKWARD),
        *[
            (
                "n.graphml",
                graphml("", f'<node id="f"><graph {inner}>{NODES}{EDGE}</graph></node>', outer),
                expected,
            )
            for outer, inner, expected in [
                ("directed", 'edgedefault="undirected"', FORWARD | BACKWARD),
                ("undirected", 'edgedefault="directed"', FORWARD),
                ("undirected", "", FORWARD | BACKWARD),
            ]
        ],
        ("n.gexf", gexf(), FORWARD | BACKWARD),
        ("n.gexf", gexf(own='type="directed"'), FORWARD),
        ("n.gexf", gexf('defaultedgetype="directed"', 'type="mutual"'), FORWARD | BACKWARD),
        ("n.json", '{"directed": false, "edges": [["a", "b"]]}', FORWARD | BACKWARD),
        ("n.csv", "source,target,Type\na,b,Undirected\n", FORWARD | BACKWARD),
        ("n.csv", "source,target,directed\na,b,FALSE\n", FORWARD | BACKWARD),
        ("n.txt", "# Undirected graph\na b 1\n", FORWARD | BACKWARD),
    ],
)
def test_an_edge_points_as_its_author_meant(name, text, expected):
    assert set(read_graph(written(name, text)).edges()) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("n.gml", GML.format('directed 1 node [ id 7 label "box" isGroup 1 ]', GML_EDGE)),
        ("n.graphml", graphml("", f'{NODES}<y:node id="c"/><y:edge source="b" target="a"/>{EDGE}')),
        ("n.graphml", graphml("", f'{NODES}{EDGE}<data key="x"><node id="c"/></data>')),
        ("n.graphml", graphml("", f'<node id="a"><y:graph/></node><node id="b"/>{EDGE}')),
        (
            "n.cyjs",
            '{"elements": {"nodes": [{"data": {"id": "a", "parent": "box"}}, {"data": {"id": "b"}},'
            ' {"data": {"id": "box"}}], "edges": [{"data": {"source": "a", "target": "b"}}]}}',
        ),
    ],
)
def test_frames_and_other_programs_elements_are_no_part_of_the_graph(name, text):
    graph = read_graph(written(name, text))
    assert (set(graph), set(graph.edges())) == ({"a", "b"}, FORWARD)


@pytest.mark.parametrize(
    ("name", "text", "settings"),
    [
        ("n.csv", "1,2,1\n2,30,1\n", {}),
        ("n.csv", "My graph;;\n1;2;0,5\n2;30;1\n", {}),
        ("n.txt", "# Edges from left to right\n#Nodes: 3\n1 2 1\n\n  2   30 1 # last\n", {}),
        ("n.txt", "# Nodes: 3\n# ToNodeId\tFromNodeId\n2\t1\n30\t2\n", {}),
        ("n.edgelist", "# target source\n2 1\n30 2\n", {}),
        ("n.edgelist", "1 2 {}\n2 30 {'colour': 'dark red'}\n", {}),
        ("n.edges", "% asym positive\n1 2\t4\n2 30\t5\n", {}),
        ("n.txt", "1.000e+00 2.000e+00 5e-01\n2.000e+00 3.000e+01 1\n", {}),
        ("n.csv", "pre post type\n1\t2\tchemical synapse\n2\t30\t\n", {}),
        ("n.txt", '"pre" "post"\n"1" 1 2\n"2" 2 30\n', {}),
        ("n.csv", "post_pt_root_id,pre_pt_root_id\n2,1\n30,2\n", {}),
        ("n.csv", "partner,cell\n2,1\n30,2\n", {"columns": ["Cell", "partner"]}),
        ("n.csv", "partner,cell\n2,1\n30,2\n", {"columns": [1, 0]}),
        ("n.csv", "1,2,NaN\n2,30,5\n", {}),
        ("n.txt", "1 pp 2\n2 pp 30\n", {"columns": [0, 2]}),
        ("n.json", '[{"from": 1, "to": 2}, {"from": 2, "to": 30}]', {}),
        ("n.json", '[["1", 2], [2, 30, 0.5]]', {}),
        ("n.json", "[[1, 2], [2, 30]]", {"columns": [0, 1]}),
    ],
)
def test_edge_lists_as_they_are_published(name, text, settings):
    assert edges(network(written(name, text), **settings)) == {("1", "2"), ("2", "30")}


def test_a_first_row_is_not_lost_for_looking_like_a_header_or_a_comment():
    for text in ["#a,b,1\nb,c,2\n", "a,b,n/a\nb,c,2\n"]:
        assert read_graph(written("n.csv", text), columns=[0, 1]).number_of_edges() == 2


def test_a_small_graph_with_one_edge_from_each_node_is_not_taken_for_row_numbers():
    topology = network(written("n.txt", "0 3 1\n1 3 4\n2 3 1\n3 4 2\n"))
    assert (topology.names, topology.sensors) == ([*"01234"], 3)


def test_long_ids_stay_whole():
    ids = [720575940600000001 + i for i in range(7)]
    pairs = list(itertools.pairwise(ids))
    file = written("n.csv", "".join(f"{pre},{post}\n" for pre, post in pairs))
    assert network(file).names == network(np.array(pairs)).names == list(map(str, ids))
    with pytest.raises(InputError, match="rounded"):
        network(nx.path_graph([int(float(own + 10**6 * (own % 10))) for own in ids], nx.DiGraph))


def test_a_workbook_is_read_as_its_table_would_be(clean):
    header = ["Neuron 1", "Neuron 2", "delay", "loss"]
    rows = [["My net"], [], header, ["a", "b", 3, 0.25], ["b", "c", 1200.0]]
    assert shape(network(workbook("n.xlsx", blank=[], notes=[["Read me"]], edges=rows))) == clean
    file = workbook("n.xlsx", edges=rows, tiny=[header, ["007", 2, 1, 1.5e-12]])
    with pytest.raises(InputError, match=r"'edges', 'tiny'; name one in network\.sheet"):
        read_graph(file)
    assert edges(network(file, sheet="tiny"), "loss") == {("007", "2"): 1.5e-12}
    with pytest.raises(InputError, match="is empty"):
        read_graph(workbook("n.xlsx", blank=[]))
    with pytest.raises(InputError, match="line 4: column 'delay' holds 'slow'"):
        read_graph(workbook("n.xlsx", edges=[*rows[:3], ["a", "b", "slow"]]))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("n.graphml", graphml("", NODES + EDGE * 2), "'a' -> 'b' appears 2 times"),
        ("n.graphml", graphml("", EDGE), "source 'a', which is not among the nodes"),
        ("n.graphml", graphml("", NODES + EDGE)[:-9], "line 2"),
        ("n.graphml", graphml("", NODES * 2 + EDGE), "2 nodes are all written 'a'"),
        ("n.graphml", arrowed('source="delta" target="circle"'), "or two of the same shape"),
        (
            "n.graphml",
            graphml("", f'<node id="a"><graph/></node><node id="b"/>{EDGE}'),
            "'a', which is a group's frame",
        ),
        ("n.gexf", graphml("", NODES), "expected <gexf>, found <graphml>"),
        ("n.json", '[{"a": 1, "b": 2}]', "network.columns"),
        ("n.csv", "cell,partner\nb,c\n", "holds 'cell', 'partner'. Set network.columns"),
        ("n.csv", "x,y,count\ny,x,1\nx,z,2\n", "network.columns"),
        ("n.csv", "0,1\na,b\nb,c\n", "network.columns"),
        ("n.csv", "0,5,6\n1,6,7\n2,7,8\n3,7,9\n", "network.columns"),
        ("n.txt", "a b c\nb c\nc d\n", "network.columns"),
        ("n.csv", "Nodes,3\n1,2\n2,3\n", "network.columns"),
        ("n.txt", "a pp b\nb pp c\n", "network.columns"),
        ("n.edgelist", "a b {}\nb c\n", "does not end in {...}"),
        ("n.csv", "pre,post\n7.20576E+17,7.20575E+17\n", "a long id that has been rounded"),
        ("n.csv", "pre;post\n7,20576E+11;5\n", "rounded"),
        ("n.csv", "pre,post\n720575940612345000,720575940612346000\n", "rounded"),
        ("n.json", '[[7.205759406123457e+17, 1], [1, "o"]]', "rounded"),
        ("n.gml", GML.format("directed 1", GML_EDGE * 2), "'a' -> 'b' appears 2 times"),
        ("n.gml", "graph [\nnode [ id 0 ]\n@", "on line 3"),
        ("n.json", '{"nodes": [],\n"edges": [}', "line 2"),
        ("n.json", '{"edges": [{"source": 1, "target": 2, "delay": true}]}', "delay = True"),
        ("n.json", "[[0, 1], [1, 0]]", "a matrix or a list of edges"),
        ("n.json", '[["a", "b"], ["b", "c"], ["B", "d"]]', "there is also a node 'b'"),
        ("n.csv", ",b,1.5\n,c,2.5\n", "every edge needs both its nodes"),
        ("n.json", "{}", '"edges" or "links"'),
        ("n.json", "[]", "no edges"),
        ("n.csv", "source,target\na,b\n\na,b\n", "'a' -> 'b' on line 4 appears 2 times"),
        ("n.csv", "source,target,delay\na,b,1\nb,c,0.3\n", "on line 3 has delay = 0.3"),
        ("n.csv", "source;target;delay\na;b;1.200\n", "line 2: column 'delay' holds '1.200'"),
        ("n.csv", 'source,target,delay\na,b,"1,200"\n', "decimals or between thousands"),
        ("n.csv", "source,target,loss\na,b,0,25\n", "line 2: '25' is in column 4"),
        ("n.csv", "source,target,dealy\na,b,2\n", "Did you mean 'delay'?"),
        ("n.csv", "source,target,delay (ms)\na,b,2\n", "Times are in ticks"),
        ("n.csv", 'source,target,x\na,b,"1\n2"\nTotal,,3\n', "line 4: column 'target' is empty"),
        ("n.csv", 'source,target\na,"b\nb,c\n', "line 2: a quoted cell does not end"),
        ("n.csv", "source,target\n1,2.0\n2,3\n", "there is also a node '2'"),
        ("n.csv", "source,target\na,b\nb,c\nB,d\n", "line 4: column 'source' holds 'B'"),
        ("n.csv", "source,target\na,b\n#a,b\n", "comments begin with '# '"),
        ("n.csv", "source,target,loss,loss\na,b,0,1\n", "both called 'loss'"),
        ("n.csv", "source,target\n", "no rows"),
        ("n.csv", "", "is empty"),
        ("n.csv", "source,target\né,b\n".encode("cp1252"), "line 2: not UTF-8"),
        ("n.csv", "source,target\na,b\n", "has 1 sensors ('a')"),
        ("n.xlsx", "PK", "not a spreadsheet"),
        ("n.dot", "digraph {}", "export it as one of"),
    ],
)
def test_a_refusal_names_the_file_the_place_and_the_cause(name, text, words):
    assert words in refusal(name, text)


def test_a_missing_file_is_named():
    with pytest.raises(InputError, match=r"cannot read absent\.gml: No such file"):
        read_graph("absent.gml")


def test_a_connectome_runs_once_sensors_and_outputs_are_listed():
    random = np.random.default_rng(0)
    names = [f"{cell}{side}" for cell in ("ASH", "AWC", "AIB", "RIM", "AVA", "NA") for side in "LR"]
    rows = [
        f"{pre},{post},{kind},{random.integers(1, 30)}"
        for kind in ("chemical", "electrical")
        for pre in names
        for post in names
        if random.random() < 0.4
    ]
    fingerprints = set()
    for order in (rows, rows[::-1]):
        file = written("worm.csv", "\n".join(["Pre,Post,Type,Synapses", *order]))
        network = {"graph": file, "sensors": ["ASHL", "ASHR", "AWCL"], "outputs": ["AVAL"]}
        for graph in (None, read_graph(file)):
            simulation = weightmax.Simulation(TINY | {"network": network}, graph=graph)
            fingerprints.add(simulation.run().fingerprint)
    topology = simulation.blueprint.topology
    assert len(fingerprints) == 1
    assert graph.is_multigraph() and (topology.source == topology.target).any()
    assert "initial_weight" not in topology.edge_attributes


def test_synapse_counts_become_weights_when_asked_for():
    file = written("n.csv", "pre;post;kind;Count\na;b;chemical;2,5\na;b;peptide;4\n")
    topology = network(file, scale_weights=False, weight_attribute="count")
    assert topology.edge_attributes["initial_weight"].tolist() == [6.5]


@pytest.mark.parametrize(
    ("name", "limit"), [("n.gml", MOST_BYTES), ("n.csv", table_files.MOST_BYTES)]
)
def test_a_huge_file_is_refused_unread(name, limit):
    with Path(name).open("wb") as file:
        file.truncate(limit + 1)
    with pytest.raises(InputError, match=f"the limit is {limit >> 20:,} MiB"):
        read_graph(name)
