"""Rewards that arrive in one tick are summed as if they had been taken one by one."""

import numpy as np
import pytest

from weightmax import Simulation
from weightmax.runtime.post import snapshot


def one_by_one(rewards, room):
    """A payee finds only its newest sum among those whose labels are equal modulo its `room`."""
    sums, newest, expired = [], {}, 0
    for node, label, amount in rewards:
        found = newest.get((node, label % room[node]))
        if found and found[1] == label:
            found[2:] = found[2] + amount, found[3] + 1
        elif sum(other[0] == node for other in sums) == room[node]:
            expired += 1
        else:
            sums.append([node, label, amount, 1])
            newest[node, label % room[node]] = sums[-1]
    return sorted(sums, key=lambda row: row[0]), expired


@pytest.mark.parametrize("count", [1, 64, 65, 300])
@pytest.mark.parametrize("laps", [1, 3])
def test_with_new_labels_known_ones_and_those_that_share_a_place(count, laps):
    simulation = Simulation("multiplexer", {"network.hidden": [3, 2]})
    post, wiring = simulation.society.post, simulation.society._wiring
    room = post.queues["mask"][wiring.address] + 1
    random = np.random.default_rng(count)
    nodes = random.choice(list(simulation.society.agents)[:5], count)
    labels = random.integers(0, 4, count) + room[nodes] * random.integers(0, laps, count)
    amounts = random.normal(size=count).astype(np.float32)
    sent = {"due": np.zeros(count, int), "node": nodes, "label": labels, "amount": amounts}
    state = snapshot.take(post, wiring) | {f"rewards.{name}": sent[name] for name in sent}
    snapshot.put_back(post, wiring, state)

    simulation.advance(ticks=1)

    state = snapshot.take(post, wiring)
    columns = [state[f"waiting.{name}"].tolist() for name in ("node", "label", "total", "messages")]
    rewards = zip(nodes.tolist(), labels.tolist(), amounts.tolist(), strict=True)
    assert ([*map(list, zip(*columns, strict=True))], post.expired) == one_by_one(rewards, room)
