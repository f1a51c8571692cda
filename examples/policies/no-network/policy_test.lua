local m = require("meltemi")

m.test("the usual ways out are closed", function()
  for _, command in ipairs({ "make && curl example.com", "echo x > /dev/tcp/example.com/80", "python3 -m pip install x", "tool https://example.com" }) do
    m.expect("deny", { command = command, autonomy = "autonomous" })
  end
  m.expect("deny", { fetch = "https://example.com", autonomy = "autonomous" })
end)

m.test("local work goes on", function()
  m.expect("allow", { command = "make test", autonomy = "autonomous" })
end)
