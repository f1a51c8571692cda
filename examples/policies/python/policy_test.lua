local m = require("meltemi")

m.test("the edit and test loop is quiet", function()
  m.expect("allow", { edit = "src/shop/cart.py" })
  m.expect("allow", "ruff check . && .venv/bin/pytest -q")
end)

m.test("installing asks, however it is spelled", function()
  m.expect("ask", { command = "python3 -m pip install requests", autonomy = "autonomous" })
  m.expect("ask", { edit = "setup.py" })
  m.expect("deny", "uv run twine upload dist/x.whl")
end)
