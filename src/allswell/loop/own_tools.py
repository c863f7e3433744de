"""A base for the runtime's tools, whose arguments are a Pydantic model."""

from pydantic import BaseModel

from allswell.protocols.tool import Tool
from allswell.text import Json
from allswell.tools.schema import parse, schema_of


class TypedTool(Tool):
    shape: type[BaseModel]

    @property
    def parameters(self) -> Json:  # type: ignore[override]
        return schema_of(self.shape)

    def validate(self, arguments: Json) -> Json:
        parse(self.shape, arguments)
        return arguments
