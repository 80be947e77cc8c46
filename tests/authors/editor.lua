-- Edits p.opg in Neovim, as an author would. A failed assertion makes Neovim exit with 1.

-- Waits until `test` returns true. `what` names the awaited event in the error.
local function eventually(what, test)
  assert(vim.wait(60000, test, 20), "timed out waiting for " .. what)
end

-- Sends the language server a request about the cursor's position, and returns the result.
local function request_at_cursor(method)
  local parameters = vim.lsp.util.make_position_params(0, "utf-16")
  local _, answer = next(vim.lsp.buf_request_sync(0, method, parameters, 60000))
  return answer.result
end

-- The misspelt tool is reported, with a suggestion.
vim.cmd.filetype("on")
vim.cmd.edit("p.opg")
eventually("the error", function() return #vim.diagnostic.get(0) > 0 end)
assert(vim.diagnostic.get(0)[1].message:find("did you mean `refund`", 1, true))

-- Mending the name clears the error. The Rust test checks the formatted file.
vim.cmd([[%s/refnud/refund/]])
eventually("the error to go", function() return #vim.diagnostic.get(0) == 0 end)
vim.lsp.buf.format({ timeout_ms = 60000 })
vim.cmd.write()

-- With the cursor on `refund`, hover, completion and go-to-definition all work.
vim.api.nvim_win_set_cursor(0, { 2, 18 })
assert(request_at_cursor("textDocument/hover").contents.value:find("Money goes back", 1, true))
assert(vim.iter(request_at_cursor("textDocument/completion")):any(function(item) return item.label == "refund" end))
vim.lsp.buf.definition()
eventually("the jump", function() return vim.fn.expand("%:t") == "base.opg" end)
assert(vim.fn.line(".") == 2)
