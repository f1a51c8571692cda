package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
)

// These tests are about what a session's repository shares with the user's, and what it does not.

// gitFolder describes every byte of the user's .git.
func (b workBox) gitFolder() string {
	b.T.Helper()
	var all strings.Builder
	folder := os.DirFS(b.Path(".git"))
	b.Check(fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(folder, name)
		fmt.Fprintf(&all, "%s %.6x\n", name, sha256.Sum256(content))
		return err
	}))
	return all.String()
}

// agentSees runs script as a turn of the session s, and returns what it printed.
func (b workBox) agentSees(script string) string {
	b.T.Helper()
	b.nextTurn(script)
	return b.lastOutput()
}

func TestTheAgentSeesUncommittedEditsAsTheUserDoes(t *testing.T) {
	for name, edits := range map[string]string{
		"staged and not":  "echo staged >> a.txt; git add a.txt; echo loose >> a.txt; rm b.txt; echo new > new.txt",
		"renamed":         "git mv a.txt moved.txt; chmod +x b.txt",
		"staged, undone":  "echo staged >> a.txt; git add a.txt; git show HEAD:a.txt > a.txt",
		"no longer known": "git rm -q --cached a.txt",
		"forced":          "echo x > x.local; git add -f x.local",
	} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.sh(edits)
			const view = "git status --porcelain; git diff; git diff --cached; git log --oneline"
			b.session("s", view)
			b.same(b.lastOutput(), b.sh(view))
			b.Run("worktrees").Says("No worktrees")
		})
	}
}

func TestTheAgentHasTheUsersIdentityRemotesAndHooks(t *testing.T) {
	b := newWorkRepo(t)
	b.Write("../home/work.inc", "[user]\nemail = work@example.invalid\n")
	b.hook("commit-msg", `echo Hooked >> "$1"`)
	b.sh(`git config --global "includeIf.gitdir:$PWD/.path" ~/work.inc; git config user.name Local
		git init -q --bare ../remote; git remote add origin ../remote; git push -qu origin main`)
	b.session("s", commitsWork)
	b.same(b.agentSees(`git log -1 --format='%an %ae %s'; git fetch -q; git rev-parse --abbrev-ref main@{upstream}`),
		"Local work@example.invalid Work Hooked\norigin/main\n")
}

func TestTheAgentHasTodaysBranchesBeforeEachTurn(t *testing.T) {
	b := newWorkRepo(t)
	b.sh("git branch gone; git branch topic; git branch taken")
	b.session("s", commitsWork+"; git branch -f taken; git pack-refs --all")
	b.sh(`git branch -qD gone topic; git commit -q --allow-empty -m Later
		git branch topic/new; git branch -f taken; git tag -am One v1`)
	b.same(b.agentSees("git for-each-ref --format='%(refname:short) %(subject)' | grep -v meltemi/"),
		"main Later\ntaken Work\ntopic/new Later\nv1 One\n")
}

func TestWhatTheAgentPutsAsideIsItsOwnAndKeepsTheWorktree(t *testing.T) {
	const leaves = "; git reset -q --hard HEAD~"
	for name, c := range map[string]struct{ agent, kept string }{
		"stash":           {agent: "echo agent >> b.txt; git stash -q -- b.txt", kept: "what it has stashed"},
		"untracked stash": {agent: "echo new > new.txt; git stash -qu", kept: "what it has stashed"},
		"staged stash": {
			agent: "echo agent >> b.txt; git add b.txt; git show HEAD:b.txt > b.txt; git stash -q",
			kept:  "what it has stashed",
		},
		"branch":           {agent: commitsWork + "; git branch side" + leaves, kept: "1 commit on its branch side"},
		"user's branch":    {agent: commitsWork + "; git branch -f main" + leaves, kept: "1 commit on its branch main"},
		"tag":              {agent: commitsWork + "; git tag -am Try try" + leaves, kept: "1 commit on its tag try"},
		"nothing of worth": {agent: "git stash -q; git branch side; git tag try; git config user.name Agent"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.sh("echo stashed >> b.txt; git stash -q; echo user >> a.txt")
			before := b.gitFolder()
			dir := b.session("s", `test -z "$(git stash list)"; `+c.agent)
			b.Run("prune", "--older-than", "0", "--yes").Exits(0).Says(c.kept)
			b.same(fmt.Sprint(b.Exists(dir)), fmt.Sprint(c.kept != ""))
			b.same(b.gitFolder(), before)
		})
	}
}

func TestTheUsersGitFolderKeepsItsBytesUntilLand(t *testing.T) {
	b := newWorkRepo(t)
	b.hook("pre-commit", "true")
	b.sh("git gc -q; echo staged >> a.txt; git add a.txt; echo mine > mine.txt; touch b.txt")
	before := b.gitFolder()
	b.session("s", commitsWork+"; git stash -qu; git stash pop -q; git tag t; git gc -q --prune=now")
	b.session("from", commitsWork, "--from", "main")
	b.nextTurn("echo more >> work.txt")
	b.session("here", "echo here >> b.txt", "--here")
	for _, line := range []string{
		"sync s", "diff s", "worktrees", "revert s 2 --yes", "diff here", "revert here --yes",
		"worktrees remove from --yes", "prune --older-than 0 --yes",
	} {
		b.Run(strings.Fields(line)...).Exits(0)
		b.same(line+"\n"+b.gitFolder(), line+"\n"+before)
	}
	b.Run("land", "s").Exits(1).Says("work.txt")
	b.same(b.gitFolder(), before)
}

func TestASessionOutlivesTheUsersGcAndPruneFreesOldPools(t *testing.T) {
	b := newWorkRepo(t)
	b.sh(`git switch -qc side; echo side > side.txt; git add .; git commit -qm Side; git switch -q main; git gc -q`)
	oldPack := strings.TrimSpace(b.sh("basename .git/objects/pack/*.pack"))
	b.session("s", commitsWork+"; git merge -qm Merge side")
	b.sh(`git branch -qD side; git commit -q --amend -m Again
		git reflog expire --expire=now --all; git gc -q --prune=now`)
	b.session("later", "echo later > later.txt")
	b.Run("prune", "--older-than", "0", "--yes").Exits(0).Says("kept s", "kept later")
	b.same(b.agentSees("git fsck --no-dangling; git log --format=%s | sort -f"), "Merge\nSide\nstart\nWork\n")

	b.Run("land", "s", "--yes").Exits(0)
	b.same(b.sh("git fsck --no-dangling; cat side.txt work.txt"), "side\nwork\n")
	b.same(b.sh("find ../data -name "+oldPack+" | wc -l"), "1\n")
	b.Run("prune", "--older-than", "0", "--yes").Exits(0).Says("pruned 1 session")
	b.same(b.sh("find ../data -name "+oldPack), "")
	b.Run("land", "later", "--yes").Exits(0).Says("as 1 commit")
}

// useEveryVerb takes the session s, which has work, through all that reads or rearranges its folder.
func (b workBox) useEveryVerb() {
	b.T.Helper()
	b.Run("direct", "s", "write second.txt text").Exits(0)
	b.sh("echo user >> b.txt; git commit -qm User b.txt")
	for _, line := range []string{"diff s", "worktrees", "sync s", "revert s --yes", "land s --yes --check true"} {
		b.Run(strings.Fields(line)...).Exits(0)
	}
}

func TestNothingThatTheAgentConfiguresIsRun(t *testing.T) {
	bothWays(t, func(t *testing.T, mode string) {
		b := newSubmoduleRepo(t)
		b.hook("pre-commit", "git status --porcelain")
		ran := b.letSessionsWrite("marks") + "/ran"
		b.Write("../bin/mark", "#!/bin/sh\necho \"$PWD $*\" >> "+ran+"\n")
		b.Write(ran, "")
		b.Write("clean", "#!/bin/sh\ncat\n")
		b.sh("git config filter.users.clean ./clean; git add clean; git commit -qm Filter")
		b.session("s", `for repository in lib .; do (cd $repository
				for key in core.fsmonitor core.pager core.sshCommand core.alternateRefsCommand diff.external \
					gpg.program filter.x.clean filter.x.smudge diff.x.textconv merge.x.driver
				do git config $key "mark $key"; done
				git config commit.gpgSign true
				mkdir -p .git/hooks .git/info
				for hook in pre-commit commit-msg post-checkout post-index-change reference-transaction; do
					cp `+b.Root+`/bin/mark .git/hooks/$hook; done
				echo '* filter=x diff=x merge=x' | tee .gitattributes > .git/info/attributes
				sed -i s/^1$/x/ a.txt b.txt
			) done
			echo 'a.txt filter=users' >> .gitattributes
			printf '#!/bin/sh\nmark clean; cat\n' > clean`, "--sandbox", mode)
		b.Run("direct", "s", "write second.txt text").Exits(0)
		b.Run("diff", "s").Exits(0).Says("+mark clean")
		b.same(b.Read(ran), "")
		b.nextTurn(`printf '#!/bin/sh\ncat\n' > clean`) // once landed, it would be the user's
		b.useEveryVerb()
		b.same(b.Read(ran), "")
		b.same(b.sh("head -1 a.txt"), "x\n")
	})
}

func TestLinksInTheAgentsGitFolderAreNotFollowed(t *testing.T) {
	for _, name := range []string{
		".git", ".git/index", ".git/packed-refs", ".git/info", ".git/info/exclude", ".git/objects/info",
		".git/shallow", ".git/meltemi-next", ".git/refs/heads", ".git/lfs", "lib/.git", "lib/.git/info",
	} {
		t.Run(name, func(t *testing.T) {
			b := newSubmoduleRepo(t)
			repository, inside, _ := strings.Cut(name, ".git")
			b.sh("cp -R $(git -C ./" + repository + " rev-parse --absolute-git-dir) ../decoy")
			b.sh("cd ../decoy; mkdir -p lfs; touch shallow meltemi-next packed-refs")
			const decoy = "find ../decoy | sort; find ../decoy -type f | sort | xargs git hash-object"
			before := b.sh(decoy)
			mode := "auto"
			if name == ".git" { // which a sandbox does not let go
				mode = "off"
			}
			b.session("s", "echo work > work.txt; rm -rf "+name+"; ln -s "+b.Root+"/decoy"+inside+" "+name,
				"--sandbox", mode)
			b.sh(movesLibrary + "; git commit -qam Pointer")
			head := b.Git("rev-parse", "HEAD")
			b.useEveryVerb()
			b.same(b.sh(decoy), before)
			b.same(b.changedSince(head), "M\tb.txt\nA\tsecond.txt\nA\twork.txt")
		})
	}
}

func TestCredentialsInTheUsersConfigAreNotCopied(t *testing.T) {
	b := newWorkRepo(t)
	for key, value := range map[string]string{
		"remote.origin.url":     "https://me:hunter2@example.invalid/r.git",
		"remote.origin.pushurl": "https://hunter2@example.invalid/r.git",
		"remote.odd.url":        "https://me:hunter2%^@example.invalid/r.git",
		"branch.main.remote":    "https://me:hunter2@example.invalid/r.git",
		"lfs.url":               "https://me:hunter2@example.invalid/lfs",
		"http.proxy":            "me:hunter2@example.invalid:3128",
		"remote.origin.proxy":   "socks5://me:hunter2@example.invalid",
		"http.extraHeader":      "Authorization: Bearer hunter2",
		"remote.ssh.url":        "ssh://git@example.invalid/r.git",

		"http.https://example.invalid/.extraHeader":             "Authorization: Bearer hunter2",
		"url.https://me:hunter2@example.invalid/.insteadOf":     "ex:",
		"url.https://me:hunter2@example.invalid:8443.insteadOf": "port:",
	} {
		b.Git("config", key, value)
	}
	b.session("s", commitsWork)
	b.same(b.agentSees("git remote get-url origin; git remote get-url ssh"),
		"https://example.invalid/r.git\nssh://git@example.invalid/r.git\n")
	b.same(b.sh("grep -rh hunter2 ../data || true"), "")
}
