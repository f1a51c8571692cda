local m, check = require("meltemi"), require("check")
local same, fails = check.same, check.fails

same(m.json.encode(m.json.decode('{"a":[],"b":{},"c":[1,null,"é\\n"],"d":1.5}')), '{"a":[],"b":{},"c":[1,null,"é\\n"],"d":1.5}')
same(m.json.decode('{"gone":null}'), {})
same(m.json.encode({ m.json.array(), {}, 2 ^ 53 }), "[[],{},9007199254740992]")
same(m.json.encode({ a = 1 }, { indent = true }), '{\n  "a": 1\n}')
same(m.json.encode(m.sessions()), "[]")
local loop = {}
loop.a, loop.b = loop, loop
fails("contains itself", m.json.encode, loop)
fails("JSON has no function", m.json.encode, { print })
fails("mixes a list", m.json.encode, { 1, a = 2 })
fails("not JSON", m.json.decode, "{")
fails("not JSON", m.json.decode, ("["):rep(1e6))

local members = {}
for name, member in pairs(m) do members[name] = type(member) end
same({ members.set_option, members.pool }, { "function", "function" })

same(m.confirm("Go on?"), false)
same(m.budget(2), { limit_usd = 2 })

-- Paths are relative to the caller's folder, which is not the process's.
io.output("notes.txt")
io.write("one\n", 2, "\n")
io.close()
io.output(io.stdout)
assert(os.rename("notes.txt", "moved.txt"))
local lines = {}
for line in io.lines("moved.txt") do lines[#lines + 1] = line end
same(lines, { "one", "2" })
fails("absent.txt", io.lines, "absent.txt")
same({ io.type(io.stdout), io.type(io.open("moved.txt")), io.type(1) }, { "file", "file" })

if package.config:sub(1, 1) == "/" then
  local ran = m.exec("cat moved.txt; echo wrong >&2; exit 3")
  same({ ran.ok, ran.status, ran.output }, { false, 3, "one\n2\nwrong\n" })
  same(m.exec{ "echo", "$(id); text" }.output, "$(id); text\n")
  ran = m.exec("sleep 100", { timeout = 0.05 })
  same({ ran.ok, ran.timed_out }, { false, true })
  same(os.execute("exit 4"), 4)
  local pipe = io.popen("echo 12 a; cat moved.txt; exit 2")
  same({ pipe:read("*n", "*l", 2, "*a", "*l") }, { 12, " a", "on", "e\n2\n" })
  same({ pipe:close(), io.type(pipe) }, { 2, "closed file" })
  pipe = io.popen("cat > piped.txt", "w")
  pipe:write("in"):close()
  same(io.open("piped.txt"):read("*a"), "in")
  -- Other tasks run while a command does, and a cancelled task's command ends.
  for _, run in ipairs({ os.execute, m.exec, function(line) io.popen(line):read("*a") end }) do
    same(m.race{ function() run("sleep 100") end, function() m.sleep(0.02) return "free" end }, "free")
  end
end
assert(os.remove("moved.txt"))
io.stdout:write("pass"):write("ed\n")
