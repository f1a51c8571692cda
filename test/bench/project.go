//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"meltemi/test/harness"
	"meltemi/test/offline"
	"meltemi/test/stub"
)

// largeProject is a repository of trackedFiles files, on a machine that has the real Claude Code.
type largeProject struct {
	*harness.Box
	wantsSpare bool
	names      int // how many have been given out
	versions   int // how often it has moved on
}

func newLargeProject(r *run, model *stub.Server) *largeProject {
	b := newBox(r, 200)
	claude := offline.Installed("node_modules/.bin/claude")
	if !b.Exists(claude) {
		r.Fatalf("%s is missing: run test/real/install.sh", claude)
	}
	b.Check(os.Symlink(claude, filepath.Join(b.Root, "bin", "claude")))
	b.Check(os.Symlink(offline.Installed("node/bin/node"), filepath.Join(b.Root, "bin", "node")))
	b.Env = append(b.Env, "ANTHROPIC_API_KEY=fake-key", "ANTHROPIC_BASE_URL="+model.URL,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_MAX_RETRIES=0")
	writeFiles(b, trackedFiles)
	b.Write(".gitignore", "node_modules/\n")
	b.Repository()
	settle(b)
	b.Git("gc", "-q") // packed, as a clone is
	return &largeProject{Box: b}
}

func dependency(i int) string { return fmt.Sprintf("node_modules/package%d/lib/file%d.js", i/30, i) }

// addDependencies writes about 250 MB of ignored files.
func (p *largeProject) addDependencies() {
	for i := range dependencyFiles {
		p.Write(dependency(i), strings.Repeat(fmt.Sprintf("// line of module %05d\n", i), 350))
	}
}

// moveOn commits a change to 200 files, and leaves two more changed and uncommitted.
func (p *largeProject) moveOn() {
	const committed = 200
	settle(p.Box) // or the spare that is being made might hold the new commit
	p.versions++
	text := fmt.Sprintf("// version %d\n", p.versions)
	for i := range committed {
		p.Write(sourceFile(i*trackedFiles/committed), text)
	}
	// git reads a file again and again if it is as new as the index, which a person's seldom is.
	time.Sleep(time.Second)
	p.Git("commit", "-q", "-a", "-m", "move on")
	p.Write(sourceFile(1), text)
	p.Write(sourceFile(2), text)
}

// useSpare switches the spare on, and has a first command prepare one; or it switches it off.
func (p *largeProject) useSpare(wanted bool) {
	settle(p.Box)
	p.wantsSpare = wanted
	if wanted {
		p.Write("../config/config.toml", puppetConfig)
		p.Run("session", "hello").Exits(0)
	} else {
		p.Write("../config/config.toml", puppetConfig+noSpare)
	}
}

// spare waits for the spare tree that the previous command has left, and returns it. It is nil if none is wanted.
func (p *largeProject) spare() os.FileInfo {
	settle(p.Box)
	if !p.wantsSpare {
		return nil
	}
	records, _ := filepath.Glob(p.Path("../data/*/.spares/*/spare.json"))
	if len(records) != 1 {
		p.T.Fatalf("the previous command should have left one spare, and left %d", len(records))
	}
	tree, err := os.Stat(filepath.Join(filepath.Dir(records[0]), "tree"))
	p.Check(err)
	return tree
}

func (p *largeProject) newName() string {
	p.names++
	return fmt.Sprint("run", p.names)
}

// removeTree keeps the disk from filling. It lets the chores that the session started end first.
func (p *largeProject) removeTree(session string) {
	settle(p.Box)
	p.Run("worktrees", "remove", session, "--yes").Exits(0)
}

func (p *largeProject) require(tree, file string) {
	if !p.Exists(filepath.Join(tree, file)) {
		p.T.Fatalf("%s has no %s", tree, file)
	}
}
