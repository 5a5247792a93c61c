"""Every key's name. One hash tag holds a fleet in one slot, so one script may touch all of it."""


class Keys:
    def __init__(self, fleet: str) -> None:
        self.prefix = prefix = f"{{{fleet}}}:"
        self.format = prefix + "format"
        self.log = prefix + "log"
        self.backlog = prefix + "backlog"
        self.barrier = prefix + "barrier"
        self.timers = prefix + "timers"
        self.timer_actions = prefix + "timers:actions"
        self.timer_bell = prefix + "timers:bell"
        self.views = prefix + "view:"
        self.restoring = prefix + "restoring"
        self.policy = prefix + "policy"
        self.archive = prefix + "archive"
        self.archived = prefix + "archive:filter"
        """A Bloom filter of the listings and records that the archive may hold."""
        self.spilled = prefix + "archive:tables"
        """The tables with records in the archive; for an index, with the highest number there."""

    def view(self, name: str) -> str:
        return self.views + name

    def gone(self, view_key: str) -> str:
        """What has been deleted from a table, and may still be in the archive."""
        return f"{self.prefix}archive:gone:{view_key.removeprefix(self.views)}"

    def live(self, topic: str) -> str:
        return f"{self.prefix}live:{topic}"

    def once(self, name: str) -> str:
        return f"{self.prefix}once:{name}"

    def queue(self, queue: str) -> str:
        return f"{self.prefix}queue:{queue}"

    def held(self, queue: str) -> str:
        """The keys that have an entry in the queue, or one waiting out a retry."""
        return f"{self.prefix}held:{queue}"

    def waiting(self, queue: str, key: str) -> str:
        return f"{self.prefix}waiting:{queue}|{key}"

    def replicas(self, queue: str) -> str:
        return f"{self.prefix}replicas:{queue}"
