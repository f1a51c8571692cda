package deps

import (
	"strings"
	"testing"
)

func TestOutsideNamesPathsThatLeaveTheProject(t *testing.T) {
	cases := []struct{ manifest, text, want string }{
		{"go.mod", "replace a => ../a\nreplace (\n\tb v1.0.0 => \"../b c\" // why\n\tc => ./c\n)", "../a,../b c"},
		{"go.mod", "// replace a => ../a\nreplace b => /b\nreplace c => ../present\nreplace d => ..", ".."},
		{"go.work", "use ../a\nuse (\n\t.\n\t./x/../../b\n)", "../a,./x/../../b"},
		{"package.json", `{"dependencies": {"a": "file:../a", "b": "^1", "c": "file:c"},
			"devDependencies": {"a": "file:../a", "d": "link:../d"}}`, "../a,../d"},
		{"package.json", "{", ""},
		{"Cargo.toml", "[dependencies]\na = { path = '../a' }\n# b = { path = '../b' }\n[[bin]]\npath = 'm'", "../a"},
		{"pyproject.toml", "[tool.uv.sources]\na = [{ path = \"../a\", editable = true }]", "../a"},
	}
	for _, c := range cases {
		r := newRig(t)
		r.write(r.tree, c.manifest, c.text)
		r.files(r.tree, "../present/go.mod")
		var named []string
		for _, sentence := range Outside(r.tree) {
			name, _, _ := strings.Cut(strings.TrimPrefix(sentence, c.manifest+" refers to "), ",")
			named = append(named, name)
			r.equal("has a remedy", strings.Contains(sentence, "--here"), true)
		}
		r.equal(c.text, strings.Join(named, ","), c.want)
	}
}
