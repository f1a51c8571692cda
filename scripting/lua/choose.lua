-- Getting one result from several candidates: agents, or functions.
local _, core = ...
local options, ask = core.library("options"), core.library("ask")
local choose = {}

---The errors of one agent that the next may not have, which `on` can list.
local AGENT_ERRORS = "rate_limit signed_out crash agent_error missing_agent unknown_agent lever_refused lever_not_supported"
  .. " budget schema refused failed"

---Reads (list, prompt or function, accept, options), where all but the list may be left out, or one
---table that has the list and the rest by name.
---@param own string the options that are the combinator's, not the sessions'
---@return table list
---@return table given
---@return fun(candidate: any): any, any try runs a candidate; returns its result, and whether that is accepted
local function read(name, own, list, ...)
  options.need(name .. "'s first argument", list, "table")
  local given = options.merge(list, options.parse(name, { "prompt", "accept" }, ...))
  local work, accept, shared = given.prompt, given.accept, options.merge(given)
  list = given.agents or list
  if #options.need("agents", list, "table") == 0 then core.misuse(name .. " has nothing to try", "list agents or functions") end
  if accept then options.need("accept", accept, "function") end
  if type(work) == "string" then
    core.expect(name, given, own .. " agents schema retries", "session")
  else
    core.expect(name, given, own .. " agents prompt")
    for _, candidate in ipairs(list) do
      if type(candidate) ~= "function" then options.need("the prompt", work, "string or function") end
    end
  end
  shared.agents, shared.accept, shared.on = nil, nil, nil

  return list, given, function(candidate)
    if type(candidate) ~= "function" and type(work) == "string" then
      shared.agent = candidate
      return ask.once(shared, function(result)
        return result.stop_reason == "end_turn" and (not accept or accept(result))
      end)
    end
    local result
    if type(candidate) == "function" then result = candidate() else result = work(candidate) end
    return result, not accept or accept(result)
  end
end

---Returns a test for the errors that another candidate may not have.
local function passing(given)
  local set = {}
  for _, kind in ipairs(options.need("on", given.on or { "rate_limit", "signed_out", "crash" }, "table")) do
    set[options.need("an item of on", kind, "string"):gsub("-", "_")] = true
  end
  if type(given.prompt) == "string" then core.expect("on", set, AGENT_ERRORS) end -- a function may raise kinds of its own
  return function(err) return type(err) == "table" and set[err.kind] end
end

---@return any result the first that is accepted, or nil
---@return integer? index
function choose.race(...)
  local list, _, try = read("race", "accept", ...)
  local winner, index, finished, errors = nil, nil, false, {}
  core.together(#list, #list, function(i)
    local ok, result, accepted = pcall(try, list[i])
    if ok and accepted then
      winner, index = result, i
      return true
    elseif ok then
      finished = true
    elseif type(result) ~= "table" or result.kind == "usage" or result.kind == "unknown_agent" then
      error(result, 0) -- a slip in the script is not a lost race
    else
      errors[#errors + 1] = result
    end
  end)
  if not index and not finished then error(errors[1], 0) end
  return winner, index
end

---@return any result of the first candidate that does not fail
---@return meltemi.Error[] errors of those before it
function choose.failover(...)
  local list, given, try = read("failover", "on", ...)
  local passes, errors = passing(given), {}
  for i, candidate in ipairs(list) do
    local ok, result = pcall(try, candidate)
    if ok then return result, errors end
    if i == #list or not passes(result) then error(result, 0) end
    errors[i] = result
  end
end

---@return any result the first that is accepted, or nil
---@return any[] rejected the results before it
function choose.cascade(...)
  local list, given, try = read("cascade", "accept on", ...)
  options.need("cascade's accept", given.accept, "function")
  local passes, rejected, failures = passing(given), {}, 0
  for _, candidate in ipairs(list) do
    local ok, result, accepted = pcall(try, candidate)
    if ok and accepted then
      return result, rejected
    elseif ok then
      rejected[#rejected + 1] = result
    else
      failures = failures + 1
      if failures == #list or not passes(result) then error(result, 0) end
    end
  end
  return nil, rejected
end

return choose
