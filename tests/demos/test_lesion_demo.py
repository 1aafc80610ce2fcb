import numpy as np

from weightmax.demos import lesion


def test_the_two_runs_of_a_seed_part_only_at_the_lesion():
    hit, intact = (lesion.train(0, share, 400) for share in (0.5, 0))
    assert (hit.silent.sum(), intact.silent.sum()) == (4, 0)
    assert np.array_equal(hit.outgoing[: lesion.STAGES + 1], intact.outgoing[: lesion.STAGES + 1])
    moved = hit.outgoing[-1] != hit.outgoing[lesion.STAGES]
    assert moved.tolist() == (~hit.silent).tolist()


def test_it_ends_in_a_figure_and_a_statement(tmp_path, capsys):
    lesion.main(tmp_path, False, seeds=2, episodes=200)
    assert (tmp_path / "lesion.png").stat().st_size > 10_000
    assert "The lesion takes the return from" in capsys.readouterr().out
