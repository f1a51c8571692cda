package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/test/harness"
)

// newDependentRepo is a project that ignores dependencies. Its test ends only when its background work has.
func newDependentRepo(t *testing.T) workBox {
	t.Parallel()
	b := newWorkBox(t)
	b.Write(".gitignore", "*.local\nnode_modules\ntarget\n")
	b.Write("node_modules/left/index.js", "left\n")
	b.Repository()
	t.Cleanup(func() {
		harness.TearDown(b.Root)
		awaitNoProcess(b.Box)
	})
	return b
}

// enlarge adds so many dependencies that the project gains from a spare.
func (b workBox) enlarge() {
	b.sh("mkdir node_modules/many; cd node_modules/many; seq 1500 | xargs touch")
}

// prepareSpare has a session leave a spare, and returns the inode of a file that only claiming it would keep.
func (b workBox) prepareSpare() (inode string) {
	b.T.Helper()
	b.session("earlier", "true")
	awaitNoProcess(b.Box)
	b.sh("ln -f ../data/worktrees/.spares/*/tree/.gitignore ../witness") // so that the number is not used again
	return b.inodeOf("../witness")
}

func (b workBox) inodeOf(path string) string { return strings.Fields(b.sh("ls -i " + path))[0] }

func (b workBox) folders() string {
	return b.sh(`find ../data/worktrees -mindepth 2 -maxdepth 2 | sed 's,.*/worktrees/,,; s,^[^.][^/]*/,,; s,[-/].*,,' |
		sort`)
}

func TestDependenciesAtAnyDepthAreCopies(t *testing.T) {
	b := newDependentRepo(t)
	b.Write("packages/web/package.json", "{}\n")
	b.Write("packages/web/node_modules/right/index.js", "right\n")
	b.Write("secret.local", "secret\n")
	before := b.everything()
	b.session("s", `test ! -e secret.local; cat node_modules/*/index.js packages/web/node_modules/*/index.js > seen.txt
		echo spoiled >> packages/web/node_modules/right/index.js; rm -r node_modules; git add -A`)
	b.same(b.everything(), before)
	b.Run("land", "s", "--yes").Exits(0).Says("1 file")
	b.same(b.sh("cat seen.txt packages/web/node_modules/right/index.js"), "left\nright\nright\n")
}

func TestDependenciesOverTheLimitAreAnnounced(t *testing.T) {
	b := newDependentRepo(t)
	b.Write("../config/config.toml", "[sessions]\ncopy-limit-mb = 1\n")
	b.Write("web/package.json", "{}\n")
	b.Write("web/node_modules/huge.js", strings.Repeat("x", 2<<20))
	if b.Start(b.Command("cp", "--reflink=always", "a.txt", "../clone"))().Status == 0 {
		t.Skip("this disk clones files, which the limit does not count")
	}
	b.Run("session", "-a", "demo", b.doing("test ! -e web/node_modules; test -d node_modules")).Exits(0).
		Says("web/node_modules", "was not copied", "copy-limit-mb").Omits("exit status")
}

// borrowTools puts programs of this machine on the sandbox's PATH, or skips the test.
func (b workBox) borrowTools(names ...string) {
	for _, name := range names {
		path, err := exec.LookPath(name)
		if err != nil {
			b.T.Skip(err)
		}
		if name == "cargo" || name == "rustc" { // rustup's stand-ins need the real home
			sysroot, err := exec.Command("rustc", "--print", "sysroot").Output()
			if err != nil {
				b.T.Skip(err)
			}
			path = filepath.Join(strings.TrimSpace(string(sysroot)), "bin", name)
		}
		b.Check(os.Symlink(path, b.Path("../bin/"+name)))
	}
}

// The user has built an experiment and discarded it, so their build output is newer than its sources and wrong.
func TestCopiedBuildOutputSkipsNoBuild(t *testing.T) {
	for tool, c := range map[string]struct {
		needs []string
		build string
	}{
		"make":  {[]string{"make"}, "make -s; cat target/out"},
		"cargo": {[]string{"cargo", "rustc", "cc", "ld"}, "cargo run -q --offline"},
	} {
		for _, way := range []string{"new", "spare", "spare made later"} {
			t.Run(tool+"/"+way, func(t *testing.T) {
				b := newDependentRepo(t)
				b.borrowTools(c.needs...)
				b.Write("Cargo.toml", "[package]\nname = \"p\"\nversion = \"0.1.0\"\n")
				b.Write("Makefile", "target/out: src/main.rs\n\tmkdir -p target; cp src/main.rs target/out\n")
				b.Write("src/main.rs", `fn main() { println!("committed"); }`)
				b.sh(c.build + "; git add .; git commit -qm program")
				if way != "new" {
					b.enlarge()
					b.prepareSpare()
				}
				b.sh("sed -i s/committed/experiment/ src/main.rs; " + c.build + "; git checkout -q src")
				if way == "spare made later" {
					b.Run("session", "-a", "demo", "--from", "HEAD", "say hello").Exits(0) // which claims none
					awaitNoProcess(b.Box)
				}
				dir := b.session("s", "test -d target; ("+c.build+") > built.txt")
				if built := b.Read(dir + "/built.txt"); !strings.Contains(built, "committed") {
					t.Errorf("it built %q", built)
				}
			})
		}
	}
}

func TestASpareIsRightWhateverTheUserDidSince(t *testing.T) {
	const describe = `git status --porcelain; git rev-parse HEAD
		find . -name .git -prune -o -type f -print | grep -v many/ | sort | xargs grep -H ''
		ls node_modules/many | wc -l`
	for name, since := range map[string]string{
		"nothing": "true",
		"committed": `echo more >> a.txt; git rm -q b.txt; mkdir b.txt; echo x > b.txt/x
			git add .; git commit -qm more`,
		"edited": "echo staged >> a.txt; git add a.txt; echo loose >> a.txt; rm b.txt; echo mine > mine.txt",
		"dependencies": `echo LEFT > node_modules/left/index.js; rm node_modules/many/7; mkdir -p web/node_modules
			echo new > web/node_modules/new.js; touch web/package.json`,
		"dependencies removed": "rm -r node_modules/left",
		"dependency tracked": `echo patched > node_modules/left/index.js
			git add -f node_modules/left; git commit -qm patched`,
	} {
		t.Run(name, func(t *testing.T) {
			b := newDependentRepo(t)
			b.enlarge()
			inode := b.prepareSpare()
			b.sh(since)
			b.session("s", "ls -i .gitignore; "+describe)
			inodeSeen, described, _ := strings.Cut(b.lastOutput(), "\n")
			b.same(described, b.sh(describe))
			if name != "dependency tracked" {
				b.same(strings.Fields(inodeSeen)[0], inode)
			}
			b.same(b.changedBy("s"), "")
		})
	}
}

func TestASpareIsNotUsedOnceFilesAreCheckedOutOtherwise(t *testing.T) {
	for name, since := range map[string]string{
		"autocrlf":   "git config core.autocrlf true",
		"attributes": "echo '*.txt eol=crlf' > .gitattributes; git add .; git commit -qm crlf",
	} {
		t.Run(name, func(t *testing.T) {
			b := newDependentRepo(t)
			b.enlarge()
			b.prepareSpare()
			b.sh(since + "; rm a.txt b.txt; git checkout -q .")
			for range 2 { // the second has the spare that was made after the first
				b.session("s", "cat a.txt")
				b.same(b.lastOutput(), strings.ReplaceAll(tenLines, "\n", "\r\n"))
				awaitNoProcess(b.Box)
			}
		})
	}
}

func TestPruneRemovesTheSpareAndASettingKeepsItAway(t *testing.T) {
	b := newDependentRepo(t)
	b.enlarge()
	b.prepareSpare()
	b.Run("prune").Says("1 spare tree would be deleted")
	b.same(b.folders(), ".spares\n")
	b.Run("prune", "--yes").Exits(0).Says("deleted 1 spare tree")
	b.same(b.folders(), "")
	b.Write("../config/config.toml", "[sessions]\nspare = false\n")
	b.session("s", "test -e node_modules/many/1500")
	awaitNoProcess(b.Box)
	b.same(b.folders(), "")
}

func TestALargeWorktreeIsClosedInTheBackgroundOnlyIfItHoldsNothing(t *testing.T) {
	b := newDependentRepo(t)
	b.enlarge()
	b.Write("../config/config.toml", "[sessions]\nspare = false\n")
	meeting := b.letSessionsWrite("meeting")
	b.session("untouched", "true")
	b.session("ignored", "echo kept > notes.local")
	b.session("stashed", "echo work >> a.txt; git stash -q")
	b.session("resumed", "true")
	resumed := b.Start(b.Command("meltemi", "direct", "resumed", b.doing("touch "+meeting+`/begun
		until test -e `+meeting+`/go; do sleep 0.1; done; test -e node_modules/many/9`)))
	b.Eventually("the resumed turn", func() bool { return b.Exists(meeting + "/begun") })
	b.session("later", "true") // whose background process meets the resumed one
	b.Eventually("the closing", func() bool { return b.folders() == "ignored\nresumed\nstashed\n" })
	b.Write(meeting+"/go", "")
	resumed().Exits(0).Omits("exit status")
	awaitNoProcess(b.Box)
	b.same(b.folders(), "ignored\nstashed\n")
	b.same(b.inFolderOf("ignored", "cat notes.local"), "kept\n")
}
