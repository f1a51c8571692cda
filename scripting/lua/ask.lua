-- Prompting: one turn on a handle, structured answers, and sessions that last for one turn.
local m, core = ...
local options = core.library("options")
local ask = {}

local REQUEST = "%s\n\nEnd your answer with one JSON value that matches this JSON Schema, and put nothing after it:\n%s"
local RETRY = "That answer cannot be used: %s\nAnswer again, with only one JSON value that matches this JSON Schema:\n%s"

local function add(a, b) return a and b and a + b or a or b end

---Prompts until an answer fits the schema. A turn that ends short is returned as it is, without a value.
local function structured(session, turn, schema, retries)
  local text, check = core.schema(schema)
  local cost
  turn.prompt = REQUEST:format(turn.prompt, text)
  for attempt = 1, retries + 1 do
    local result = m.direct(session, turn)
    cost = add(cost, result.cost_usd)
    result.cost_usd, result.attempts = cost, attempt
    if result.stop_reason ~= "end_turn" then return result end
    local fits, found = check(result.text)
    if fits then
      result.value = found
      return result
    elseif attempt > retries then
      core.unfit(result, ("%s gave no answer that matches the schema: %s"):format(result.name, found))
    end
    turn.prompt, turn.file = RETRY:format(found, text), nil
  end
end

local function check_turn(turn)
  if options.need("the prompt", turn.prompt, "string"):find("^%s*$") then
    core.misuse("the prompt is empty", "say what the agent is to do")
  end
  if turn.schema then core.schema(turn.schema) end
  if turn.schema and turn.no_wait then core.misuse("a schema needs the answer to be waited for", "leave out no_wait") end
  options.count("retries", turn.retries or 0, 0)
end

---The method `ask` of a handle.
---@param session meltemi.Session
---@return meltemi.Result
function ask.turn(session, ...)
  if type(session) ~= "table" or not session.session then core.misuse("ask is a method", "write s:ask(...), with a colon") end
  local turn = options.parse("ask", { "prompt" }, ...)
  core.expect("ask", turn, "schema retries", "direct")
  check_turn(turn)
  local schema, retries = turn.schema, turn.retries or 2
  turn.schema, turn.retries = nil, nil
  if schema then return structured(session, turn, schema, retries) end
  return (m.direct(session, turn))
end

local for_turn = { prompt = true, schema = true, retries = true, file = true }

---Runs one turn in a session of its own, which is closed however the turn ends.
---@param given table the options of `session` and of `ask`; `agent` may be a table of more of them
---@param inspect? fun(result: meltemi.Result): any runs while the session is still open
---@return meltemi.Result, any verdict what `inspect` returned
function ask.once(given, inspect)
  if type(given.agent) == "table" then
    local agent = given.agent
    given = options.merge(given, agent)
    given.agent = agent.agent or agent[1]
  end
  core.expect("ask", given, "schema retries", "session")
  if given.detach then core.misuse("ask waits for its answer, so it cannot detach", "use m.session") end
  local opening, turn = {}, {}
  for name, value in pairs(given) do
    local part = (for_turn[name] or name:find("^on_")) and turn or opening
    part[name] = value
  end
  check_turn(turn)
  return core.using(m.session, opening, function(session)
    local result = ask.turn(session, turn)
    return result, inspect and inspect(result)
  end, m.close)
end

---@return meltemi.Result
function ask.ask(...) return (ask.once(options.parse("ask", { "agent", "prompt" }, ...))) end

return ask
