import pytest

import weightmax
from weightmax.demos import economy


def test_the_stages_add_up_to_the_run():
    changes = {economy.PRICE: 0.01}
    runs = economy.train("mux6", changes, range(2), 100)
    whole = weightmax.run("mux6", changes | {"episodes": 300}, seed=1)
    assert runs.returns[1].mean() == pytest.approx(whole.mean_return)
    assert runs.active[1].mean() == pytest.approx(whole.metrics["active_share"], abs=0.01)
    assert runs.returns[1, economy.USUAL] == pytest.approx(runs.usual_results[1].final_return)


@pytest.mark.slow
def test_a_price_brings_a_collapse_that_a_budget_avoids():
    priced, budgeted = (
        economy.train("mux6", changes, range(1), 80_000).returns[0]
        for changes in ({economy.PRICE: 3e-3}, {economy.BUDGET: 0.3})
    )
    assert priced.max() > 0.9 > 0.5 > priced[-1] and budgeted[-1] > 0.9
