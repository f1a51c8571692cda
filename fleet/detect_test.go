package fleet

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// put makes files under root. A name that ends in * is executable.
func put(t *testing.T, root string, names ...string) {
	t.Helper()
	for _, name := range names {
		mode := os.FileMode(0o644)
		if strings.HasSuffix(name, "*") {
			mode = 0o755
		}
		path := filepath.Join(root, strings.TrimSuffix(name, "*"))
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, nil, mode))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDetection(t *testing.T) {
	native := Entry{ID: "x", Level: LevelNative, Command: []string{"x"}, Candidates: []string{"~/.x/bin/x"}}
	adapted := Entry{ID: "x", Level: LevelAdapter, Command: []string{"x"}, Builtin: "x"}
	thirdParty := Custom{ID: "x", Command: []string{"x-acp"}, CLI: "x"}.entry()
	for _, c := range []struct {
		name, os string
		entry    Entry
		files    string
		state    State
		// path and found describe the layer that is launched.
		path, found string
	}{
		{"nothing", "linux", native, "", NotDetected, "", ""},
		{"PATH comes first, in order", "linux", native, "a/x* b/x* home/.x/bin/x* app/x*", Ready, "a/x", "PATH"},
		{"then candidates", "linux", native, "home/.x/bin/x* app/x*", Ready, "home/.x/bin/x", "candidate path"},
		{
			"a package manager's folder", "darwin", native, "home/.local/bin/x*", Ready,
			"home/.local/bin/x", "candidate path",
		},
		{"then beside the binary", "linux", native, "app/x*", Ready, "app/x", "beside meltemi"},
		{"no execute bit", "linux", native, "a/x", NotDetected, "", ""},
		{"a folder", "linux", native, "a/x/inside b/x*", Ready, "b/x", "PATH"},
		{"a relative folder on PATH", "linux", native, "x*", NotDetected, "", ""},
		{"a .ps1 means nothing here", "linux", native, "a/x.ps1*", NotDetected, "", ""},
		{"exe before cmd", "windows", native, "a/x a/x.exe a/x.cmd a/x.ps1", Ready, "a/x.exe", "PATH"},
		{"cmd", "windows", native, "a/x* a/x.cmd a/x.ps1", Ready, "a/x.cmd", "PATH"},
		{"a bat after a ps1", "windows", native, "a/x.ps1 b/x.bat", Ready, "b/x.bat", "PATH"},
		{"ps1 alone", "windows", native, "a/x* a/x.ps1", NotLaunchable, "a/x.ps1", "PATH"},
		{"built-in adapter", "linux", adapted, "a/x* app/meltemi*", Ready, "app/meltemi", builtIn},
		{
			"a copy on PATH outranks it", "linux", adapted, "a/x* b/meltemi-x-acp* app/meltemi*", Ready,
			"b/meltemi-x-acp", "PATH",
		},
		{"no CLI", "linux", adapted, "app/meltemi*", CLIMissing, "app/meltemi", builtIn},
		{"the binary is gone", "linux", adapted, "a/x*", AdapterMissing, "", ""},
		{"no third-party adapter", "linux", thirdParty, "a/x*", AdapterMissing, "", ""},
		{"neither layer", "linux", thirdParty, "", NotDetected, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			root := t.TempDir()
			t.Chdir(root)
			put(t, root, strings.Fields(c.files)...)
			h := host{
				os:   c.os,
				path: []string{".", "", root + "/a", root + "/b"},
				home: root + "/home",
				self: root + "/app/meltemi",
			}
			got := h.detect(c.entry)
			launched := got.Layers[len(got.Layers)-1]
			if got.State != c.state || strings.TrimPrefix(launched.Path, root+"/") != c.path ||
				launched.Found != c.found {
				t.Errorf("got %+v", got)
			}
			obstacle := got.obstacle(c.entry)
			if (obstacle == nil) != (c.state == Ready) || (obstacle != nil && obstacle.Remedy == "") {
				t.Errorf("the obstacle is %+v", obstacle)
			}
		})
	}
}

func TestDetectionFollowsLinks(t *testing.T) {
	root := t.TempDir()
	put(t, root, "versions/1/x*")
	must(t, os.Symlink("versions/1/x", filepath.Join(root, "x")))
	must(t, os.Symlink("versions/0/y", filepath.Join(root, "y")))
	h := host{os: "linux", path: []string{root}}
	if got := h.find("cli", "x").Path; got != filepath.Join(root, "x") {
		t.Errorf("a shim that depends on its own name must be launched by it, not as %q", got)
	}
	if got := h.find("cli", "y").Path; got != "" {
		t.Errorf("a broken link was found: %s", got)
	}
}
