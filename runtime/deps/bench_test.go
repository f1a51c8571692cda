package deps

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// BenchmarkNodeModules measures 30,000 files of 8 KB in 3,000 folders, with a warm cache.
func BenchmarkNodeModules(b *testing.B) {
	const files = 30_000
	r := newRig(b)
	content := strings.Repeat("x", 8<<10)
	for i := range files {
		subfolder := []string{".", "lib", "src"}[i%3]
		r.write(r.project, fmt.Sprintf("node_modules/package%d/%s/file%d.js", i/30, subfolder, i), content)
	}
	r.copy("node_modules/")
	r.equal("files", r.have.Files(), files)

	b.Run("survey", func(b *testing.B) {
		for b.Loop() {
			r.survey("node_modules/")
		}
	})
	b.Run("keep", func(b *testing.B) {
		found := r.survey("node_modules/")
		for b.Loop() {
			r.copyFound(found)
		}
	})
	b.Run("copy", func(b *testing.B) {
		found := r.survey("node_modules/")
		for b.Loop() {
			var err error
			r.tree, err = os.MkdirTemp(r.base, "tree")
			r.must(err)
			r.have = Copies{}
			r.copyFound(found)
		}
	})
}
