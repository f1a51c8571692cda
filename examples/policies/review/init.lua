-- Rules cannot say "nothing else", so this hook denies every program that is not listed.
local m = require("meltemi")

local readers = m.regexp([[^(ls|pwd|cd|cat|head|tail|wc|grep|rg|find|echo|sed -n|gh pr (view|diff)|]]
  .. [[git (--no-pager )?(status|diff|log|show|blame|ls-files|merge-base|rev-parse|shortlog))( |$)]])

m.on("permission", function(action)
  if action.kind == "execute" and not readers:test(action.command) then
    return "deny", "this is a review: only commands that read are run"
  end
end)
