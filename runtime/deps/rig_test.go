package deps

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"testing"

	"meltemi/internal/fspath"
	"meltemi/internal/jsonx"
)

const ample = 1 << 30

// A rig is a project and a tree in one scratch folder. Their paths are equally long, the hard case for Python.
type rig struct {
	testing.TB
	base, project, tree string
	hooks               string
	limit               int64
	have                Copies
	discarded           []string
}

func newRig(t testing.TB) *rig {
	if runtime.GOOS == "windows" {
		t.Skip("these tests use links and modes")
	}
	base := fspath.Canonical(t.TempDir())
	r := &rig{TB: t, base: base, project: join(base, "user/app"), tree: join(base, "data/one"), limit: ample}
	r.must(os.MkdirAll(r.project, 0o755))
	r.must(os.MkdirAll(r.tree, 0o755))
	return r
}

// useClone stands in for the disk's clones, so that a test of the limit means the same on every disk.
func useClone(t *testing.T, standIn func(*os.File, string) error) {
	clone = standIn
	t.Cleanup(func() { clone = cloneFile })
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func (r *rig) write(root, name, content string) {
	r.Helper()
	r.must(os.MkdirAll(filepath.Dir(join(root, name)), 0o755))
	r.must(os.WriteFile(join(root, name), []byte(content), 0o644))
}

// files writes files that hold their own names.
func (r *rig) files(root string, names ...string) {
	r.Helper()
	for _, name := range names {
		r.write(root, name, name)
	}
}

func (r *rig) link(root, name, destination string) {
	r.Helper()
	r.must(os.MkdirAll(filepath.Dir(join(root, name)), 0o755))
	r.must(os.Symlink(destination, join(root, name)))
}

func (r *rig) holds(name, want string) {
	r.Helper()
	content, err := os.ReadFile(join(r.tree, name))
	r.must(err)
	r.equal(name, string(content), want)
}

func (r *rig) lacks(names ...string) {
	r.Helper()
	for _, name := range names {
		r.equal(name+" is in the tree", fspath.Exists(r.tree, name), false)
	}
}

func (r *rig) survey(ignored ...string) Found {
	r.Helper()
	found, err := Survey(r.Context(), r.project, ignored, r.hooks)
	r.must(err)
	return found
}

func (r *rig) copy(ignored ...string) {
	r.Helper()
	r.copyFound(r.survey(ignored...))
}

// copyFound passes the record through JSON, as between two commands.
func (r *rig) copyFound(found Found) {
	r.Helper()
	r.discarded = nil
	copies, err := found.Copy(r.Context(), r.tree, r.have, r.limit, r.discard)
	r.must(err)
	encoded, err := jsonx.Marshal(copies)
	r.must(err)
	r.have = Copies{}
	r.must(jsonx.Unmarshal(encoded, &r.have))
}

func (r *rig) discard(name string) error {
	relative, _ := below(r.tree, name)
	r.discarded = append(r.discarded, relative)
	return os.RemoveAll(name)
}

func (r *rig) renameTree(name string) {
	r.Helper()
	r.must(os.Rename(r.tree, join(r.base, name)))
	r.tree = join(r.base, name)
}
