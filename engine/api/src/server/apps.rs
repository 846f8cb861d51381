//! MCP Apps: tools with a user interface.
