-- Does a list of chores with nobody watching, and prints a report. It lands nothing: each result waits in its worktree.
--   0 3 * * *  meltemi -C ~/project run nightly.lua chores.txt "go test ./..." claude-work codex-cli > report.md
local m = require("meltemi")
local chores_file, check, agents = arg[1], arg[2], { unpack(arg, 3) }
assert(#agents > 0, "usage: nightly.lua CHORES_FILE CHECK AGENT...")

m.budget(10)

-- With nobody to ask, whatever is not allowed here, by your rules or by the autonomy level is denied.
m.on("permission", function(action)
  if action.program == "git" and action.args[1] == "push" then return "deny", "nothing leaves this machine at night" end
  if action.command == check then return "allow" end
end)

local denied = {}
m.on("decision", function(decision)
  if decision.outcome == "denied" then denied[#denied + 1] = ("- %s: %s"):format(decision.name, decision.title) end
end)

---@return boolean ready, string outcome
local function attempt(chore)
  local result = m.failover(agents, function(agent)
    local s = m.session{ chore, agent = agent, autonomy = "edits", timeout = "30m" }
    s.passed = s.stop_reason == "end_turn" and s:exec(check, { timeout = "10m", discard = true }).ok
    s:close()
    return s
  end)
  if result.stop_reason ~= "end_turn" then return false, "stopped: " .. result.stop_reason end
  if not result.passed then return false, "fails the check: `meltemi diff " .. result.name .. "`" end
  return true, result.changes and result.changes.files > 0 and "ready: `meltemi land " .. result.name .. "`" or "nothing to change"
end

local all_ready = true
print("# Nightly run, " .. os.date("%Y-%m-%d") .. "\n")
for chore in io.lines(chores_file) do
  if chore:find("%S") then
    local ok, ready, outcome = pcall(attempt, chore)
    all_ready = all_ready and ok and ready
    print(("- %s\n  %s"):format(chore, ok and outcome or "not done: " .. ready))
  end
end
if #denied > 0 then print("\n## Denied\n\n" .. table.concat(denied, "\n")) end
local spent = m.budget().spent_usd
print(spent and ("\nReported cost: $%.2f"):format(spent) or "\nNo agent reported its cost.")
os.exit(all_ready and 0 or 1)
