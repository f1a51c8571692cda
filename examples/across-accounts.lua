-- Puts one question to several accounts at once; with none named, to every linked one.
--   meltemi run examples/across-accounts.lua "where is the retry logic?" claude-work claude-personal
local m = require("meltemi")
local question = assert(arg[1], "usage: across-accounts.lua PROMPT [ACCOUNT...]")
local accounts = { unpack(arg, 2) }

if #accounts == 0 then
  for _, entry in ipairs(m.fleet()) do
    if entry.source == "profile" then accounts[#accounts + 1] = entry.id end
  end
  assert(#accounts > 0, "no account is linked; `meltemi link claude-code work` links one")
end

local answers = m.map(accounts, function(account)
  local ok, result = pcall(m.ask, account, question, { autonomy = "read-only" })
  return ok and result.text or ("(%s: %s)"):format(result.kind, result.message)
end)
for i, account in ipairs(accounts) do print(("## %s\n%s\n"):format(account, answers[i])) end
