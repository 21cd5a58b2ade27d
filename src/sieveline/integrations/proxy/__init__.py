"""A JSON-RPC relay that shapes an MCP server's tool results, and its transports."""
