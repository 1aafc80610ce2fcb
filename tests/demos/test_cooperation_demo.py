import re

import weightmax
from weightmax.demos import cooperation


def test_it_reports_and_draws_what_its_tasks_did(tmp_path, capsys):
    cooperation.main(tmp_path, full=False, episodes=300)
    said = " ".join(capsys.readouterr().out.split())
    tasks = weightmax.load_run(tmp_path / "run")
    assert (tasks.engine, tasks.settings.learning.credit) == ("trio", "aligned")
    assert tasks.settings.learning.trace_decay > 0
    assert f"the team gets {(tasks.final_return + 1) / 2:.0%} of its answers right" in said
    assert "the same bits" in said
    for label in cooperation.ARMS:
        assert re.search(rf"{label} \d+% \d+%", said)
    assert (tmp_path / "cooperation.png").read_bytes().startswith(b"\x89PNG")
    page = tmp_path / "run" / "view.html"
    assert str(page) in said
    assert "h2.7" in page.read_text("utf-8")
