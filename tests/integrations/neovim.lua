-- Does what a user would in model.py, and prints what Neovim showed.
local function wait_for(what, condition)
  assert(vim.wait(60000, condition, 20), "gave up waiting for " .. what)
end

vim.cmd.edit("model.py")
wait_for("a diagnostic", function() return #vim.diagnostic.get(0) > 0 end)
wait_for("an inlay hint", function() return #vim.lsp.inlay_hint.get({ bufnr = 0 }) > 0 end)
local diagnostic = vim.diagnostic.get(0)[1]
local shown = {
  code = diagnostic.code,
  severity = vim.diagnostic.severity[diagnostic.severity],
  underlined = vim.fn.getline(diagnostic.lnum + 1):sub(diagnostic.col + 1, diagnostic.end_col),
  hint = vim.lsp.inlay_hint.get({ bufnr = 0 })[1].inlay_hint.label,
}

vim.api.nvim_win_set_cursor(0, { diagnostic.lnum + 1, diagnostic.col })
vim.lsp.buf.code_action({ apply = true, filter = function(action) return action.isPreferred end })
wait_for("the fix", function() return vim.bo.modified and #vim.diagnostic.get(0) == 0 end)
vim.cmd.write()
io.stdout:write(vim.json.encode(shown))
