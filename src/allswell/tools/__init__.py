"""Tools that a model may call: Python functions, fixed URLs and MCP servers."""
