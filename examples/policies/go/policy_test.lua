local m = require("meltemi")

m.test("the edit and test loop is quiet", function()
  m.expect("allow", { edit = "internal/store/store.go" })
  m.expect("allow", "gofmt -l . && go vet ./... && go test ./... 2>&1 | tail -20")
  m.expect("allow", "git add -A && git commit -m 'Fix the store'")
end)

m.test("dependencies and publishing ask", function()
  m.expect("ask", "go get example.com/x")
  m.expect("ask", { edit = "go.mod", autonomy = "autonomous" })
  m.expect("ask", "go test ./... && git push")
  m.expect("deny", "git -C . push -f")
end)
