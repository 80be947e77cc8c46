//! Hooks, the MCP gate and the process supervisor.
