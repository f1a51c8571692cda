local m, check = require("meltemi"), require("check")
local same, fails = check.same, check.fails

local co
co = coroutine.create(function(a, b)
  same({ coroutine.running() == co, coroutine.status(co) }, { true, "running" })
  same(coroutine.wrap(function() return coroutine.status(co) end)(), "normal")
  return coroutine.yield(a + b) * 2, "end"
end)
same({ type(co), coroutine.status(co), coroutine.running() }, { "thread", "suspended" })
same({ coroutine.resume(co, 1, 2) }, { true, 3 })
same({ coroutine.resume(co, 5) }, { true, 10, "end" })
same({ coroutine.resume(co) }, { false, "cannot resume dead coroutine" })
assert(debug.traceback(co))
fails("outside a coroutine", coroutine.yield)
fails("outside a coroutine", coroutine.wrap(function() m.parallel{ coroutine.yield } end))

-- A yield crosses pcall, iterators and metamethods.
local seen = {}
for value in coroutine.wrap(function()
  pcall(coroutine.yield, "pcall")
  for _ in coroutine.yield, "iterator" do end
  local _ = setmetatable({}, { __index = function() coroutine.yield("metamethod") end }).x
  coroutine.yield("after")
end) do seen[#seen + 1] = value end
same(seen, { "pcall", "iterator", "metamethod", "after" })

-- Coroutines of different tasks wait, and so interleave.
same(m.map({ 1, 2, 3 }, function(n)
  local sum = 0
  for value in coroutine.wrap(function() for i = 1, 3 do m.sleep(0.001) coroutine.yield(i * n) end end) do sum = sum + value end
  return sum
end), { 6, 12, 18 })

-- One that began in a task outlives it, and is cancelled with whichever task resumes it.
local later = coroutine.wrap(function() pcall(function() coroutine.yield() coroutine.yield("alive") m.sleep("1h") end) end)
m.parallel{ later }
same(later(), "alive")
same(m.race{ later, function() return "won" end }, "won")

-- Those that are dropped half-way leave no goroutine behind, and run no further.
for _ = 1, 100 do coroutine.wrap(function() pcall(coroutine.yield) print("ran on") end)() end
collectgarbage()
m.sleep(0.01)
print("passed")
