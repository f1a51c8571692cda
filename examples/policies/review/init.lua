-- Rules cannot say "nothing else", so this hook denies every command but the built-in reads and these.
local m = require("meltemi")

local more = m.regexp([[^(echo|true|nl|gh pr (view|diff)|git (blame|ls-files|merge-base|rev-parse|shortlog))( |$)]])

m.on("permission", function(action)
  if action.kind == "execute" and not action.reads and not more:test(action.command) then
    return "deny", "this is a review: only commands that read are run"
  end
end)
