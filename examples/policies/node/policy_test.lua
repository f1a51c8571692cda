local m = require("meltemi")

m.test("the edit and test loop is quiet", function()
  m.expect("allow", { edit = "src/routes/[id].ts" })
  m.expect("allow", "npm run lint && npm test")
end)

m.test("what the scripts run cannot change unasked", function()
  m.expect("ask", { edit = "package.json", autonomy = "edits" })
  m.expect("ask", { command = "npm install left-pad", autonomy = "autonomous" })
  m.expect("deny", "npm test && npm --access public publish")
end)
