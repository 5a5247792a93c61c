"""Figures beside their peers and targets."""

from dataclasses import dataclass

from rich.console import Console
from rich.table import Table


@dataclass(frozen=True)
class Row:
    work: str
    figure: float | None
    unit: str = ""
    """More is better for `/s`, and less for any other."""
    peer: str = ""
    peers_figure: float | None = None
    times_better: float | None = None
    within: float | None = None
    """How many times the peer's figure it may be."""
    under: float | None = None
    at_least: float | None = None

    @property
    def ratio(self):
        """How many times better than the peer."""
        return self.figure / self.peers_figure if self.unit == "/s" else self.peers_figure / self.figure

    @property
    def targets(self):
        """Whether each is met."""
        found = {}
        if self.times_better:
            found[f"{self.times_better}x better"] = self.ratio >= self.times_better
        if self.within:
            found[f"within {self.within}x"] = self.figure <= self.within * self.peers_figure
        if self.under:
            found[f"under {self._amount(self.under)}"] = self.figure < self.under
        if self.at_least:
            found[f"at least {self._amount(self.at_least)}"] = self.figure >= self.at_least
        return found

    def cells(self):
        peer = ratio = verdict = ""
        if self.peer:
            peer = f"{self._amount(self.peers_figure)} {self.peer}"
            ratio = f"{self.ratio:.2f}x better" if self.ratio >= 1 else f"{1 / self.ratio:.2f}x worse"
        if self.targets:
            verdict = "met" if all(self.targets.values()) else "MISSED"
        return self.work, self._amount(self.figure), peer, ratio, ", ".join(self.targets), verdict

    def _amount(self, number):
        if number is None:
            return ""
        return f"{number:,.0f} {self.unit}" if number >= 100 else f"{number:.3g} {self.unit}"


def show(sections):
    table = Table("work", "figure", "peer", "ratio", "target", "", box=None)
    for name, rows in sections.items():
        table.add_row(f"{name.upper()}", style="bold")
        for row in rows:
            table.add_row(*row.cells())
    Console(width=170, markup=False).print(table)
