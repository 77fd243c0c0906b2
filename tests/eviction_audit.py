"""Judges each eviction of a history by the preemptor that monoq named for it.

That work must have had the right, must have lacked room without this very victim, and must then
have started. The history shows only some of the room that is reserved, and monoq's view may be old.
So each of these doubts counts in monoq's favour.
"""
import re
from bisect import bisect
from dataclasses import dataclass, replace
from math import inf

from device_manifests import GPU
from history_runs import total

# In seconds: how old the scheduler's view may be, and by how much a write may pass an earlier one.
LAG, OVERTAKING = 5, 1
# After this many seconds, waiting work may have room reserved for a later time.
OVERTAKE_PATIENCE = 30
CAUSE = re.compile(r"for (?:Job )?\S+/(\S+) of queue \S+, by (priority|reclaim)")
# In the order in which they are tested.
FAULTS = ["was not waiting", "had no right to it", "had no use for its room",
          "had victims enough", "had room without it"]


@dataclass(eq=False)
class Eviction:
    """The pods of a gang or job count as one."""
    at: float
    runs: list

    @property
    def victim(self):
        return self.runs[0]

    def takes(self, run):
        return self.victim.is_with(run)

    def named(self):
        """The preemptor's name and its rule, or None."""
        found = CAUSE.search(" ".join(run.cause or "" for run in self.runs))
        return found and found.groups()


def in_queue(path, runs):
    return [each for each in runs if each.is_in(path)]


def on_node(node, runs):
    return [each for each in runs if each.node == node]


def frees_more(loss, others, request):
    """Whether the loss has something of which the others free less than is asked for."""
    return bool(total(loss) & (request - total(others)))


class Moment:
    """The cluster as monoq may have seen it at one time."""

    def __init__(self, audit, near, seen, decided):
        self.audit, self.seen = audit, seen
        self.placed = [each for each in near if each.node and each.started <= seen <= each.ended]
        self.waiting = [each for each in near if each.created <= seen <= each.waits_until()]
        # Its own decisions are known to it before they show.
        known, self.reserved = decided + OVERTAKING, []
        for each in self.waiting:
            node = each.nominated_at(known) or each.nominated_at(seen)
            if not each.is_whole and (node or each.started <= known):
                self.reserved.append(replace(each, node=node or each.node))
        for work in {each.work for each in near
                     if each.is_whole and self.is_under_way(each, known)}:
            self.reserved.append(replace(self.rest_of(work), node=None))

    def is_under_way(self, run, at):
        return run.created <= at and self.seen <= run.ended and (
            run.started <= at or run.nominations or self.audit.preempts_since.get(run, inf) <= at)

    def rest_of(self, work):
        """The pods that a gang or job lacks."""
        job = self.audit.whole[work]
        has = sum(each.work == work and self.seen < each.stopped for each in self.placed)
        return replace(job, pods=max(job.pods - has, 0))

    def staying(self):
        return [each for each in self.placed if self.seen < min(each.stopped, each.ended)]

    def may_reclaim(self, waiter, victim):
        """The queues are guaranteed CPUs, which gives no right to devices."""
        queues = self.audit.queues
        if waiter.request[GPU] and victim.request[GPU]:
            return False
        for path in queues:
            if waiter.is_in(path) == victim.is_in(path):
                continue
            runs = [*self.staying(), waiter] if waiter.is_in(path) else self.placed + self.reserved
            is_above = total(in_queue(path, runs))["cpu"] > queues[path]["guaranteed"]["cpu"]
            if is_above == waiter.is_in(path):
                return False
        return True

    def has_right(self, waiter, victim, rule=None):
        if waiter.queue == victim.queue:
            return rule != "reclaim" and waiter.is_urgent > victim.is_urgent
        return rule != "priority" and self.may_reclaim(waiter, victim)

    def reserved_for_later(self, waiter):
        """In each queue, that may be for one with devices and one without."""
        due = [each for each in self.waiting if each.created <= self.seen - OVERTAKE_PATIENCE + LAG
               and each.work != waiter.work
               and (each.queue != waiter.queue or each.is_urgent >= waiter.is_urgent)]
        wants = [self.rest_of(each.work) if each.is_whole else each for each in due]
        largest = {(each.queue, each.request[GPU]): replace(each, node=None)
                   for each in sorted(wants, key=lambda each: total([each])["cpu"])}
        return list(largest.values())

    def fits_on_nodes(self, waiter, taken):
        places = sum(max(min((room[name] - total(on_node(node, taken))[name]) // amount
                             for name, amount in waiter.request.items()), 0)
                     for node, room in self.audit.room.items())
        elsewhere = on_node(None, taken) + self.reserved_for_later(waiter)
        return places - total(elsewhere)["cpu"] >= waiter.pods

    def fault_of(self, eviction, named, rule, others):
        """An index into FAULTS, or their number if it has none. `others` are its other victims."""
        if named not in self.waiting:
            return 0
        if not self.has_right(named, eviction.victim, rule):
            return 1
        waiter = self.rest_of(named.work) if named.is_whole else named
        request = total([waiter])
        rivals = [each for each in self.staying() + self.reserved if not named.is_with(each)]
        loss = list(filter(eviction.takes, rivals))
        freed = [each for each in self.placed + self.reserved
                 if any(other.takes(each) for other in others)]
        taken = [each for each in rivals if each not in freed]
        full = [path for path in self.audit.queues if named.is_in(path) and any(
            total(in_queue(path, loss))[name]
            and total(in_queue(path, rivals))[name] + request[name] > most
            for name, most in self.audit.queues[path]["max"].items())]
        nodes = self.audit.nodes_for(named, eviction.at)
        shared = {each.node for each in loss if None in (each.node, nodes) or each.node in nodes}
        if not full and not shared:
            return 2
        full = [path for path in full if frees_more(loss, in_queue(path, freed), request)]
        # Of room that is reserved on unknown nodes, a victim may have had just one pod's there.
        least = [replace(each, pods=min(each.pods, 1)) for each in freed]
        shared = [node for node in shared if frees_more(loss, on_node(node, least), request)]
        if not full and not shared:
            return 3
        lacks_quota = any(self.audit.is_over_max(path, [*taken, waiter]) for path in full)
        return 5 if lacks_quota or (shared and not self.fits_on_nodes(waiter, taken)) else 4


class EvictionAudit:
    def __init__(self, history):
        """`history` is the Audit that has read it."""
        self.queues, self.room, self.whole = history.queues, history.room, history.whole
        self.is_over_max, self.evictions = history.is_over_max, history.evictions
        self.runs = [*history.pods.values(), *history.admissions]
        self.bindings = sorted(run.started for run in self.runs if run.node)
        self.event_times = history.event_times
        self.preemptors = {each: self.preemptor_of(each) for each in self.evictions}
        self.preempts_since = {run: each.at for each, run in reversed(self.preemptors.items())}

    def preemptor_of(self, eviction):
        """A job may have waited several times. An eviction may land after the start."""
        name, _ = eviction.named() or (None, None)
        return next((run for run in reversed(self.runs) if run.name == name
                     and run.created <= eviction.at <= run.waits_until() + LAG), None)

    def moments(self, at):
        near = [each for each in self.runs if each.created <= at + OVERTAKING
                and each.ended >= at - LAG]
        times = {at, at - LAG, *(time for each in near for time in (
            each.created, each.started, each.stopped, each.ended) if at - LAG < time < at)}
        return (Moment(self, near, seen, at) for seen in sorted(times, reverse=True))

    @staticmethod
    def nodes_for(preemptor, at, within=OVERTAKING):
        """Where a single pod was nominated, or None if that is not known. A nomination that shows
        only later may have replaced one that was never written."""
        nodes = {preemptor.nominated_at(at), *(node for since, node in preemptor.nominations
                                               if at - LAG <= since <= at + within)} - {None}
        return nodes if nodes and not preemptor.is_whole else None

    def same_plan(self, eviction):
        return [each for each in self.evictions if abs(each.at - eviction.at) <= OVERTAKING
                and self.preemptors[each] is self.preemptors[eviction]]

    def fault_of(self, eviction, preemptor, rule=None, others=()):
        least = 0
        for moment in self.moments(eviction.at):
            least = max(least, moment.fault_of(eviction, preemptor, rule, others))
            if least == len(FAULTS):
                return None
        return FAULTS[least]

    def may_have_lost_writes(self, at):
        """Whether its Events pause, as they do when the leader or the API server fails."""
        times = [at, *(each for each in self.event_times if at < each < at + 2 * LAG), at + 2 * LAG]
        return any(later - earlier > LAG / 2 for earlier, later in zip(times, times[1:]))

    def judge_unnamed(self, eviction):
        if any(run.cause for run in eviction.runs) or not self.may_have_lost_writes(eviction.at):
            return "monoq named no preemptor"
        if all(self.fault_of(eviction, each) for each in self.runs
               if each.created <= eviction.at <= each.waits_until() + OVERTAKING):
            return "nothing that may displace it lacked room"

    def due_at(self, eviction):
        """By when its preemptor must have started, if monoq was binding pods at all."""
        gone = max(run.ended for each in self.same_plan(eviction) for run in each.runs)
        later = self.bindings[bisect(self.bindings, gone + LAG):]
        return later[0] + LAG if later else gone + 2 * LAG

    def has_lost_room(self, preemptor, since, until):
        """Whether work with a right to its room has been given some meanwhile."""
        for each in self.runs:
            times = [each.started, self.preempts_since.get(each, inf),
                     *(at for at, node in each.nominations if node)]
            for at in times:
                if since <= at <= until and any(
                        moment.has_right(each, preemptor) for moment in self.moments(at)
                        if each in moment.waiting):
                    return True
        return False

    def judge(self, eviction):
        """Returns what is wrong with it, or None."""
        if not eviction.named():
            return self.judge_unnamed(eviction)
        (name, rule), preemptor = eviction.named(), self.preemptors[eviction]
        others = [each for each in self.same_plan(eviction) if each is not eviction]
        if fault := self.fault_of(eviction, preemptor, rule, others) if preemptor else FAULTS[0]:
            return f"{name} {fault}"
        if not (preemptor.is_whole or self.nodes_for(preemptor, eviction.at, LAG)
                or preemptor.waits_until() <= eviction.at + LAG
                or self.may_have_lost_writes(eviction.at)):
            return f"{name} was nominated for no node"
        due = self.due_at(eviction)
        if preemptor.waits_until() > due and not self.has_lost_room(preemptor, eviction.at, due):
            return f"{name} did not start"
