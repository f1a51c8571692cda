package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"meltemi/test/harness"
)

// These tests are about repositories that keep their content in unusual ways.

func requireTool(t *testing.T, tool string) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(harness.Bin, tool)); err != nil {
		t.Skip(tool + " is not installed")
	}
}

const (
	// withOrigin moves a history of three commits to ../origin, and leaves the project's folder empty.
	withOrigin = `mkdir near far; cp a.txt near; echo far > far/f.txt; git add .; git commit -qm Folders
		echo more >> far/f.txt; git commit -qam More; git config uploadpack.allowFilter true
		git clone -q --bare -c uploadpack.allowFilter=true . ../origin; rm -rf .git .gitignore *
		origin=file://$(dirname "$PWD")/origin;`
	withLFS = `git lfs install --local > /dev/null; git lfs track '*.txt' > /dev/null
		git add --renormalize .; git add .; git commit -qm LFS;`
	withCrypt = `git-crypt init 2> /dev/null; echo '*.txt filter=git-crypt diff=git-crypt' > .gitattributes
		git add --renormalize .; git add .; git commit -qm Crypt;`
)

// goThroughASession has an agent commit one file and leave another, while the user edits and commits others.
func (b workBox) goThroughASession() {
	b.T.Helper()
	b.hook("pre-commit", "true")
	b.sh("echo mine > mine.txt")
	// The old time makes git trust its index, so that the file is not read again.
	b.session("s", "grep -qx 10 a.txt; echo agent >> a.txt; touch -t 202001010000 a.txt; git commit -qam Agent; "+
		"echo loose > loose.txt")
	b.sh("echo user >> b.txt; git commit -qam User")
	b.Run("sync", "s").Exits(0)
	b.same(b.agentSees("tail -qn1 a.txt b.txt loose.txt mine.txt; git status --porcelain"),
		"agent\nuser\nloose\nmine\n?? loose.txt\n?? mine.txt\n")
	b.Run("land", "s", "--yes", "--check", "grep -qx agent a.txt").Exits(0).Says("as 2 commits, 2 files")
	b.Run("prune", "--older-than", "0", "--yes").Exits(0).Says("pruned 1 session")
	const view = "tail -qn1 a.txt b.txt loose.txt; git status --porcelain"
	b.same(b.sh(view), "agent\nuser\nloose\n?? mine.txt\n")
	b.sh("git gc -q --prune=now; git fsck --no-dangling; rm a.txt b.txt loose.txt; git checkout -q .")
	b.same(b.sh(view), "agent\nuser\nloose\n?? mine.txt\n")
}

func TestUnusualRepositoriesGoThroughASession(t *testing.T) {
	// Each case ends with a script that succeeds if the repository is still of its kind.
	for name, c := range map[string]struct{ tool, prepare, still string }{
		"shallow": {"git", withOrigin + "git clone -q --depth 1 $origin .; rm -rf ../origin", "test -s .git/shallow"},
		"partial, offline": {
			"git", withOrigin + `git clone -q --filter=blob:none --sparse $origin .
				git sparse-checkout set --sparse-index near; rm -rf ../origin`,
			"test ! -e far; git ls-files --sparse | grep -x far/",
		},
		"sparse": {
			"git", withOrigin + "git clone -q $origin .; git sparse-checkout set --no-cone '/*' '!/far'",
			"test ! -e far; git cat-file -e HEAD:far/f.txt",
		},
		"shared": {"git", withOrigin + "git clone -q --shared ../origin .", "test -s .git/objects/info/alternates"},
		"LFS":    {"git-lfs", withLFS, "git lfs fsck; git cat-file blob HEAD:loose.txt | grep '^oid sha256'"},
		"git-crypt": {
			"git-crypt", withCrypt, "for f in a.txt loose.txt; do git cat-file blob HEAD:$f | grep -a GITCRYPT; done",
		},
	} {
		t.Run(name, func(t *testing.T) {
			requireTool(t, c.tool)
			b := newWorkRepo(t)
			b.sh(c.prepare)
			b.goThroughASession()
			b.sh(c.still)
		})
	}
}

func TestADataFolderOnAnotherDiskGoesThroughASession(t *testing.T) {
	elsewhere, err := os.MkdirTemp("/dev/shm", "data") //nolint:usetesting // it must be on another disk
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(elsewhere) })
	b := newWorkRepo(t)
	if os.Link(b.Path("a.txt"), filepath.Join(elsewhere, "probe")) == nil {
		t.Skip("/dev/shm is on the same disk")
	}
	b.Check(os.Symlink(elsewhere, b.Path("../data")))
	b.Git("gc", "-q")
	b.goThroughASession()
}

func TestADataFolderInsideTheProjectGoesThroughASession(t *testing.T) {
	b := newWorkRepo(t)
	b.Env = append(b.Env, "MELTEMI_DATA_DIR="+b.Path("data.local"))
	b.Write("../config/config.toml", "[project]\nsetup = 'test -f $MELTEMI_PROJECT/mine.txt'\n")
	b.goThroughASession()
}

func TestAWorktreeOfTheUsersOwnGoesThroughASession(t *testing.T) {
	b := newWorkRepo(t)
	b.hook("pre-commit", refusesSecrets)
	b.Git("worktree", "add", "-q", "../second")
	b.Dir = b.Path("../second")
	b.session("bad", "echo SECRET > key")
	b.Run("land", "bad", "--yes").Exits(1).Says("+SECRET")
	b.session("s", commitsWork)
	b.Run("land", "s", "--yes", "--check", "git status").Exits(0).Says("as 1 commit")
}

func TestWorkOutsideASparseCheckoutSurvivesASyncAndLands(t *testing.T) {
	for name, c := range map[string]struct{ agent, file, text string }{
		"a new file":      {"mkdir far; echo agent > far/new.txt", "far/new.txt", "agent\n"},
		"a widened cone":  {"git sparse-checkout add far; echo agent >> far/f.txt", "far/f.txt", "far\nmore\nagent\n"},
		"a committed one": {"mkdir far; echo agent > far/c; git add --sparse far; git commit -mC", "far/c", "agent\n"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.sh(withOrigin + "git clone -q $origin .; git sparse-checkout set --sparse-index near")
			b.hook("pre-commit", "true")
			dir := b.session("s", c.agent)
			b.sh("echo user >> b.txt; git commit -qam User")
			b.Run("sync", "s").Exits(0)
			b.same(b.Read(filepath.Join(dir, c.file)), c.text)
			b.Run("land", "s", "--yes", "--check", "false").Exits(1)
			b.same(b.Read(filepath.Join(dir, c.file)), c.text)
			b.Run("land", "s", "--yes").Exits(0).Says("as 1 commit, 1 file +1 -0")
			b.same(b.sh("git show HEAD:"+c.file+"; git status --porcelain"), c.text)
		})
	}
}

func TestALargeFileThatTheAgentCommittedLandsAsItsContent(t *testing.T) {
	requireTool(t, "git-lfs")
	for _, how := range []string{"--no-verify", "--no-commit"} {
		t.Run(how, func(t *testing.T) {
			b := newWorkRepo(t)
			b.sh(withLFS)
			b.session("s", "echo agent > a.txt; touch -t 202001010000 a.txt; git commit -qam Agent")
			b.Run("land", "s", "--yes", how).Exits(0)
			b.same(b.Read("a.txt"), "agent\n")
		})
	}
}

func TestAnUncommittedLargeFileComesBackAfterLFSPrune(t *testing.T) {
	requireTool(t, "git-lfs")
	for name, stage := range map[string]string{"unstaged": "", "staged": "git add a.txt"} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.sh(withLFS + "echo precious > a.txt; touch -t 202001010000 a.txt;" + stage)
			b.session("s", "echo agent > a.txt; git add a.txt", "--here")
			b.Git("lfs", "prune")
			b.Run("revert", "s", "--yes").Exits(0)
			b.same(b.Read("a.txt"), "precious\n")
		})
	}
}
