"""The MCP proxy and the adapters for agent frameworks."""
