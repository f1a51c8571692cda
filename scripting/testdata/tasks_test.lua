local m, check = require("meltemi"), require("check")
local same, fails = check.same, check.fails
local function after(seconds, value) return function() m.sleep(seconds) return value end end
local forever = after("1h")

same(m.parallel{ after(0.02, "a"), after(0, "b"), function() return false end }, { "a", "b", false })
same(m.parallel{}, {})
same(m.map({ "a", "b" }, function(item, i) return item .. i end), { "a1", "b2" })
fails("not a list", m.map, { a = 1 }, print)

local active, most, order = 0, 0, {}
m.map({ 1, 2, 3, 4, 5, 6, 7 }, function(n)
  active, order[#order + 1] = active + 1, n
  most = math.max(most, active)
  repeat m.sleep(0.001) until most == 3
  active = active - 1
end, { jobs = 3 })
same({ most, order }, { 3, { 1, 2, 3, 4, 5, 6, 7 } })

-- Tasks switch only while one waits.
local count, items = 0, {}
for i = 1, 200 do items[i] = i end
m.map(items, function() for _ = 1, 5 do pcall(function() m.sleep(0) local n = count for _ = 1, 50 do end count = n + 1 error() end) end end)
same(count, 1000)

-- The first error cancels the other tasks, and keeps those that have not started from starting.
local reached = false
fails("boom", m.parallel, { function() pcall(forever) reached = true end, function() error("boom") end, function() reached = true end })
same(reached, false)
local function recurse() m.parallel{ recurse } end
fails("stack overflow", recurse)

local function typed(kind) return function() error({ kind = kind, message = kind }) end end
same({ m.race{ forever, after(0, "quick") } }, { "quick", 2 })
same({ m.race{ typed("crash"), after(0.001, "slow") } }, { "slow", 2 })
same({ m.race({ 1, 2, 3 }, function(n) return n * 10 end, function(r) return r > 10 end) }, { 20, 2 })
same({ m.race{ after(0, 1), accept = function() return false end } }, {})
same(select(2, pcall(m.race, { typed("crash"), typed("rate_limit") })).kind, "crash")
fails("slip", m.race, { forever, function() error("slip") end })
same(select(2, pcall(m.race, { forever, typed("unknown_agent") })).kind, "unknown_agent")

local result, errors = m.failover{ typed("rate_limit"), typed("signed_out"), typed("crash"), after(0, "last"), error }
same({ result, #errors, errors[2].kind }, { "last", 3, "signed_out" })
same(select(2, pcall(m.failover, { typed("agent_error"), after(0, "never") })).kind, "agent_error")
same(m.failover{ typed("agent_error"), after(0, "next"), on = { "agent_error" } }, "next")
same(m.failover{ typed("rate_limit"), after(0, "next"), on = { "rate-limit" } }, "next")
fails("ratelimit", m.failover, { "demo" }, "say x", { on = { "ratelimit" } })
same({ m.cascade({ 1, 2, 3 }, function(n) return n end, { accept = function(n) return n == 2 end }) }, { 2, { 1 } })
same({ m.cascade{ typed("crash"), after(0, 1), accept = function() return false end } }, { nil, { 1 } })
print("passed")
