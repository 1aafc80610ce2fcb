"""A trio channel that holds one item for one receiver, at half the cost of a memory channel."""

import trio
from trio.lowlevel import Abort, Task, current_task, reschedule, wait_task_rescheduled


def _stay(_: object) -> Abort:
    return Abort.FAILED


class OneItemChannel[Item](trio.abc.ReceiveChannel[Item]):
    """`receive` cannot be cancelled, so no tick is left half done: `close` is what ends it."""

    def __init__(self) -> None:
        self._item: Item | None = None
        self._receiver: Task | None = None
        self._closed = False

    def send_nowait(self, item: Item | None) -> None:
        """The last item must have been received."""
        self._item = item
        if receiver := self._receiver:
            self._receiver = None
            reschedule(receiver)

    def close(self) -> None:
        self._closed = True
        self.send_nowait(self._item)

    async def receive(self) -> Item:
        if self._item is None and not self._closed:
            self._receiver = current_task()
            await wait_task_rescheduled(_stay)
        item, self._item = self._item, None
        if item is None:
            raise trio.EndOfChannel
        return item

    async def aclose(self) -> None:
        self.close()
