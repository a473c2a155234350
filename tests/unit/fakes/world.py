"""Time, and the processes that pass it. Only one runs at a time, and the seed decides which."""

import contextlib
import random
import sys

import greenlet
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.clock import Clock

START = 1_800_000_000
_QUESTIONS = ("is_", "_is_", "has_", "_has_", "was_", "_was_", "may_", "_may_")


class Killed(BaseException):
    """Raised in a process that has been killed, whenever it tries to do anything."""


def _asking():
    """Returns the product's question that the caller is answering. What passing time causes is not its doing."""
    frame, time_passes = sys._getframe(), World._second.__code__
    while frame and (code := frame.f_code) is not time_passes:
        if code.co_name.startswith(_QUESTIONS) and "/module_utils/" in code.co_filename:
            return code.co_name
        frame = frame.f_back
    return None


class Process:
    def __init__(self, machine, run):
        self.machine, self.run, self.dead = machine, run, False


class _Task(greenlet.greenlet):
    def __init__(self, job, parent, process):
        super().__init__(parent=parent)
        self._job, self.process, self.may_go_on, self.error, self.result = job, process, lambda: True, None, None

    def run(self):
        try:
            self.result = self._job()
        except (Exception, Killed) as error:
            self.error = error


class World:
    def __init__(self, seed=0):
        self.now, self.random, self.machines = START, random.Random(seed), {}
        self.writes, self.ids, self.bucket, self.s3_fault = 0, 0, {}, ""
        # The keys are the tokens in the controller's files, from the oldest.
        self.token_files = {}
        # Called after each write with its kind, and after each second.
        self.after_write, self.after_second = None, None
        # What holds until the next write or second.
        self.memo = {}
        self.processes, self._tasks, self._timers, self._background = [], [], [], []

    def new_id(self):
        self.ids += 1
        return self.ids

    def at(self, ip):
        return next((each for each in self.machines.values() if each.ip == ip), None)

    @property
    def process(self):
        return getattr(greenlet.getcurrent(), "process", None)

    @contextlib.contextmanager
    def running(self, machine, run=None):
        """A process on that machine, for the length of the block."""
        current, outer, process = greenlet.getcurrent(), self.process, Process(machine, run)
        current.process = process
        self.processes.append(process)
        try:
            yield process
            self.check_alive()
        finally:
            current.process = outer
            self.processes.remove(process)

    def check_alive(self):
        process = self.process
        if process is not None and process.dead:
            raise Killed

    def changed(self):
        self.writes += 1
        self.memo.clear()

    def wrote(self, kind):
        """Any other process may get its turn here, except between plain writes to one disk."""
        assert not _asking(), f"The question {_asking()} has changed something ({kind})."
        self.changed()
        if self.after_write:
            self.after_write(kind)
        if kind != "disk" and len(self._tasks) > 1 and isinstance(greenlet.getcurrent(), _Task):
            self._wait(lambda: True)
        self.check_alive()

    def _second(self):
        self.now += 1
        self.memo.clear()
        for process, seconds, action in list(self._timers):
            if self.now % seconds == 0 and not (process and process.dead):
                action()
        for machine in self.machines.values():
            machine.systemd.second()
        if self.after_second:
            self.after_second()

    def _wait(self, is_over):
        current = greenlet.getcurrent()
        if isinstance(current, _Task):
            current.may_go_on = is_over
            current.parent.switch()
            return
        while not is_over():
            ready = [task for task in self._tasks if task.may_go_on()]
            if ready:
                self.random.choice(ready).switch()
            else:
                self._second()
            self._reap()

    def sleep(self, seconds):
        """For at least a second."""
        self.check_alive()
        end = self.now + seconds
        self._wait(lambda: self.now >= end)
        self.check_alive()

    def together(self, jobs):
        """Runs them side by side, to their ends. Then it raises the first error, if there was one."""
        current = greenlet.getcurrent()
        root = current.parent if isinstance(current, _Task) else current
        tasks = [_Task(job, root, self.process) for job in jobs]
        self._tasks += tasks
        self._wait(lambda: all(task.dead for task in tasks))
        errors = [task.error for task in tasks if task.error]
        if errors:
            raise next((error for error in errors if isinstance(error, AssertionError)), errors[0])
        return [task.result for task in tasks]

    def in_background(self, job):
        """Only between seconds. Its error is raised in whatever waits next."""
        self._tasks.append(_Task(job, greenlet.getcurrent(), None))
        self._background.append(self._tasks[-1])

    def finish_background(self):
        self._wait(lambda: not self._background)

    def _reap(self):
        self._tasks = [task for task in self._tasks if not task.dead]
        errors = [task.error for task in self._background if task.error and not isinstance(task.error, Killed)]
        self._background = [task for task in self._background if not task.dead]
        if errors:
            raise errors[0]

    @contextlib.contextmanager
    def every(self, seconds, action):
        timer = (self.process, max(int(seconds), 1), action)
        self._timers.append(timer)
        try:
            yield
        finally:
            self._timers.remove(timer)


class FakeClock(Clock):
    def __init__(self, world):
        self._world = world

    def now(self):
        return self._world.now

    def monotonic(self):
        return self._world.now

    def sleep(self, seconds):
        self._world.sleep(seconds)

    def in_parallel(self, function, items, threads):
        return [function(item) for item in items]

    def repeating(self, seconds, action):
        return self._world.every(seconds, action)
