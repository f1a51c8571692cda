-- Running functions side by side.
local _, core = ...
local options = core.library("options")
local tasks = {}

local function each(name, list, fn, given)
  options.need(name .. "'s list", list, "table")
  core.expect(name, options.need(name .. "'s options", given, "table"), "jobs")
  local jobs = given.jobs and options.count("jobs", given.jobs, 1) or math.max(#list, 1)
  local results = {}
  core.together(#list, jobs, function(i) results[i] = fn(list[i], i) end)
  return results
end

---@generic T, R
---@param list T[]
---@param fn fun(item: T, index: integer): R
---@param given? { jobs: integer? }
---@return R[]
function tasks.map(list, fn, given)
  if type(list) == "table" and #list == 0 and next(list) ~= nil then
    core.misuse("map's first argument has named fields, and is not a list", "write { a, b }, without keys")
  end
  return each("map", list, options.need("map's second argument", fn, "function"), given or {})
end

---@param functions (fun(): any)[]
---@param given? { jobs: integer? }
---@return any[]
function tasks.parallel(functions, given)
  options.need("parallel's argument", functions, "table")
  for i = 1, #functions do options.need("parallel's item " .. i, functions[i], "function") end
  given = options.merge(functions, options.need("parallel's options", given or {}, "table"))
  return each("parallel", functions, function(task) return task() end, given)
end

return tasks
