# The real Claude Code and Codex CLIs. To run the same tests under Gemini CLI, add
# @google/gemini-cli@0.72.0 and set OPGATE_HOSTS=gemini.
npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$TOOLS/agents" \
  @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4
# Its install script would only put this platform's binary in place.
ln -sf "$TOOLS"/agents/node_modules/@anthropic-ai/claude-code-*/claude "$TOOLS/agents/node_modules/.bin/claude"
export OPGATE_AGENTS="$TOOLS/agents"
