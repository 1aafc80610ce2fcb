"""The compiled engine: one loop that delivers mail and calls each due block's handler."""

from collections.abc import Iterable

from weightmax.agents.contract import Mail
from weightmax.jit.compile import Entry, bind, call
from weightmax.jit.hints import span
from weightmax.jit.structs import Address, Struct, Table
from weightmax.runtime.post.layout import Post
from weightmax.runtime.post.tick import collect, deliver_until_due, dispatch
from weightmax.runtime.society import Society


class Handler(Struct):
    function: Address
    state: Address


class Loop(Struct):
    until: int
    mail: Mail
    handlers: Table[Handler]
    """By block."""


@Entry
def run_ticks(post: Post, loop: Loop) -> None:
    mail = loop.mail
    while True:
        deliver_until_due(post, loop.until)
        if post.due_count == 0:
            return
        for index in span(0, post.due_count):
            block = post.due[index]
            collect(post, block, post.boxes[block].due, mail)
            call(loop.handlers[block].function, loop.handlers[block].state, mail)
            dispatch(post, block, mail)


class CompiledEngine:
    def __init__(self, society: Society) -> None:
        self.society = society
        handlers = Handler.table(max(society.blocks) + 1)
        for block, nodes in society.blocks.items():
            handler = society.agents[nodes[0]].handler
            handlers["function"][block], handlers["state"][block] = handler
        self._loop = Loop(mail=society.new_mail(society.blocks), handlers=handlers)
        self._run = bind(run_ticks.address, society.post.address, self._loop.address)

    def drive(self, stops: Iterable[int]) -> None:
        """Run through the tick of each stop in turn, or until an agent asks for a pause."""
        for stop in stops:
            self._loop.until = stop
            self._run()
            self.society.check()
