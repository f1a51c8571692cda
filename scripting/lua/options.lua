-- Reading the arguments of the functions that are written in Lua.
local _, core = ...
local options = {}

---Returns the named fields of the given tables, later ones winning.
---@param ... table?
---@return table
function options.merge(...)
  local merged = {}
  for i = 1, select("#", ...) do
    for name, value in pairs(select(i, ...) or {}) do
      if type(name) == "string" then merged[name] = value end
    end
  end
  return merged
end

---Refuses a value that is none of the given types.
---@param what string
---@param value any
---@param types string such as "string or table"
function options.need(what, value, types)
  if not types:find(type(value), 1, true) then
    core.misuse(("%s must be a %s, not %s"):format(what, types, type(value)), "docs/lua.md shows each function's arguments")
  end
  return value
end

---Refuses a value that is not a whole number from `least` up.
---@param what string
---@param value any
---@param least integer
---@return integer
function options.count(what, value, least)
  if type(value) ~= "number" or value < least or value > 1e6 or value % 1 ~= 0 then
    core.misuse(("%s cannot be %s"):format(what, tostring(value)), ("give a whole number, %d or more"):format(least))
  end
  return value
end

---Reads arguments as the verbs do: positional ones, and last a table of more of them and of options.
---@param name string the function's
---@param positions string[] the names of the positional arguments
---@return table all of them by name
function options.parse(name, positions, ...)
  local values, count, named = { ... }, select("#", ...), {}
  while count > 0 and values[count] == nil do count = count - 1 end
  local last = values[count]
  if type(last) == "table" then
    named, count = options.merge(last), count - 1
    for i = 1, #last do values[count + i] = last[i] end
    count = count + #last
  end
  local taken = 0
  for _, position in ipairs(positions) do
    if named[position] == nil and taken < count then
      taken = taken + 1
      named[position] = values[taken]
    end
  end
  if taken < count then
    core.misuse(name .. " got an argument too many", ("write %s(%s, { options })"):format(name, table.concat(positions, ", ")))
  end
  return named
end

return options
