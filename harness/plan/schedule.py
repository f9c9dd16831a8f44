"""The order in which a cluster takes tasks, and how long many GPUs then need."""

import heapq
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from harness.plan.tasks import Task

Seconds = Callable[[Task], float]


def _children(tasks: list[Task]) -> dict[Task, list[tuple[Task, float]]]:
    """For each task, those that wait for it, and the share of its work after which they can start."""
    by_name, children = {task.stage.name: task for task in tasks}, defaultdict(list)
    for task in tasks:
        if task.inputs and (parent := by_name.get(task.stage.source.name)):
            unneeded = parent.end - max(task.inputs)
            children[parent].append((task, min(1, max(0, 1 - unneeded / max(parent.amount, 1)))))
    return children


def chain_seconds(tasks: list[Task], seconds: Seconds) -> dict[Task, float]:
    """From each task's start to the end of all that waits for it, if nothing had to queue."""
    children, chains = _children(tasks), dict[Task, float]()

    def chain(task: Task) -> float:
        if task not in chains:
            own = seconds(task)
            chains[task] = max([own, *(share * own + chain(child) for child, share in children[task])])
        return chains[task]

    return {task: chain(task) for task in tasks}


def longest_first(tasks: list[Task], seconds: Seconds) -> list[Task]:
    """Evaluations come first, since they are short and give results. Then come the longest chains."""
    chains = chain_seconds(tasks, seconds)
    return sorted(tasks, key=lambda task: (not task.stage.is_evaluation, -chains[task]))


@dataclass
class Schedule:
    """In seconds. No order can beat either of the last two."""

    wall: float
    shared_evenly: float
    longest_chain: float


def simulate(tasks: list[Task], seconds: Seconds, slots: int) -> Schedule:
    """Whenever one of `slots` is free, it takes the first task that is ready."""
    order, children = longest_first(tasks, seconds), _children(tasks)
    rank = {task: number for number, task in enumerate(order)}
    waiting = {child for own in children.values() for child, _ in own}
    ready = [rank[task] for task in order if task not in waiting]
    events: list[tuple[float, int]] = []  # a time, and a task's rank, or -1 for a slot that comes free
    now, free = 0.0, slots
    while ready or events:
        while ready and free:
            task, free = order[heapq.heappop(ready)], free - 1
            heapq.heappush(events, (now + seconds(task), -1))
            for child, share in children[task]:
                heapq.heappush(events, (now + share * seconds(task), rank[child]))
        now = events[0][0]
        while events and events[0][0] == now:
            if (number := heapq.heappop(events)[1]) < 0:
                free += 1
            else:
                heapq.heappush(ready, number)
    longest = max(chain_seconds(tasks, seconds).values(), default=0)
    return Schedule(now, sum(map(seconds, tasks)) / slots, longest)
