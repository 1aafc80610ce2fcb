"""Reading the state in a checkpoint of format 1, which was a dump of release 0.1.0's memory.

Any other run reaches such a checkpoint by replay. A paced one cannot, so it goes on with what its
agents had learned and their optimizers' state. The messages that were under way count as lost.
"""

from collections.abc import Mapping

import numpy as np

from weightmax.agents.contract import NEVER
from weightmax.agents.neuron import Neuron
from weightmax.jit.structs import State
from weightmax.runtime.society import Society

_NEURON_ROWS = ("weights", "mean", "mean_square")
_NEURON_NUMBERS = ("beta1_power", "beta2_power", "firings", "next_beat", "waiting")


def state_from_dump(dump: Mapping[str, State], society: Society) -> dict[str, State]:
    """What a new `society` should be restored to."""
    state = society.state()
    for node, agent in society.agents.items():
        old, new = dump[str(node)], state[str(node)]
        if isinstance(agent, Neuron):
            new |= {name: old[name][:, : agent.place.inputs + 1] for name in _NEURON_ROWS}
            new |= {name: old[name] for name in _NEURON_NUMBERS}
            continue
        for old_name, array in old.items():
            name = old_name.replace("stage.", "env.")
            if name == "fired_at" and not new[name].size:  # now kept only where credit goes by time
                continue
            for column in array.dtype.names or ():
                new[f"{name}.{column}"] = array[column]
            if name == "offers":
                new["bids"] = array["bid"]
            is_number = array.ndim == 0 and name in new
            new[name] = array.reshape(new[name].shape) if is_number else array

    old, post = dump["post"], state["post"]
    boxes, now = old["boxes"], old["now"]
    post |= {name: old[name] for name in ("now", "delivered", "expired", "firings")}
    post["lost"] = old["sent"] - old["delivered"]
    post["agents.alarm_at"] = np.where(boxes["alarm_at"] > now, boxes["alarm_at"], NEVER)
    post["agents.alarm"], post["agents.newest_spike"] = boxes["alarm"], boxes["newest_spike"]
    return state
