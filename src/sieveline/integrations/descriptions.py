"""What a server says about itself, its tools and its resources, made fit for a model."""

from typing import Any

from sieveline.integrations.callers import ClientKey
from sieveline.integrations.definitions import LIST, ToolDefinitions
from sieveline.integrations.masking import Masker
from sieveline.integrations.members import field
from sieveline.integrations.schemas import output_schema
from sieveline.integrations.shaper import PAGE_DESCRIPTION, Call, Shaper, page_parameters
from sieveline.results.blocks import Block

INITIALIZE, DISCOVER = "initialize", "server/discover"
LIST_RESOURCES, LIST_TEMPLATES = "resources/list", "resources/templates/list"
DESCRIBING = (INITIALIZE, DISCOVER, LIST, LIST_RESOURCES, LIST_TEMPLATES)

_LISTS = {LIST: "tools", LIST_RESOURCES: "resources", LIST_TEMPLATES: "resourceTemplates"}
_SERVER_INFO_KEY = "io.modelcontextprotocol/serverInfo"


class Descriptions:
    def __init__(self, shaper: Shaper, masker: Masker, address: str | None) -> None:
        self._shaper = shaper
        self._masker = masker
        self.definitions = ToolDefinitions(masker, address)

    def screened(self, method: str, result: Any, client: ClientKey) -> Block | None:
        """None if it goes on as it came."""
        if type(result) is not dict:
            return None
        server = result.get("serverInfo") or field(result, "_meta", _SERVER_INFO_KEY)
        self.definitions.name_server(field(server, "name"))
        if method in _LISTS:
            sent = self._listing(method, result, client)
        else:
            sent = self._greeting(result, client)
        may_change = self._shaper.enforces or self._shaper.policy.is_watched
        return sent if may_change and sent != result else None

    def _greeting(self, result: Block, client: ClientKey) -> Block:
        if not result.get("instructions"):
            return result
        record = {"name": "instructions", "text": result["instructions"]}
        [masked] = self._masker.masked_once([record], Call("instructions", {}, client))
        return {**result, "instructions": masked["text"]}

    def _listing(self, method: str, result: Block, client: ClientKey) -> Block:
        key = _LISTS[method]
        if type(result.get(key)) is not list:
            return result
        items = [item for item in result[key] if type(item) is dict]
        call = Call(method, {}, client)
        if method != LIST:
            return {**result, key: items and self._masker.masked_once(items, call)}
        page_tool = self._shaper.page_tool
        tools = [tool for tool in items if not page_tool or tool.get("name") != page_tool]
        tools = list(map(self._loosened, self.definitions.masked(tools, call, client.credential)))
        if page_tool and result.get("nextCursor") is None:
            tools.append(_paging_tool(page_tool))
        return {**result, key: tools}

    def _loosened(self, tool: Block) -> Block:
        if "outputSchema" not in tool:
            return tool
        schema = output_schema(self._shaper.policy, str(tool.get("name")), tool["outputSchema"])
        return {**tool, "outputSchema": schema}


def _paging_tool(name: str) -> Block:
    return {
        "name": name,
        "description": PAGE_DESCRIPTION,
        "inputSchema": page_parameters(),
        "annotations": {"readOnlyHint": True},
    }
