local m = require("meltemi")
local check = {}

function check.same(got, want)
  if m.inspect(got) ~= m.inspect(want) then error(("got %s, want %s"):format(m.inspect(got), m.inspect(want)), 2) end
end

function check.fails(text, fn, ...)
  local ok, err = pcall(fn, ...)
  if ok or not tostring(err):find(text, 1, true) then error(("got %s, want an error with %q"):format(tostring(err), text), 2) end
  return err
end

function check.write(path, text)
  local file = assert(io.open(path, "w"))
  file:write(text)
  file:close()
end

return check
