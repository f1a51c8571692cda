-- Tries one task on several agents at once, each in its own worktree, and offers the smallest change that passes.
--   meltemi run examples/best-of-n.lua "fix the failing test" "go test ./..." claude-work codex-cli opencode
local m = require("meltemi")
local task, check, agents = arg[1], arg[2], { unpack(arg, 3) }
assert(#agents > 0, "usage: best-of-n.lua TASK CHECK AGENT...")

local best
m.map(agents, function(agent)
  local ok, s = pcall(m.session, { task, agent = agent, autonomy = "edits" })
  if not ok then return print(agent, "error", s.message) end
  local change, passed = s:diff{ stat = true }, s.stop_reason == "end_turn" and s:exec(check, { timeout = "10m", discard = true }).ok
  s.lines = change.added + change.removed
  print(s.name, passed and "passed" or "failed", s.lines .. " lines", s.seconds .. "s", s.cost_usd and "$" .. s.cost_usd or "-")
  if passed and #change.files > 0 and (not best or s.lines < best.lines) then best = s end
end)
if not best then print("No attempt passed.") os.exit(1) end
if not m.confirm("Land " .. best.name .. "?") then return print("To keep the best: meltemi land " .. best.name) end
print(best:land{ yes = true }.committed and "Landed." or "Merged into your files, without a commit.")
