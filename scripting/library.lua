-- The part of the `meltemi` module that is written in Lua, on the verbs and a few Go primitives.
local m, session_verbs = ...

---@class meltemi.Session
---@field session string its id
---@field name string
local Session = {}
Session.__index = Session

for _, verb in ipairs(session_verbs) do
  Session[verb] = function(self, ...) return m[verb](self.session, ...) end
end
Session.ask = Session.direct

local open = m.session

---Opens a session, which stays open until the script ends.
---@return meltemi.Session
function m.session(...) return setmetatable(open(...), Session) end

---Runs one turn in a session of its own.
---@param agent string
---@param prompt string
---@param options? table
function m.ask(agent, prompt, options)
  local flags = { agent = agent }
  for name, value in pairs(options or {}) do flags[name] = value end
  local session = m.session(flags)
  local ok, result = pcall(session.ask, session, prompt)
  session:close()
  if not ok then error(result, 0) end
  return result
end
