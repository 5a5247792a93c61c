"""Every key's name. One hash tag holds a fleet in one slot, so one script may touch all of it."""


class Keys:
    def __init__(self, fleet: str) -> None:
        self._prefix = prefix = f"{{{fleet}}}:"
        self.format = prefix + "format"
        self.log = prefix + "log"
        self.backlog = prefix + "backlog"
        self.barrier = prefix + "barrier"
        self.timers = prefix + "timers"
        self.timer_actions = prefix + "timers:actions"
        self.timer_bell = prefix + "timers:bell"
        self.views = prefix + "view:"

    def view(self, name: str) -> str:
        return self.views + name

    def live(self, topic: str) -> str:
        return f"{self._prefix}live:{topic}"

    def once(self, name: str) -> str:
        return f"{self._prefix}once:{name}"

    def queue(self, queue: str) -> str:
        return f"{self._prefix}queue:{queue}"

    def held(self, queue: str) -> str:
        """The keys that have an entry in the queue, or one waiting out a retry."""
        return f"{self._prefix}held:{queue}"

    def waiting(self, queue: str, key: str) -> str:
        return f"{self._prefix}waiting:{queue}|{key}"

    def replicas(self, queue: str) -> str:
        return f"{self._prefix}replicas:{queue}"
