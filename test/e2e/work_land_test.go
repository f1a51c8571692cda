package e2e

import (
	"path/filepath"
	"testing"
)

func TestLandKeepsTheSessionsCommitsAndCanRunAgain(t *testing.T) {
	b := newWorkRepo(t)
	b.Write("mine.txt", "mine\n")
	b.session("s",
		`sed -i s/^1$/one/ a.txt; git commit -qam 'First' -m 'Task: 1.1' --author 'Agent <agent@example.invalid>'
		git mv b.txt c.txt; git commit -qm '# Second'; echo loose > loose.txt`)
	b.sh(`sed -i s/^10$/ten/ a.txt; git commit -qam Mine`)
	b.Run("land", "s", "--yes").Exits(0).Says("as 3 commits")
	b.same(b.Git("log", "--format=%an|%s|%b", "--skip=1"),
		"Test|# Second|\nAgent|First|Task: 1.1\n\nTest|Mine|\nTest|start|")
	b.same(b.Read("a.txt"), "one\n2\n3\n4\n5\n6\n7\n8\n9\nten\n")
	b.same(b.Git("status", "--porcelain"), "?? mine.txt")

	b.Run("direct", "s", "--no-wait", b.doing("echo more >> loose.txt")).Exits(0)
	for range 2 { // with the session open, so that its worktree stays
		b.Run("wait", "s").Exits(0)
		b.Run("land", "s", "--yes").Exits(0).Says("as 1 commit, 1 file +1 -0")
		b.Run("diff", "s").Says("no changes")
		b.Run("direct", "s", b.doing("echo more >> loose.txt")).Exits(0)
	}
	b.same(b.Read("loose.txt"), "loose\nmore\nmore\n")
	b.same(b.Git("log", "--format=%H", "--", "mine.txt"), "")
}

func TestLandNeverCommitsTheUsersEdits(t *testing.T) {
	const first, last = "sed -i s/^1$/agent/ ", "sed -i s/^10$/user/ "
	for name, c := range map[string]struct{ before, agent, after, file, says string }{
		"edited before": {before: last + "a.txt", agent: first + "a.txt"},
		"edited after":  {after: last + "a.txt", agent: first + "a.txt"},
		"staged":        {after: last + "a.txt; git add a.txt", agent: first + "a.txt"},
		"assume-unchanged": {
			after: "git update-index --assume-unchanged a.txt;" + last + "a.txt",
			agent: first + "a.txt",
		},
		"skip-worktree": {after: "git update-index --skip-worktree a.txt;" + last + "a.txt", agent: first + "a.txt"},
		"assumed before": {
			before: "git update-index --assume-unchanged a.txt;" + last + "a.txt",
			agent:  "grep user a.txt;" + first + "a.txt",
		},
		"skipped before": {
			before: "git update-index --skip-worktree a.txt;" + last + "a.txt",
			agent:  "grep user a.txt;" + first + "a.txt",
		},
		"moved, unstaged": {after: "mv a.txt new.txt;" + last + "new.txt", agent: first + "a.txt", file: "new.txt"},
		"untracked":       {before: "cp a.txt new.txt;" + last + "new.txt", agent: first + "new.txt", file: "new.txt"},
		"moved by agent":  {before: last + "a.txt", agent: "mv a.txt new.txt;" + first + "new.txt", file: "new.txt"},
		"amended start":   {before: last + "a.txt", agent: first + "a.txt; git commit -qa --amend -m all"},
		"moved by user": {
			after: "git mv a.txt new.txt; git commit -qm move;" + last + "new.txt",
			agent: first + "a.txt",
			file:  "new.txt",
		},
		"no identity": {
			before: "rm ~/.gitconfig",
			after:  last + "a.txt; git -c user.name=U -c user.email=u@example.invalid commit -qam u",
			agent:  first + "a.txt",
			says:   "no identity",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.sh(c.before)
			b.session("s", c.agent)
			b.sh(c.after)
			history := b.sh("git rev-parse HEAD; git ls-files -s")
			b.Run("land", "s", "--yes").Exits(0).Says("Nothing is committed", c.says)
			if c.file == "" {
				c.file = "a.txt"
			}
			b.same(b.Read(c.file), "agent\n2\n3\n4\n5\n6\n7\n8\n9\nuser\n")
			b.same(b.sh("git rev-parse HEAD; git ls-files -s"), history)
			b.Run("land", "s", "--yes").Exits(0).Says("nothing to land")
		})
	}
}

func TestRefusedLandChangesNothing(t *testing.T) {
	const hook = "printf '#!/bin/sh\\necho lint says no\\nexit 1\\n' > .git/hooks/pre-commit; chmod +x " +
		".git/hooks/pre-commit"
	for name, c := range map[string]struct{ agent, user, says string }{
		"committed":      {"echo agent > a.txt", "echo user > a.txt; git commit -qam mine", "a.txt"},
		"uncommitted":    {"echo agent > a.txt", "echo user > a.txt", "a.txt"},
		"deleted":        {"rm a.txt", "echo user >> a.txt", "a.txt"},
		"untracked":      {"echo agent > new.txt", "echo user > new.txt", "new.txt"},
		"ignored":        {"echo agent > x.local; git add -f x.local", "echo user > x.local", "x.local"},
		"ignored inside": {"echo agent > out", "mkdir out; echo user > out/x.local", "out"},
		"file in a path": {"mkdir d; echo agent > d/f", "echo user > d", "in d\n"},
		"ignored link": {
			"mkdir d.local; echo agent > d.local/f; git add -f d.local", "ln -s .. d.local", "d.local",
		},
		"nested repo": {
			"git init -q n; echo x > n/x; git -C n add x; git -C n commit -qm x", "",
			"n is a git repository of its own",
		},
		"merging": {"", "git rev-parse HEAD > .git/MERGE_HEAD", "merge is in progress"},
		"rebasing": {
			"", "GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD", "rebase is in progress",
		},
		"bisecting": {"", "git bisect start", "bisect is in progress"},
		"cannot sign": {
			"", "git config commit.gpgSign true; git config gpg.program false", "could not be signed",
		},
		"edited file to folder": {"rm a.txt; mkdir a.txt; echo agent > a.txt/f", "echo user >> a.txt", "a.txt"},
		"hook":                  {"", hook, "lint says no"},
		"index locked":          {"", "touch .git/index.lock", "another git process"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.session("s", "echo fine > b.txt\n"+c.agent)
			b.sh(c.user)
			before := b.everything()
			b.Run("land", "s", "--yes").Exits(1).Says(c.says)
			b.same(b.everything(), before)
			b.Run("diff", "s").Says("+fine")
			if name == "hook" || name == "index locked" {
				b.sh("rm -f .git/index.lock")
				b.Run("land", "s", "--yes", "--no-verify", "-m", "Later").Exits(0).Says("Later").Omits("cut short")
			}
		})
	}
}

func TestLandCarriesEveryKindOfFile(t *testing.T) {
	bothWays(t, func(t *testing.T, mode string) {
		t.Parallel()
		b := newWorkBox(t)
		b.Dir = filepath.Join(b.Root, "mi proyecto ñ")
		for _, path := range []string{"private", "tool", "folder/inner", "file", "gone/deep/file", "crlf.bat"} {
			b.Write(path, path+"\r\n")
		}
		b.Write(".gitattributes", "*.bat text eol=crlf\n")
		b.Repository()
		b.sh(`chmod 600 private; git config diff.noprefix true; git config diff.external false
			git config color.ui always; git config diff.context 0
			git config core.splitIndex true; git config status.showUntrackedFiles no
			git clone -q . ../copy; git init -q ../decoy`)
		const script = `for name in -rf ':(glob)*' 'sp ace' 'é"q\' "$(printf 'new\nline')" "$(printf 'tab\tbed\377')"
			do echo odd > "./$name"; done
			printf '\0\1\2' > binary; printf 'caf\351\r\n' > latin; echo more >> private
			chmod +x tool; ln -s ../nowhere link; : > empty
			rm -r folder file gone; echo now a file > folder; mkdir file; echo now a folder > file/inner
			printf 'two\r\n' >> crlf.bat; echo '* -diff' > file/.gitattributes`
		clean := b.Env
		b.Env = append(b.Env[:len(b.Env):len(b.Env)], "GIT_DIR="+b.Root+"/decoy/.git",
			"GIT_INDEX_FILE="+b.Root+"/decoy/index", "GIT_DIFF_OPTS=-u0", "GIT_GLOB_PATHSPECS=1")
		spoil := "rm -rf .git; echo 'gitdir: " + b.Root + "/decoy/.git' > .git"
		if mode != "off" { // a sandbox lets the git folder be emptied, but not replaced
			spoil = "rm -rf .git || test ! -e .git/HEAD"
		}
		dir := b.session("año", script+"\n"+spoil, "--sandbox", mode)
		b.Write("../all.patch", b.Run("diff", "año").Exits(0).Says("+now a folder", "GIT binary patch").Stdout)
		b.Run("diff", "año", "--stat").Exits(0).Says("new␊line", "binary")
		b.Run("diff", "año", "--json").Exits(0)
		b.Run("land", "año", "--yes").Exits(0).Says("as 1 commit")
		b.Env = clean
		b.same(b.sh("cd ../copy; git apply --index ../all.patch; git write-tree"), b.sh("git rev-parse HEAD^{tree}"))
		b.same(b.Git("status", "--porcelain", "-uall"), "")
		b.same(b.Read("crlf.bat"), "crlf.bat\r\ntwo\r\n")
		b.same(b.sh("find private -perm 600; find tool -perm -100; find ../decoy/.git/objects -type f"),
			"private\ntool\n")
		if b.Exists("gone") || b.Exists(dir) {
			t.Error("an emptied folder, or the landed worktree, is still there")
		}
	})
}

func TestLandGoesWhereTheUserIsNow(t *testing.T) {
	for name, c := range map[string]struct{ move, says string }{
		"older branch": {"git checkout -qb other HEAD~", "on other as 1 commit"},
		"detached":     {"git checkout -q --detach HEAD~", "on no branch"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.sh("echo main > main.txt; git add .; git commit -qm later")
			main := b.Git("rev-parse", "main")
			b.session("s", "echo agent > a.txt")
			b.sh(c.move)
			b.Run("land", "s", "--yes", "-m", "Landed").Exits(0).Says(c.says)
			b.same(b.sh("git rev-parse main; git log --format=%s; git status --porcelain; ls"),
				main+"\nLanded\nstart\na.txt\nb.txt\n")
		})
	}
}

func TestLandSignsEveryCommit(t *testing.T) {
	for name, user := range map[string]string{"on its base": "", "replayed": "git commit -q --allow-empty -m mine"} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.Write("../bin/sign",
				"#!/bin/sh\ncat > /dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\necho sealed\n")
			b.sh("git config commit.gpgSign true; git config gpg.program " + b.Root + "/bin/sign")
			b.session("s", "echo agent > a.txt; git commit -qam Unsigned --no-gpg-sign; echo loose > b.txt")
			b.sh(user)
			b.Run("land", "s", "--yes").Exits(0).Says("as 2 commits")
			b.same(b.sh("for c in HEAD HEAD~; do git cat-file commit $c | grep gpgsig; done"),
				"gpgsig sealed\ngpgsig sealed\n")
		})
	}
}

func TestLandAndRevertKeepConvertedLineEnds(t *testing.T) {
	b := newWorkRepo(t)
	b.sh(`git config core.autocrlf true; git config core.safecrlf true; rm a.txt b.txt; git checkout -q .; printf ` +
		`'user\r\n' >> b.txt`)
	start := b.everything()
	b.session("here", "rm a.txt; echo agent > b.txt", "--here")
	b.Run("revert", "here", "--yes").Exits(0)
	b.same(b.everything(), start)
	b.session("clean", "sed -i 1s/1/one/ a.txt")
	b.Run("land", "clean", "--yes").Exits(0).Says("as 1 commit, 1 file +1 -1")
	b.session("edited", "sed -i 1s/1/one/ b.txt")
	b.Run("land", "edited", "--yes").Exits(0).Says("in your files, 1 file +1 -1")
	b.same(b.Read("b.txt"), b.Read("a.txt")+"user\r\n")
	b.same(b.sh("git ls-files --eol '*.txt' | cut -c1-14; git status --porcelain"),
		"i/lf    w/crlf\ni/lf    w/crlf\n M b.txt\n")
}
