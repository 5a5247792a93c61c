from pydantic_ai.models import Model
from pydantic_ai.tools import ToolDefinition

from schemas.events.tools import ToolSpec


class Toolbox:
    """Tools in the dialect of JSON Schema that one model takes, each adapted once."""

    def __init__(self, model: Model) -> None:
        profile = model.provider.model_profile(model.model_name) if model.provider else None
        self._dialect = profile.get("json_schema_transformer") if profile else None
        self._known: dict[str, tuple[ToolSpec, ToolDefinition]] = {}

    def definition(self, tool: ToolSpec) -> ToolDefinition:
        known = self._known.get(tool.name)
        if known is None or (known[0] is not tool and known[0] != tool):
            known = self._known[tool.name] = tool, self._adapted(tool)
        return known[1]

    def _adapted(self, tool: ToolSpec) -> ToolDefinition:
        # Strict mode takes only some schemas, and the tools worker checks the arguments anyway.
        schema = self._dialect(tool.parameters, strict=False).walk() if self._dialect else tool.parameters
        return ToolDefinition(
            name=tool.name, description=tool.description, parameters_json_schema=schema, strict=False
        )
