-- Shows an agent the failing check until it passes, at most five times and for at most five dollars.
--   meltemi run examples/fix-until-green.lua "go test ./..." claude-work
local m = require("meltemi")
local check, agent = ...
assert(check, "usage: fix-until-green.lua CHECK [AGENT]")

local ATTEMPTS = 5
local s = m.session{ agent = agent, autonomy = "edits", max_cost = 5 }

for attempt = 0, ATTEMPTS do
  local run = s:exec(check, { timeout = "10m", discard = true })
  if run.ok then
    print(attempt == 0 and "It passes already." or ("It passes after attempt %d."):format(attempt))
    if attempt > 0 and m.confirm("Land " .. s.name .. "?") then s:land{ yes = true } end
    return
  elseif attempt < ATTEMPTS then
    local turn = s:ask(("`%s` fails. Fix the cause, not the check. Its output ends:\n\n%s"):format(check, run.output:sub(-8000)))
    if turn.stop_reason ~= "end_turn" then break end
  end
end
print("It still fails. The work so far: meltemi diff " .. s.name)
os.exit(1)
