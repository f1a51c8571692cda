-- Sessions that are opened once and lent to one task at a time.
local m, core = ...
local options = core.library("options")

---@class meltemi.Pool
local Pool = {}
Pool.__index = Pool

---@generic R
---@param use fun(session: meltemi.Session): R
---@return R
function Pool:with(use)
  options.need("with's argument", use, "function")
  return self.lend(function(slot)
    if self.closed then core.misuse("the pool is closed", "close it after its last use") end
    return use(self.sessions[slot])
  end)
end

---@return meltemi.Result
function Pool:ask(...)
  local turn = options.parse("ask", { "prompt" }, ...)
  return self:with(function(session) return session:ask(turn) end)
end

---@param prompts string[]
---@param given? table the options of `ask`
---@return meltemi.Result[]
function Pool:map(prompts, given)
  return m.map(prompts, function(prompt) return self:ask(prompt, given) end, { jobs = #self.sessions })
end

function Pool:close()
  self.closed = true
  m.map(self.sessions, function(session) session:close() end)
end

---@return meltemi.Pool
local function pool(...)
  local given = options.parse("pool", { "agent", "size" }, ...)
  core.expect("pool", given, "size agents", "session")
  local agents = given.agents or given.agent
  if type(agents) ~= "table" then agents = { agents } end
  local size = options.count("size", given.size or math.max(#agents, 2), 1)
  given.size, given.agents = nil, nil

  local members = {}
  for i = 1, size do
    members[i] = options.merge(given, { name = given.name and given.name .. "-" .. i })
    members[i].agent = agents[(i - 1) % math.max(#agents, 1) + 1]
  end
  local sessions = m.map(members, function(member) return m.session(member) end)
  return setmetatable({ sessions = sessions, lend = core.slots(size) }, Pool)
end

return { pool = pool }
