-- A lead agent splits a goal into tasks and chooses a worker for each. The workers run at once, each in its own worktree.
--   meltemi run examples/lead-and-workers.lua "add rate limiting" claude-work codex-cli gemini-cli
local m = require("meltemi")
local goal, lead, workers = arg[1], arg[2], { unpack(arg, 3) }
assert(#workers > 0, "usage: lead-and-workers.lua GOAL LEAD WORKER...")

local tasks = {
  type = "array",
  maxItems = 8,
  items = {
    type = "object",
    required = { "title", "prompt", "worker" },
    properties = {
      title = { type = "string" },
      prompt = { type = "string", minLength = 1, description = "all that the worker will be told" },
      worker = { enum = workers }, -- so the lead cannot start any other agent
    },
  },
}

local plan = m.ask(lead, "Split this goal into tasks that touch different files, and choose a worker for each:\n" .. goal,
  { schema = tasks, autonomy = "read-only" })
assert(plan.value, "the plan ended short: " .. plan.stop_reason)

local ready = m.map(plan.value, function(task)
  local ok, result = pcall(m.ask, task.worker, task.prompt, { autonomy = "edits" }) -- one failure must not cancel the others
  if not ok then
    print(("%s: failed: %s"):format(task.title, result.message))
    return false
  end
  local files = result.changes and result.changes.files or 0
  print(("%s: %s, %s, %d changed"):format(task.title, result.name, result.stop_reason, files))
  return files > 0 and result.stop_reason == "end_turn" and result
end, { jobs = 3 })

for _, result in ipairs(ready) do
  if result and m.confirm("Land " .. result.name .. "?") then result:land{ yes = true } end
end
