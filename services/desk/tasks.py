"""The arguments of the handoff tools, which the fleet's agents and those on MCP have alike."""

from typing import Annotated

from pydantic import Field

from schemas import limits
from services.desk.requests import Id, NewHandoff, Request, Text

Name = Annotated[Id, Field(min_length=1)]
Words = Annotated[Text, Field(min_length=1)]


class NewTask(Request, frozen=True):
    to_department: Name
    title: str = Field(max_length=limits.TITLE_CHARS)
    context: Words = Field(description="All that the owner needs, by its intake rules.")
    ticket_id: Id = Field("", description="Only if there is a ticket.")

    def as_handoff(self) -> NewHandoff:
        return NewHandoff.of({"to": self.to_department, **self.model_dump(exclude={"to_department"})})


class Named(Request, frozen=True):
    handoff_id: Name = Field(description="Such as H-42.")


class Comment(Named, frozen=True):
    comment: Words


class Resolution(Request, frozen=True):
    resolution: Words = Field(description="What was found and done, written for whoever asked.")
