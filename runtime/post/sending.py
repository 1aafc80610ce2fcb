"""Taking an agent's outbox into the post."""

from weightmax.agents.contract import NONE, Mail, Status
from weightmax.jit.compile import kernel, routine
from weightmax.jit.hints import rarely, span
from weightmax.runtime.formats.trace_file import EventKind
from weightmax.runtime.post.calendar import Kind, schedule
from weightmax.runtime.post.channels import LOST
from weightmax.runtime.post.layout import Outlet, Post, launch, set_alarm
from weightmax.runtime.post.letters import send_letter
from weightmax.runtime.post.outbox_log import log_outbox
from weightmax.runtime.post.paying import close_tills, send_payments


@routine
def _send_loose_spikes(post: Post, outlet: Outlet, number: int, value: float) -> None:
    for place in span(outlet.first_edge, outlet.first_fanned):
        edge = post.out_edges[place]
        if not post.spike_channels[edge].closed:
            due = launch(post, post.spike_channels[edge], EventKind.SPIKE, number, value, 0)
            if due != LOST:
                schedule(post.calendar, due, Kind.SPIKE, edge, number, due - post.now, value)


@kernel
def _send_spike(post: Post, node: int, number: int, value: float) -> None:
    outlet, now = post.outlets[node], post.now
    for fan in span(outlet.first_fan, outlet.end_fan):
        messages = post.fans[fan].messages
        post.sent += messages
        schedule(post.calendar, now + post.fans[fan].delay, Kind.FAN, fan, number, messages, value)
    if rarely(outlet.first_edge != outlet.first_fanned):
        _send_loose_spikes(post, outlet, number, value)


@routine
def _dispatch_extras(post: Post, node: int, mail: Mail) -> None:
    box = post.boxes[node]
    for index in span(0, mail.posted.count):
        send_letter(post, box, node, mail.posted, index)
    if box.first_letter != 0:  # more than it can read at one wake: the rest wait a tick
        schedule(post.calendar, post.now + 1, Kind.GATHERED, node, 0, 0, 0.0)
    if mail.announce_reset:
        neurons = post.end_neuron - post.first_neuron
        post.sent += neurons
        schedule(post.calendar, post.now + 1, Kind.RESET, node, 0, neurons, 0.0)
    if mail.status != Status.RUNNING and post.status <= Status.PAUSED:
        post.status, post.culprit = mail.status, node


@kernel
def dispatch(post: Post, node: int, mail: Mail) -> None:
    """Send all that an agent's handler wrote."""
    box = post.boxes[node]
    if rarely(post.log.on):
        log_outbox(post, box, node, mail)
    for index in span(0, mail.reward_count):
        if rarely(mail.rewards[index].credited == NONE):
            post.expired += mail.rewards[index].messages
    send_payments(post, box, mail)
    if mail.spike_number != NONE:
        box.newest_spike = mail.spike_number
        post.firings += node < post.end_neuron
        for voice in span(0, box.voices):
            _send_spike(post, box.first_voice + voice, mail.spike_number, mail.spike_values[voice])
    if mail.wake_at != NONE:
        box.alarm_at = max(mail.wake_at, post.now + 1)
        set_alarm(post, node)
    if rarely(mail.posted.count | box.first_letter | mail.announce_reset | mail.status != 0):
        _dispatch_extras(post, node, mail)


@routine
def close_tick(post: Post) -> None:
    close_tills(post)
    if post.log.failed or post.calendar.failed:
        post.status, post.culprit = Status.RAISED, NONE
