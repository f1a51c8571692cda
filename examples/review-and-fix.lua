-- One agent implements, another reviews, and the first fixes, for up to three rounds.
--   meltemi run examples/review-and-fix.lua "add cursor pagination" claude-work codex-cli
local m = require("meltemi")
local task, author_agent, reviewer_agent = ...
assert(reviewer_agent, "usage: review-and-fix.lua TASK AUTHOR REVIEWER")

local ROUNDS = 3
local verdict = {
  type = "object",
  required = { "problems" },
  properties = {
    problems = { type = "array", items = { type = "string" }, description = "what must change; empty if nothing must" },
  },
}

local author = m.session{ agent = author_agent, autonomy = "edits" }
local reviewer = m.session{ agent = reviewer_agent, autonomy = "read-only" }
author:ask(task)

for round = 1, ROUNDS do
  local patch = author:diff().patch
  assert(patch ~= "", author.name .. " changed nothing")
  local review = reviewer:ask(("Review this change, which is meant to: %s\n\n%s"):format(task, patch), { schema = verdict })
  local problems = assert(review.value, "the review ended short: " .. review.stop_reason).problems
  if #problems == 0 then
    print(("Approved in round %d."):format(round))
    if m.confirm("Land " .. author.name .. "?") then author:land{ yes = true } end
    return
  end
  local list = "- " .. table.concat(problems, "\n- ")
  print(("Round %d:\n%s"):format(round, list))
  if round < ROUNDS then author:ask("A reviewer found these problems. Fix them:\n" .. list) end
end
print("Not approved. The work so far: meltemi diff " .. author.name)
os.exit(1)
