local m = require("meltemi")

m.test("reading is quiet", function()
  m.expect("allow", "git log --oneline main..HEAD && git blame -L 1,40 main.go | head")
  m.expect("allow", { read = "main.go" })
end)

m.test("nothing changes, at any level", function()
  for _, command in ipairs({ "make", "git checkout .", "git diff > out.patch", "find . -delete", "$TOOL", "cat .env" }) do
    m.expect("deny", { command = command, autonomy = "autonomous" })
  end
  m.expect("deny", { edit = "main.go", autonomy = "edits" })
end)

m.test("a reader's options cannot write", function()
  m.expect("deny", { command = "sed -n 'w out' README.md", autonomy = "autonomous" })
  m.expect("deny", { command = "find . -fprint out", autonomy = "autonomous" })
  m.expect("allow", "nl -ba README.md | sed -n 1,5p")
end)
