-- Gives a task to the first agent that can take it: one that is rate-limited, signed out or crashes is passed over.
--   meltemi run examples/failover.lua "upgrade the dependencies" claude-work claude-personal codex-cli
local m = require("meltemi")
local task, agents = arg[1], { unpack(arg, 2) }
assert(#agents > 0, "usage: failover.lua TASK AGENT...")

local result, errors = m.failover(agents, task, { autonomy = "edits", on_text = function(text) io.write(text) end })
print()
for i, err in ipairs(errors) do print(("%s was passed over: %s"):format(agents[i], err.kind)) end
print(("%s answered, as %s."):format(result.agent, result.name))
os.exit(result.stop_reason == "end_turn" and 0 or 1)
