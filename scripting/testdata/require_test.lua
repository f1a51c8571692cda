local m, check = require("meltemi"), require("check")
local same, fails = check.same, check.fails

-- A module that waits is run once, however many tasks need it.
local runs = 0
function package.preload.slow() runs = runs + 1 m.sleep(0.01) return { ready = true } end
local got = m.map({ 1, 2, 3 }, function() return require("slow") end)
same({ runs, got[1].ready, got[1] == got[3] }, { 1, true, true })

-- A cycle is an error, also when two tasks enter it from either end.
function package.preload.ping() m.sleep(0.001) return require("pong") end
function package.preload.pong() m.sleep(0.001) return require("ping") end
fails("requires itself", require, "ping")
fails("requires itself", m.map, { "ping", "pong" }, require)

-- One that failed, or whose task was cancelled, can be required again.
local tries = 0
function package.preload.flaky()
  tries = tries + 1
  if tries == 1 then error("not yet") elseif tries == 2 then m.sleep("1h") end
  return tries
end
fails("not yet", require, "flaky")
m.race{ function() require("flaky") end, function() end }
same(require("flaky"), 3)

check.write("marked.lua", "\239\187\191#!/usr/bin/env meltemi run\r\nreturn 'é',\r\n[[a\r\nb]]\r\n")
same({ dofile("marked.lua") }, { "é", "a\nb" })
same({ loadstring("return +", "=name") }, { nil, "name:1: syntax error near '+'" })
assert(select(2, loadstring("return " .. ("{"):rep(1e5) .. ("}"):rep(1e5))):find("nested too deeply"))
fails("module marked not found", require, "marked") -- the working directory is not searched
print("passed")
