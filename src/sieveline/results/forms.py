"""The codecs by the names that a capture gives."""

from sieveline.results.mcp import McpResult
from sieveline.results.message import ToolMessage
from sieveline.results.model import Codec
from sieveline.results.python import PythonValue, ReturnValue
from sieveline.results.rpc_error import RpcError

FORMS: dict[str, type[Codec]] = {
    form.__name__: form for form in (McpResult, PythonValue, ReturnValue, RpcError, ToolMessage)
}
