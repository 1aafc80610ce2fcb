import pytest

import weightmax
from weightmax.demos import worm


def test_the_wiring_is_whole_and_the_populations_are_the_cells_meant():
    wiring = weightmax.read_graph(worm.EXPERIMENT["network"]["graph"], directed=True)
    assert (len(wiring), wiring.number_of_edges()) == (309, 2961)
    real, control = (worm.train(0, rewire, 20).graph for rewire in (False, True))
    assert (real.out_degree("s0"), real.in_degree("out0")) == (24, 39)
    assert dict(real.in_degree) == dict(control.in_degree) and real.edges != control.edges


@pytest.mark.slow
def test_it_ends_in_a_figure_and_a_statement(tmp_path, capsys):
    worm.main(tmp_path, False, seeds=2, episodes=200)
    assert (tmp_path / "worm.png").stat().st_size > 10_000
    assert "The cells that earned most are" in capsys.readouterr().out


@pytest.mark.slow
def test_the_worm_learns():
    assert worm.train(0, False, 40_000).result.final_return > 0.8
