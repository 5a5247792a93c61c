"""The examples view."""

from bus.views import View

VIEW = View((), lambda *_: None)
