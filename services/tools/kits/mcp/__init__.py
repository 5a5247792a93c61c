"""Tools from MCP servers, over stdio or streamable HTTP. Each server is a kit."""
