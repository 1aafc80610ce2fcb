"""The post: all that lies between agents.

**A tick** has the same order under every engine (`tick.py`). `deliver` moves what is due from the
calendar to the mailboxes. Then, for each block that this woke, the engine calls `collect` to fill
its `Mail`, runs its handler, and calls `dispatch` to send the outbox. No delay is 0, so nothing
that one handler does can reach another in the same tick, and their order does not matter.

**Addresses.** Agents sit in blocks of up to sixteen, and an agent's address is `16 * block + lane`.
Each block has one `Mailbox`. The sensors have the first blocks, and the world sends their spikes.

**Steady channels** always take the same time and lose nothing, so their messages travel together.
A `Line` stands for all of them that leave one block (for spikes) or reach it (for rewards) with one
delay. What crosses a line in one tick is a `Batch`, with a place for each lane, and is one event.

- A batch of spikes is stored once, in its line's row of `Post.held`. Consumers read their inputs
  from there when they are about to fire (`spikes.py`).
- A payment is added to the batches of its suppliers' lines (`rewards.py`). Sums are float64, so
  that how rewards were grouped does not show in the float32 that a neuron learns from.

A `Segment` says which inputs of a block lie side by side just as the lanes of a line do, so that
they can be read or paid as one vector. On an irregular graph, each input is looked up by itself,
in tables that have a **slot** for each input of each agent.

**Any other channel** has jitter, loss or a capacity, will be changed by an intervention, or carries
letters. It has a lane in a `ChannelGroup`, which draws the fates of sixteen messages at once
(`channels.py`, and `extra_delay.py` for queues, distributions and order). Each message that
survives is one event, and each such edge has its own place in `held`.

Rewards that have arrived wait for their payee, summed by label (`rewards.py`, `waiting.py`).

For example, take 20 sensors, layers of 64 and 32, and an output, with every delay 1. The sensors
are blocks 0 and 1, and the layers are blocks 2 to 5 and 6 to 7. When the first layer fires, its
2,048 spikes are 4 batches. A tick later they are stored in 4 rows of `held`, and wake blocks 6 and
7. Each of those copies the 4 rows and a bias into one row of inputs, which its 16 lanes share.
When they pay, their 2,048 rewards are summed into 4 batches, one for each block of the first layer.

None of this changes any message: with a loss too small ever to happen, each travels by itself, and
the run is the same. `wiring.py` builds the tables, and `snapshot.py` stores what is under way.
"""
