"""Direct messages and files."""

from services.tools.tool import Tool

FOR_ALL: tuple[Tool, ...] = ()
DM: tuple[Tool, ...] = ()
