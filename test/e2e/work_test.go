package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meltemi/internal/jsonx"
	"meltemi/test/harness"
)

// workBox is a machine whose demo agent may run anything.
type workBox struct{ *harness.Box }

const tenLines = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n"

func newWorkBox(t testing.TB) workBox {
	b := workBox{harness.New(t)}
	b.Write("../config/init.lua", `require("meltemi").on("permission", function() return "allow" end)`)
	b.Write("a.txt", tenLines)
	b.Write("b.txt", tenLines)
	b.Write(".gitignore", "*.local\n")
	return b
}

func newWorkRepo(t *testing.T) workBox {
	t.Parallel()
	b := newWorkBox(t)
	b.Repository()
	return b
}

// bothWays runs a test with Meltemi's sandbox and without. mode is the value for --sandbox.
func bothWays(t *testing.T, test func(t *testing.T, mode string)) {
	t.Parallel()
	t.Run("sandboxed", func(t *testing.T) {
		harness.NeedSandbox(t)
		test(t, "required")
	})
	t.Run("not sandboxed", func(t *testing.T) { test(t, "off") })
}

// letSessionsWrite makes a folder beside the project, and has config.toml grant writing to it.
func (b workBox) letSessionsWrite(name string) (folder string) {
	folder = filepath.Join(b.Root, name)
	b.Check(os.MkdirAll(folder, 0o700))
	settings, _ := os.ReadFile(b.Path("../config/config.toml"))
	b.Write("../config/config.toml", fmt.Sprintf("%s\n[sandbox]\ngrants = [%q]\n", settings, "write:"+folder))
	return folder
}

// lastOutput returns what the latest command of the session s printed.
func (b workBox) lastOutput() (output string) {
	b.T.Helper()
	for line := range strings.Lines(b.Run("export", "s", "--format", "jsonl").Exits(0).Stdout) {
		var record struct {
			Update struct {
				Status  string `json:"status"`
				Content []struct {
					Content struct {
						Text string `json:"text"`
					} `json:"content"`
				} `json:"content"`
			} `json:"update"`
		}
		if jsonx.Unmarshal([]byte(line), &record) != nil || record.Update.Status != "completed" {
			continue
		}
		output = ""
		for _, part := range record.Update.Content {
			output += part.Content.Text
		}
	}
	return output
}

// doing returns the prompt that makes the demo agent run a shell script.
func (b workBox) doing(script string) string {
	file, err := os.CreateTemp(b.Root, "*.sh")
	b.Check(err)
	b.Check(file.Close())
	b.Write(file.Name(), "set -e\n"+script+"\n")
	return "run sh " + file.Name()
}

// session runs script as the first turn of a session, and returns its folder.
func (b workBox) session(name, script string, flags ...string) string {
	b.T.Helper()
	var result struct {
		Dir string `json:"dir"`
	}
	b.Run(append([]string{"session", "-a", "demo", "-n", name, "--json", b.doing(script)}, flags...)...).Exits(0).
		JSON(&result)
	b.Run("log", name).Omits("exit status")
	return result.Dir
}

func (b workBox) sh(script string) string {
	b.T.Helper()
	return b.Start(b.Command("sh", "-ec", script))().Exits(0).Stdout
}

func (b workBox) same(got, want string) {
	b.T.Helper()
	if got != want {
		b.T.Fatalf("got:\n%s\nwant:\n%s", got, want)
	}
}

// everything describes the user's branch, index, stash and files, ignored ones too.
func (b workBox) everything() string {
	return b.sh(`git rev-parse HEAD; git ls-files -s; git stash list; find . -name .git -prune -o -type f -print | ` +
		`sort | while read f; do echo "$f"; cat "$f"; done`)
}

func TestWorktreesInEveryKindOfRepository(t *testing.T) {
	for name, c := range map[string]struct{ prepare, dir, status string }{
		"no commit": {prepare: "rm -rf .git; git init -q", status: "?? .gitignore\n?? a.txt\n?? b.txt"},
		"subdirectory": {
			prepare: "mkdir -p 'sub dir/é'; cp a.txt 'sub dir/é'",
			dir:     "sub dir/é",
			status:  "?? \"sub dir/\\303\\251/a.txt\"",
		},
		"linked worktree": {prepare: "git worktree add -q ../linked", dir: "../linked"},
		"detached":        {prepare: "git checkout -q --detach"},
		"branch in a way": {prepare: "git branch meltemi"},
		"sparse": {
			prepare: "mkdir far; cp a.txt far; git add far; git commit -qm far; git sparse-checkout set near",
		},
		"sha256": {
			prepare: "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm start",
		},
		"empty nested": {prepare: "git init -q n; echo x > n/x", status: "?? n/"},
		"data inside": {
			prepare: "rm -rf .git; cd ..; git init -q; git add project config home; git commit -qm all; echo '*.sh' " +
				">> .git/info/exclude",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.sh(c.prepare)
			b.Dir = b.Path(c.dir)
			dir := b.session("s", "cp a.txt copy.txt")
			if !strings.HasPrefix(dir, b.Root+"/data/worktrees/") || b.Exists("copy.txt") {
				t.Fatalf("it worked in %s", dir)
			}
			b.Run("land", "s", "--yes").Exits(0).Says("as 1 commit, 1 file +10 -0")
			b.same(b.Read("copy.txt"), tenLines)
			b.same(b.Git("show", "--format=", "--name-only", "--relative"), "copy.txt")
			b.same(b.Git("status", "--porcelain", "-uall"), c.status)
			b.Run("worktrees").Says("No worktrees")
		})
	}
}

func TestSubmodulesAreCheckedOutAndTheirChangesKept(t *testing.T) {
	b := newWorkRepo(t)
	b.sh(`git clone -q . ../library
		for s in lib unused; do git -c protocol.file.allow=always submodule -q add ../library $s; done
		git commit -qm modules; git submodule -q deinit unused; echo user >> lib/a.txt`)
	b.session("reads", "grep user lib/a.txt > seen.txt")
	b.Run("land", "reads", "--yes").Exits(0).Says("1 file +1 -0").Omits("left out")
	b.same(b.sh("git -C lib worktree list | wc -l"), "1\n")

	for path, says := range map[string]string{
		"lib/b.txt":      "changes inside the submodule lib",
		"unused/new.txt": "files inside the submodule unused",
	} {
		dir := b.session("writes", "echo agent > "+path)
		b.Run("land", "writes", "--yes").Says(says)
		b.Run("prune", "--older-than", "0", "--yes").Exits(0).Says("kept writes")
		b.same(b.Read(filepath.Join(dir, path)), "agent\n")
		b.Run("worktrees", "remove", "writes").Exits(1).Says("Lost for good: " + says)
		b.Run("worktrees", "remove", "writes", "--yes").Exits(0)
	}
	b.same(b.Git("-C", "lib", "status", "--porcelain"), "M a.txt")
}

func TestSetupPreparesAWorktreeAndIsNotItsWork(t *testing.T) {
	b := newWorkRepo(t)
	b.Write(".worktreeinclude", "\ufeffé.local\r\n")
	b.Write("é.local", "secret\n")
	b.Write("../config/config.toml",
		"[project]\nsetup = 'cp é.local deps.local; cp \"$MELTEMI_PROJECT/a.txt\" generated.txt'\n")
	b.same(b.sh("test ! -e "+b.session("idle", "test -f deps.local -a -f generated.txt")), "")

	// Even an agent that stops ignoring a copied file cannot get it committed.
	b.session("s", ": > .gitignore; rm deps.local")
	b.Run("diff", "s", "--stat").Omits("generated")
	b.Run("direct", "s", b.doing("git add -f é.local; git commit -qm Secret")).Exits(0)
	b.Run("land", "s", "--yes").Exits(0).Says("left out: its copy of what you ignore in é.local")
	b.same(b.Git("log", "--format=%H", "--", "é.local"), "")

	b.Write("../config/config.toml", "[project]\nsetup = 'echo no compiler; exit 9'\n")
	b.Run("session", "-a", "demo", "say hello").Exits(3).Says("status 9:\nno compiler").Omits("hello")
	b.same(b.sh("git branch --list 'meltemi/*'; find ../data/worktrees -mindepth 1"), "")
}

func TestAnEditOfAnIncludedFileOutlivesALandingThatLeavesItOut(t *testing.T) {
	b := newWorkRepo(t)
	b.Write(".worktreeinclude", "key.local\n")
	b.Write("key.local", "user\n")
	dir := b.session("s", "sleep 0.05; echo agent >> key.local; echo new > new.txt; git add -f key.local new.txt; "+
		"git commit -qm All")
	b.Run("land", "s", "--yes").Exits(0).Says("stays for what git ignores: key.local")
	b.same(b.Read(dir+"/key.local"), "user\nagent\n")
	b.same(b.sh("cat key.local; git ls-files key.local new.txt"), "user\nnew.txt\n")
}

func TestCheckpointsInPlaceTouchNothingAndRevertCanBeUndone(t *testing.T) {
	b := newWorkRepo(t)
	b.sh("echo stashed >> a.txt; git stash -q; echo staged >> a.txt; git add a.txt; echo loose >> a.txt; echo mine > " +
		"mine.txt; echo key > key.local")
	b.Write("../config/config.toml", "[sessions]\nhere = true\n")
	start := b.everything()
	index := b.Read(".git/index")
	b.same(b.session("s", "echo agent > a.txt; rm mine.txt; mkdir new; echo x > new/x; : > .gitignore"), b.Dir)
	b.Run("direct", "s", b.doing("echo second > b.txt")).Exits(0).Says("1 file +1 -10", "revert s")
	b.Run("checkpoints", "s").Exits(0).Says("before turn 1", "before turn 2")
	b.Run("diff", "s", "--since", "2", "--stat").Says("b.txt").Omits("a.txt")
	b.Run("land", "s", "--yes").Exits(2).Says("works in place")
	b.Write("later.txt", "the user's\n")
	end := b.everything()

	b.Run("revert", "s", "1").Exits(1).Says("later.txt", "your own files").Omits("key.local")
	b.same(b.everything(), end)
	b.Git("gc", "-q", "--prune=now")
	b.Run("revert", "s", "1", "--yes").Exits(0).Says("revert s 3 undoes this")
	b.same(b.everything(), start)
	b.Run("revert", "s", "--yes").Exits(0)
	b.same(b.everything(), end)
	b.same(b.Read(".git/index"), index)
	b.Run("revert", "s", "9", "--yes").Exits(1).Says("no checkpoint 9")
}

func TestRevertInAWorktreeTakesCommitsBackToo(t *testing.T) {
	b := newWorkRepo(t)
	b.session("s", "echo good > a.txt; git commit -qam Good")
	b.Run("direct", "s", b.doing("echo bad > b.txt; git commit -qam Bad")).Exits(0)
	b.Run("revert", "s", "--yes").Exits(0)
	b.Run("land", "s").Says("Good").Omits("Bad", "b.txt")
	b.Run("revert", "s", "--yes").Exits(0)
	b.Run("land", "s").Says("as 2 commits", "Good", "Bad")
}

func TestAgentOnAnotherBranchDoesNotMoveIt(t *testing.T) {
	b := newWorkRepo(t)
	b.Git("branch", "release")
	release := b.Git("rev-parse", "release")
	b.session("s", "git checkout -q release; echo agent > a.txt")
	b.Run("land", "s", "--yes").Exits(0).Says("as 1 commit")
	b.same(b.Git("rev-parse", "release"), release)
}

func TestLandFromInsideTheWorktreeLeavesItThere(t *testing.T) {
	b := newWorkRepo(t)
	project := b.Dir
	b.Dir = b.session("s", "echo agent > a.txt")
	b.Run("worktrees").Exits(0).Says(b.Dir)
	b.Run("land", "s", "--yes").Exits(0).Says("on main")
	b.same(b.Read(project+"/a.txt"), b.Read("a.txt"))
}

func TestDeletedWorktreeComesBackFromItsBranch(t *testing.T) {
	b := newWorkRepo(t)
	b.Check(os.RemoveAll(b.session("s", "echo kept > a.txt; git commit -qam Kept")))
	b.Run("prune", "--older-than", "0", "--yes").Says("kept s")
	b.Run("direct", "s", b.doing("cp a.txt b.txt")).Exits(0).Says("2 files")
	b.Run("land", "s", "--yes").Exits(0).Says("as 2 commits")
	b.same(b.Read("b.txt"), "kept\n")
}

func TestBusySessionsFilesAreLeftAlone(t *testing.T) {
	b := newWorkRepo(t)
	b.Run("session", "-a", "demo", "-n", "s", "--detach", "write new.txt text ;; sleep 1h").Exits(0)
	b.Eventually("the edit", func() bool { return strings.Contains(b.Run("diff", "s").Stdout, "+text") })
	b.Run("land", "s", "--yes").Exits(1).Says("middle of a turn")
	b.Run("revert", "s", "--yes").Exits(1).Says("middle of a turn")
	b.Run("cancel", "s").Exits(0)
	b.Run("wait", "s")
	b.Run("worktrees", "remove", "s", "--yes").Exits(1).Says("still open")
	b.Run("prune", "--older-than", "0", "--yes").Exits(0).Says("Nothing to prune")

	var preview struct {
		Token string `json:"token"`
	}
	b.Run("land", "s", "--json").Exits(1).JSON(&preview)
	b.Run("direct", "s", "write new.txt other").Exits(0)
	b.Run("land", "s", "--yes", "--expect", preview.Token).Exits(1).Says("changed since the preview")
}

func TestAnAgentCannotLandOrDestroyWork(t *testing.T) {
	bothWays(t, func(t *testing.T, mode string) {
		b := newWorkRepo(t)
		b.session("other", "echo work > a.txt")
		before := b.everything()
		b.session("s", `for verb in 'land other' 'revert other' 'worktrees remove other' 'prune --older-than 0'; do
			meltemi -C `+b.Dir+` $verb --yes || true; done`, "--sandbox", mode)
		if said := b.lastOutput(); strings.Count(said, "a process that an agent started cannot") != 4 {
			t.Errorf("want four refusals:\n%s", said)
		}
		b.same(b.everything(), before)
		b.Run("diff", "other").Says("+work")
	})
}

func TestPruneTakesOnlyOldSessionsWithNothingToLand(t *testing.T) {
	b := newWorkRepo(t)
	for name, script := range map[string]string{"old": "", "recent": "", "unlanded": "echo x > a.txt"} {
		b.session(name, script)
	}
	b.session("here", "echo x > b.txt", "--here")
	b.sh(`cd ../data/sessions/*; touch -t 202001010000 *.old.jsonl *.unlanded.jsonl *.here.jsonl`)
	b.Run("prune").Exits(1).Says("old ", "here ", "2 sessions", "kept unlanded (unlanded: 1 file").Omits("recent")
	b.Run("sessions").Says("old ")
	b.Run("prune", "--yes").Exits(0).Says("pruned 2 sessions")
	b.Run("sessions").Says("recent", "unlanded").Omits("old ", "here ")
	b.Run("prune", "--older-than", "soon").Exits(2)

	b.Run("land", "unlanded", "--yes").Exits(0)
	b.Run("prune", "--older-than", "0", "--yes").Exits(0).Says("pruned 2 sessions")
	b.same(b.sh("git for-each-ref --format='%(refname)'; cd ../data; find sessions checkpoints worktrees -type f"),
		"refs/heads/main\n")

	// A worktree whose repository has gone cannot be known to be empty.
	dir := b.session("orphan", "echo y > a.txt")
	b.sh("rm -rf .git/*")
	b.Run("prune", "--older-than", "0", "--all", "--yes").Exits(0).Says("kept orphan")
	b.Git("init", "-q")
	b.Run("diff", "orphan").Exits(0).Says("+y") // its history is its own
	b.sh("rm -rf ../data/repositories")
	b.Run("worktrees", "remove", "orphan").Exits(1).Says("lost for good")
	b.Run("worktrees", "remove", "orphan", "--yes").Exits(0)
	b.sh("test ! -e " + dir)
}

func TestWorktreeIsNotRemovedUnreadWhileGitFails(t *testing.T) {
	b := newWorkRepo(t)
	b.session("s", "echo work > new.txt")
	b.sh("cp .git/config ../git-config; echo '[unclosed' >> .git/config")
	b.Run("worktrees", "remove", "s", "--yes").Exits(1).Says("bad config")
	b.sh("cp ../git-config .git/config")
	b.Run("diff", "s").Exits(0).Says("+work")
}

func TestProcessesShareOneRepository(t *testing.T) {
	b := newWorkRepo(t)
	names := []string{"p", "q", "r", "s"}
	together := func(args func(name string) []string) {
		var waits []func() harness.Outcome
		for _, name := range names {
			waits = append(waits, b.Start(b.Command("meltemi", args(name)...)))
		}
		for _, wait := range waits {
			wait().Exits(0)
		}
	}
	together(func(name string) []string {
		return []string{"session", "-a", "demo", "-n", name, "write " + name + " text"}
	})
	names = append(names, names...) // each is landed by two at once
	together(func(name string) []string { return []string{"land", name, "--yes"} })
	b.same(b.sh("git rev-list --count HEAD; git status --porcelain; cat p q r s"), "5\ntext\ntext\ntext\ntext\n")
}

// spyOnGit returns a function that lists the git commands run since it was last called.
func (b workBox) spyOnGit() func() []string {
	record := filepath.Join(b.Root, "git-calls")
	b.Write("../bin/git",
		"#!/bin/sh\nfor a; do case $a in -c|*=*) ;; *) echo $a >> "+record+"; break;; esac; done\nexec "+
			harness.Bin+"/git \"$@\"\n")
	b.Write(record, "")
	return func() []string {
		defer b.Write(record, "")
		return strings.Fields(sortedWords(b.Read(record))) // some run at once
	}
}

func sortedWords(text string) string {
	return strings.Join(slices.Sorted(strings.FieldsSeq(text)), " ")
}

func TestTurnsRunLittleGitAndReadOnlyChangedFiles(t *testing.T) {
	t.Parallel()
	b := newWorkBox(t)
	calls := b.spyOnGit()
	b.session("plain", "")
	b.same(strings.Join(calls(), " "), "")

	// Git passes every file that it reads through the filter.
	b.Write(".gitattributes", "*.txt filter=spy\n")
	b.sh("touch -t 202001010000 *.txt")
	b.Repository()
	b.Git("config", "filter.spy.clean", "echo %f >> "+b.Root+"/hashed; cat")
	b.Run("session", "-a", "demo", "-n", "s", "--here", "--detach").Exits(0)
	calls()
	b.Run("direct", "s", "write a.txt changed").Exits(0)
	const learn = "config config for-each-ref rev-list "
	const unchanged = "ls-files status write-tree "
	const changed = "ls-files status update-index write-tree "
	b.same(strings.Join(calls(), " "), sortedWords(learn+unchanged+changed+"diff-tree"))
	b.same(b.sh("sort -u ../hashed"), "a.txt\n")

	b.Run("session", "-a", "demo", "write b.txt changed").Exits(0)
	const most = 32 // of which about half run beside another
	if ran := calls(); len(ran) > most {
		t.Errorf("a session with one turn ran git %d times: %s", len(ran), ran)
	}
}

func TestFilesThatGitIsToldToOverlookAreCheckpointed(t *testing.T) {
	for name, mark := range map[string]string{
		"assume-unchanged": "git update-index --assume-unchanged a.txt b.txt",
		"skip-worktree":    "git update-index --skip-worktree a.txt b.txt",
		"both": "git update-index --assume-unchanged a.txt b.txt; git update-index --skip-worktree " +
			"a.txt b.txt",
	} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.session("isolated", mark+"; echo agent > a.txt")
			b.Run("diff", "isolated").Says("+agent")

			b.sh(mark + "; echo user >> a.txt; echo user >> b.txt")
			start := b.everything() + b.Git("ls-files", "-v")
			b.session("s", "echo agent > a.txt; rm b.txt", "--here")
			b.Run("revert", "s", "--yes").Exits(0).Says("2 files")
			b.same(b.everything()+b.Git("ls-files", "-v"), start)
		})
	}
}

func TestUntrackedFilesPastTheLimitAreNeverStored(t *testing.T) {
	b := newWorkRepo(t)
	b.session("apart", "echo agent > a.txt")
	b.session("overlaps", "sed -i 1d b.txt")
	b.Write("huge", "")
	b.Check(os.Truncate(b.Path("huge"), 2<<30+1))
	b.sh("echo user >> b.txt")
	b.Run("session", "-a", "demo", "say hello").Exits(3).Says("2 GiB", ".gitignore")
	b.Run("session", "-a", "demo", "-n", "here", "--here", "write new.txt text").Exits(0).Says("no checkpoints")
	b.Run("diff", "here").Exits(1).Says("no checkpoint")
	b.Run("land", "overlaps", "--yes").Exits(0).Says("in your files")
	b.Run("land", "apart", "--yes").Exits(0).Says("as 1 commit")
	b.same(b.sh("find .git ../data -size +1000"), "")
}

func TestFinishedSessionsLeaveTheRepositoryTidy(t *testing.T) {
	b := newWorkRepo(t)
	b.sh("echo stashed >> b.txt; git stash -q; echo loose >> b.txt")
	const seen = "git status --porcelain --ignored; git branch --all; git stash list; git tag"
	before := b.sh(seen)
	b.session("reads", "")
	b.session("here", "", "--here")
	built := b.session("builds", "echo cache > build.local")
	b.session("edits", "echo agent > a.txt; echo cache > build.local")
	b.Run("land", "edits", "--yes").Exits(0).Says("stays for what git ignores: build.local")
	b.same(b.sh(seen), before)

	b.Run("direct", "builds", b.doing("git branch --show-current > on.txt")).Exits(0)
	b.same(b.Read(built+"/on.txt"), "meltemi/"+filepath.Base(built)+"\n")
	b.Run("land", "builds", "--yes").Exits(0).Says("as 1 commit, 1 file")
	b.Run("prune", "--older-than", "0", "--yes").Exits(0).Says("pruned 4 sessions")
	b.same(b.sh(seen+"; git for-each-ref refs/meltemi; git worktree list | wc -l"), before+"1\n")
}
