import weightmax


def test_a_result_and_its_folder_say_what_was_derived_and_where_the_weights_came_from():
    changes = {"episodes": 5, "timing.min_step": None, "timing.spike.delay": 3}
    first = weightmax.run("mux6", changes)
    assert (first.derived["timing.step"], first.derived["learning.critic"]) == (12, False)
    assert not {"learning.rate", "episodes"} & first.derived.keys()
    assert first.start is None
    weightmax.run("mux6", changes, start_from=first, out="second")
    second = weightmax.load_run("second")
    assert second.derived == first.derived
    assert first.fingerprint in second.start
