"""A matrix gives the same edges in every form, and says which way it was read."""

import networkx as nx
import numpy as np
import pytest
from graph_support import TINY, edges, network, refusal, workbook, written
from scipy import io, sparse

import weightmax
from weightmax import InputError, RunWarning, read_graph

MATRIX = np.array([[0, 2.5, 0, 0], [0, 0, 1, -3], [0, 0, 0, 4], [0, 0, 0, 0]])
WEIGHTS = {(0, 1): 2.5, (1, 2): 1, (1, 3): -3, (2, 3): 4}


def weights(file, **options):
    return {(u, v): own for u, v, own in read_graph(file, **options).edges(data="weight")}


def named(names):
    return {(names[u], names[v]): own for (u, v), own in WEIGHTS.items()}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("0 2.5 0 0\n0 0 1 -3\n0 0 0 4\n0 0 0 0\n", "0123"),
        ("# saved by hand\n0;2,5;0;0\n0;0;1;-3\n0;0;0;4\n0;0;0;0\n", "0123"),
        ("0,1,2,3\n0,2.5,0,0\n0,0,1,-3\n0,0,0,4\n0,0,0,0\n", "0123"),
        (",0,1,2,3\n0,0,2.5,0,0\n1,0,0,1,-3\n2,0,0,0,4\n3,0,0,0,0\n", "0123"),
        (" ,a,b,c,d\na,0,2.5,0,0\nb,0,0, 1 ,-3\nc,0,0,0,4\nd,0,0,0,0\n", "abcd"),
        ("a,b,c,d\n0,2.5,0,0\n0,0,1,-3\n0,0,0,4\n0,0,0,0\n", "abcd"),
        ("a,0,2.5,0,0\nb,0,0,1,-3\nc,0,0,0,4\nd,0,0,0,0\n", "abcd"),
        ('"a" "b" "c" "d"\n"a" 0 2.5 0 0\n"b" 0 0 1 -3\n"c" 0 0 0 4\n"d" 0 0 0 0\n', "abcd"),
        ("pre/post,d,c,b\nc,4,,\nb,-3,1,NA\na,,,2.5\n", "abcd"),
        (",,HEAD,,TAIL,\n,,b,c,d,\nHEAD,a,2.5,,,a\n,b,,1,-3,b\nTAIL,c,,,4,c\n,,b,c,d,\n", "abcd"),
    ],
)
def test_a_matrix_as_text(text, names):
    assert weights(written("n.csv", text)) == named(names)


def test_a_matrix_from_numpy_scipy_or_a_spreadsheet():
    np.save("n.npy", MATRIX)
    np.savez("dense.npz", MATRIX)
    np.savez("two.npz", lengths=MATRIX.T, counts=MATRIX)
    np.savetxt("n.txt", MATRIX)
    sparse.save_npz("sparse.npz", sparse.csc_matrix(MATRIX))
    io.mmwrite("n.mtx", sparse.coo_array(MATRIX))
    workbook("n.xlsx", matrix=MATRIX.tolist())
    written("n.json", str(MATRIX.tolist()))
    for file in ["n.npy", "dense.npz", "n.txt", "sparse.npz", "n.mtx", "n.xlsx", "n.json"]:
        assert weights(file) == named("0123"), file
    assert weights("two.npz", sheet="counts") == named("0123")
    with pytest.raises(InputError, match=r"name one in network\.sheet"):
        read_graph("two.npz")


def test_a_matrix_market_file_may_end_in_a_space():
    text = "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 3 "
    assert weights(written("n.mtx", text)) == {("0", "1"): 3}


def test_arrays_run_as_the_graph_does():
    graph = nx.DiGraph([(0, 3), (1, 3), (2, 3), (2, 4), (3, 4)])
    dense = nx.to_numpy_array(graph, range(5))
    forms = [graph, dense, dense > 0, sparse.csr_array(dense), np.array(graph.edges, float)]
    assert len({weightmax.run(TINY, graph=form).fingerprint for form in forms}) == 1


def test_the_way_round_is_stated_and_can_be_turned(recwarn):
    np.save("n.npy", MATRIX.T)
    with pytest.warns(RunWarning, match=r"rows as sources .* network\.matrix_rows"):
        read_graph("n.npy")
    assert weights("n.npy", matrix_rows="targets") == named("0123")
    roles = {"sensors": [0], "outputs": [3], "ignore": ["weight"]}
    assert not network(MATRIX, matrix_rows="sources", **roles).notes
    assert not network(MATRIX + MATRIX.T, **roles).notes
    assert network(MATRIX + 2 * MATRIX.T, **roles).notes


def test_a_square_of_two_or_three_may_be_a_matrix_or_a_list_of_edges():
    text = "0,1,1\n1,0,1\n0,0,0\n"
    assert "network.matrix_rows" in refusal("n.csv", text)
    assert set(weights("n.csv", matrix_rows="sources")) == {
        ("0", "1"),
        ("0", "2"),
        ("1", "0"),
        ("1", "2"),
    }
    assert set(weights("n.csv", columns=[0, 1])) == {("0", "1"), ("1", "0"), ("0", "0")}


def test_rows_and_columns_can_be_two_sets_of_nodes():
    file = written("n.csv", ",x,y\na,1,0\nb,2,3\n")
    assert weights(file, matrix_rows="sources") == {("a", "x"): 1, ("b", "x"): 2, ("b", "y"): 3}


@pytest.mark.parametrize("rows", ["sources", "targets"])
def test_a_second_matrix_gives_each_edge_its_length(rows):
    turned = np.transpose if rows == "targets" else np.asarray
    np.savetxt("n.txt", turned(MATRIX))
    np.savetxt("lengths.txt", turned(np.arange(16.0).reshape(4, 4)))
    topology = network(
        "n.txt",
        matrix_rows=rows,
        edge_matrices={"length": "lengths.txt"},
        delay_from={"attribute": "length", "per_tick": 3},
    )
    assert edges(topology, "delay") == {("0", "1"): 1, ("1", "2"): 2, ("1", "3"): 2, ("2", "3"): 4}


def test_a_labelled_second_matrix_is_matched_by_name():
    graph, delays = written("n.csv", "source,target\na,b\nb,c\n"), {"delay": "delays.csv"}
    written("delays.csv", ",c,b,a\nb,7,0,0\na,0,5,0\nc,0,0,0\n")
    assert edges(network(graph, edge_matrices=delays), "delay") == {("a", "b"): 5, ("b", "c"): 7}
    written("delays.csv", ",a,b\na,0,5\nb,0,0\n")
    with pytest.raises(InputError, match=r"delays\.csv: it has no cell for the edge 'b' -> 'c'"):
        network(graph, edge_matrices=delays)
    written("delays.csv", "0,5,0\n0,0,7\n0,0,0\n")
    with pytest.raises(InputError, match="label its rows and columns"):
        network(graph, edge_matrices=delays)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("n.txt", "0 1 0 0 1\n1 0 0 0 1\n", "must be square, not of shape (2, 5)"),
        ("n.txt", "0 1 0 0\n1 0 0 0\n0 0 1\n0 0 0 1\n", "line 3: column '3' is empty"),
        ("n.csv", ",a,b\na,0,x\nb,1,0\n", "line 2: column '2' holds 'x'"),
        ("n.csv", ",a,b\na,0,1\nb,1,0\n,1,1\n", "line 4"),
        ("n.csv", ",a,b\na,0,1\nb,1,0\nTotal,1,1\n", "'Total'; remove it"),
        ("n.csv", ",a,b,a\na,0,1,0\nb,1,0,0\n", "2 nodes are all written 'a'"),
        ("n.csv", ",a,b,C\na,0,1,0\nb,0,0,1\nc,0,0,0\n", "row 'c' and the column 'C'"),
        ("n.npy", "not an array", "not an array of numbers"),
        ("n.npz", "PK\x03\x04", "not an array of numbers"),
        ("n.mtx", "%%MatrixMarket matrix coordinate real general\n9999999 9999999 1\n", "limits"),
    ],
)
def test_a_doubtful_matrix_is_refused(name, text, words):
    assert words in refusal(name, text)
