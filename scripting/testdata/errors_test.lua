local m, check = require("meltemi"), require("check")
local same, fails = check.same, check.fails

-- However an error is raised and caught, the caller's variables stay shared, and escaped closures keep theirs.
local function overflow() return 1 + overflow() end
local function nest() return assert(pcall(nest)) end
for _, raise in ipairs({
  error, overflow, nest, m.log, function() return {} .. "" end, function() return ("x"):rep(1e11) end,
  function() return setmetatable({}, { __index = error }).x end, function() table.sort({ 1, 2, 3 }, error) end,
  function() require("absent") end, function() coroutine.wrap(error)() end, function() m.parallel{ error } end,
}) do
  for _, catch in ipairs({
    pcall, function(f) return xpcall(f, debug.traceback) end, function(f) return xpcall(f, error) end,
    function(f) return coroutine.resume(coroutine.create(f)) end,
  }) do
    local outer, get, set = 0, nil, nil
    local function bump() outer = outer + 1 end
    same(catch(function()
      local inner = "kept"
      get, set = function() return inner end, function(value) inner = value end
      raise()
    end), false)
    pcall(string.rep, "other", 3)
    bump()
    same({ outer, get() }, { 1, "kept" })
    set("changed")
    same(get(), "changed")
  end
end

same({ pcall(function(...) return ... end, 1, 2) }, { true, 1, 2 })
same(select("#", pcall(function() return nil, nil end)), 3)
same({ pcall(error, "as it is, 100%") }, { false, "as it is, 100%" })
same({ pcall(error) }, { false })
same({ xpcall(function(a) error(a) end, function(e) return e.n + 1 end, { n = 1 }) }, { false, 2 })
same({ xpcall(overflow, function() return "handled" end) }, { false, "handled" })
assert(select(2, xpcall(function() overflow(nil + 1) end, debug.traceback)):find("traceback.*errors_test.lua:%d+"))
local function blames() error("the caller", 2) end
fails(":" .. debug.getinfo(1, "l").currentline .. ": the caller", function() blames() end)

local err = fails("no session", m.log, "nobody")
same({ err.kind, err.code, err.exit }, { "not_found", 1002, 1 })
assert(("failed: " .. err):find("^failed: .*check.lua:%d+: there is no session"))

local a, b = 0, 1
for _ = 1, 10 do a, b = b, a + b end
same(a, 55)
local t, i = {}, 1
i, t[i] = 2, "first"
same(t, { "first" })
local function depth(n) return n == 0 and 0 or 1 + depth(n - 1) end
same(depth(3000), 3000)

-- One call cannot ask for more memory than there is.
local limit, big = "longer than the limit", ("x"):rep(2 ^ 20)
fails(limit, string.rep, "x", 1e11)
same(#big:gsub("^x", big), 2 ^ 21 - 1)
local many = {}
for n = 1, 50000 do many[n] = n % 10 end
same(#table.concat(many, ","), 99999)
same(table.concat({ 1, 2, 3 }, "-", 2), "2-3")
local joined = setmetatable({}, { __concat = function() return { "custom" } end })
same(joined .. joined, { "custom" })
same(setfenv(function(x) return x .. x end, {})("ab"), "abab")
same({ tonumber("1e2"), tonumber("ff", 16), tonumber("e") }, { 100, 255 })
print("passed")
