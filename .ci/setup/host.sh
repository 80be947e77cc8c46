# The official MCP client, and the official filesystem and git servers.
npm install --silent --no-audit --no-fund --prefix "$TOOLS/mcp" \
  @modelcontextprotocol/server-filesystem@2026.8.31
python3 -m venv "$TOOLS/mcp/venv"
"$TOOLS/mcp/venv/bin/pip" install --quiet mcp==2.4.1 mcp-server-git==2026.10.19
export OPGATE_MCP_TOOLS="$TOOLS/mcp"
