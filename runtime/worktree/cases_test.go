//go:build unix

package worktree

import "testing"

// Scripts that many stories share.
const (
	writeFix  = "echo fix > fix"
	commitFix = "echo fix > fix; commit_all"
	moveMain  = "commit_line b 9 main-9"
	// onFeature leaves the user on a branch with one commit, and main with another.
	onFeature = "git branch feature; " + moveMain + "; git switch -q feature; commit_file f"
	// changedInB prints the lines of b that are no longer numbers.
	changedInB = "sed '/^[0-9]*$/d' b"
	changedInA = "sed '/^[0-9]*$/d' a"
)

func TestUsersEditsStayTheirs(t *testing.T) {
	playAll(t, []story{
		{name: "the agent commits nothing", steps: []storyStep{
			agentRuns(writeFix), diffNames("fix"), lands, fixIsCommitted,
		}},
		{name: "the agent sees them as uncommitted", steps: []storyStep{
			agentRuns("true"), agentSees("git status -s", "M a ?? notes"), diffNames(""), lands, editsAreKept,
		}},
		{name: "the agent sweeps them into its commit", steps: []storyStep{
			agentRuns(commitFix), diffNames("fix"), lands, fixIsCommitted,
			userSees("git log -1 --format=%s", "work"),
		}},
		{name: "what is staged stays staged", before: "replace b 1 staged; git add b", steps: []storyStep{
			agentSees("git diff --cached --name-only", "b"), agentRuns(commitFix), lands, editsAreKept,
			userSees("git diff --cached --name-only; git show HEAD:fix", "b fix"),
		}},
		{name: "the agent edits other lines of their files", steps: []storyStep{
			agentRuns("replace a 15 agent-15; echo more >> notes"), lands, editsAreKept,
			userSees(changedInA+"; cat notes", "user-3 agent-15 secret more"),
		}},
		{name: "the agent edits the line after theirs", steps: []storyStep{
			agentRuns("replace a 4 agent-4"), lands, editsAreKept, userSees(changedInA, "user-3 agent-4"),
		}},
		{name: "the agent edits their line", steps: []storyStep{
			agentRuns("replace a user-3 agent-3"), landsReplacing("a"), userSees(changedInA, "agent-3"),
		}},
	})
}

func TestPushPublishesNothingOfTheUsers(t *testing.T) {
	playAll(t, []story{
		{name: "after the agent swept their edits into its commit", steps: []storyStep{
			agentRuns(commitFix), pushes, nothingIsPublished,
			userSees("git -C ../origin.git diff --name-only main topic", "fix"),
		}},
		{name: "when it edited another line of their file", steps: []storyStep{
			agentRuns("replace a 15 agent-15; commit_all"), pushes, nothingIsPublished,
			userSees("git -C ../origin.git show topic:a | grep -", "agent-15"),
		}},
		{name: "when it edited their untracked file", steps: []storyStep{
			agentRuns("echo more >> notes; commit_all"), cannotPush("notes"), nothingIsPublished,
		}},
		{name: "when it moved their untracked file", steps: []storyStep{
			agentRuns("mv notes moved; commit_all"), cannotPush("not committed"), nothingIsPublished,
		}},
		{name: "when they have a commit that is not pushed", before: "commit_file unpushed", steps: []storyStep{
			agentRuns(commitFix), pushes, nothingIsPublished,
			userSees("git -C ../origin.git log --format=%s --name-only main..topic", "work fix"),
		}},
	})
}

func TestWhatTheAgentDropsIsNotDeleted(t *testing.T) {
	playAll(t, []story{
		{name: "stash", steps: []storyStep{
			agentRuns("git stash -uq; " + writeFix), diffNames("fix"), lands, fixIsCommitted,
		}},
		{name: "stash and pop", steps: []storyStep{
			agentRuns("git stash -uq; " + commitFix + "; git stash pop -q"), diffNames("fix"), lands, fixIsCommitted,
		}},
		{name: "stash and an edit of the same line", steps: []storyStep{
			agentRuns("git stash -q; replace a 3 agent-3"), cannotLand("your changes in a"), editsAreKept,
		}},
		{name: "checkout and clean", steps: []storyStep{
			agentRuns("git checkout -q .; git clean -qfd; " + writeFix), lands, fixIsCommitted,
		}},
		{name: "checkout and an edit elsewhere", steps: []storyStep{
			agentRuns("git checkout -q .; replace a 15 agent-15"), lands, editsAreKept,
			userSees(changedInA, "user-3 agent-15"),
		}},
		{name: "checkout and an edit of the next line", steps: []storyStep{
			agentRuns("git checkout -q .; replace a 4 agent-4"), cannotLand("your changes in a"), editsAreKept,
		}},
		// The files cannot tell this from an edit of the user's line, so it is named and a copy is kept.
		{name: "checkout and an edit of the same line", steps: []storyStep{
			agentRuns("git checkout -q .; replace a 3 agent-3"), landsReplacing("a"),
			func(s *stage) { userSees("git show "+s.landing.Saved+":a | grep -", "user-3")(s) },
		}},
		{name: "a hard reset past their commit", steps: []storyStep{
			agentRuns("git reset -q --hard HEAD~1; " + commitFix), diffNames("fix"), lands, fixIsCommitted,
		}},
		{name: "a soft reset past their later commit", steps: []storyStep{
			userRuns("git rm -q c; git commit -qm remove c"),
			agentRuns("git switch -qc other main; git reset -q --soft HEAD~1; " + writeFix),
			userRuns("git revert --no-edit HEAD"), diffNames("fix"), lands, fixIsCommitted,
		}},
		{name: "an amendment of their commit", steps: []storyStep{
			agentRuns(writeFix + "; git add -A; git commit -q --amend -m amended"), diffNames("fix"),
			userRuns("git rm -q c; git commit -qm remove"), lands, editsAreKept, userSees("ls", "a b fix notes"),
		}},
		{name: "a new branch from main", before: "git switch -qc feature; commit_file f", steps: []storyStep{
			agentRuns("git switch -qc fix main; " + commitFix), diffNames("fix"), lands, fixIsCommitted,
			userSees("ls", "a b c f fix notes"),
		}},
		{name: "a new branch from a main that is ahead", before: onFeature, steps: []storyStep{
			agentRuns("git switch -qc fix main; " + commitFix), diffNames("fix"), lands, fixIsCommitted,
			userSees("ls; "+changedInB, "a b c f fix notes"),
		}},
	})
}

func TestWhatTheAgentBringsInIsNotItsWork(t *testing.T) {
	playAll(t, []story{
		{name: "a rebase on a commit that the user then reverts", steps: []storyStep{
			agentRuns(commitFix), userRuns(moveMain), agentRuns("git rebase -q main"), agentSees(changedInB, "main-9"),
			diffNames("fix"), userRuns("git revert --no-edit HEAD"), lands, fixIsCommitted, userSees(changedInB, ""),
		}},
		{name: "a rebase on a line that the user then edits again", steps: []storyStep{
			agentRuns(commitFix), userRuns(moveMain), agentRuns("git rebase -q main"),
			userRuns("commit_line b main-9 again-9"), lands, fixIsCommitted, userSees(changedInB, "again-9"),
		}},
		{name: "a rebase of the user's own branch", before: onFeature, steps: []storyStep{
			agentRuns(commitFix + "; git rebase -q main"), diffNames("fix"), lands, fixIsCommitted,
		}},
		{name: "a pull", steps: []storyStep{
			userRuns("git clone -q ../origin.git ../colleague; cd ../colleague; git config user.name Colleague; " +
				"git config user.email colleague@example.invalid; " + moveMain + "; git push -q"),
			agentRuns(commitFix + "; git pull -q --rebase origin main"), agentSees(changedInB, "main-9"),
			diffNames("fix"), lands, fixIsCommitted,
		}},
		{name: "a merge that it resolves", steps: []storyStep{
			agentRuns("replace b 9 agent-9; commit_all"), userRuns(moveMain),
			agentRuns("git merge main || resolve b; commit_all"), lands, editsAreKept,
			userSees("git status -s; "+changedInB, "M a ?? notes both"),
		}},
		{name: "a merge that it leaves unresolved", steps: []storyStep{
			agentRuns("replace b 9 agent-9; commit_all"), userRuns(moveMain),
			agentRuns("git merge main || true"), cannotLand("in the middle of a merge"),
			agentRuns("commit_all"), cannotLand("conflict markers in b"), editsAreKept,
		}},
		{
			name:   "but a merge of another branch is",
			before: "git switch -qc other; " + moveMain + "; git switch -q main",
			steps: []storyStep{
				agentRuns(commitFix + "; git merge -q --no-edit other"), diffNames("b fix"), lands, fixIsCommitted,
				userSees(changedInB, "main-9"),
			},
		},
	})
}

func TestTheUserMovesOn(t *testing.T) {
	playAll(t, []story{
		{name: "commits their edits", steps: []storyStep{
			agentRuns(commitFix), userRuns("commit_all"), lands,
			userSees("git status -s; git show --format= --name-only", "fix"),
		}},
		{name: "changes their edits", steps: []storyStep{
			agentRuns(commitFix), userRuns("replace a user-3 user-3-again; echo more >> notes"), lands,
			userSees("git show --format= --name-only; git status -s", "fix M a ?? notes"),
			userSees(changedInA+"; cat notes", "user-3-again secret more"),
		}},
		{name: "discards their edits", steps: []storyStep{
			agentRuns("replace a 15 agent-15; commit_all"), userRuns("git checkout -q .; rm notes"), lands,
			userSees("ls; git status -s; "+changedInA, "a b c agent-15"),
		}},
		{name: "amends and collects garbage", steps: []storyStep{
			agentRuns(commitFix),
			userRuns("git rm -q c; git commit -q --amend --allow-empty -m amended; " +
				"git update-ref -d refs/remotes/origin/main; git reflog expire --expire=now --all; " +
				"git gc -q --prune=now"),
			agentRuns("git fsck; git log -p"), lands, editsAreKept,
			userSees("ls", "a b fix notes"), userRuns("git fsck"),
		}},
		{name: "adds a file much like the agent's", steps: []storyStep{
			agentRuns("(seq 9; echo agent) > new"),
			userRuns("(seq 9; echo user) > new; git add new; git commit -qm new new"),
			cannotLand("your changes in new"), editsAreKept,
		}},
	})
}

func TestSecondLanding(t *testing.T) {
	playAll(t, []story{
		{name: "brings more work", steps: []storyStep{
			agentRuns(commitFix), lands, agentRuns("echo more >> fix"), diffNames("fix"), lands, fixIsCommitted,
			userSees("cat fix", "fix more"),
		}},
		{name: "undoes the first", steps: []storyStep{
			agentRuns(writeFix), lands, agentRuns("rm fix"), lands, editsAreKept, userSees("ls", "a b c notes"),
		}},
		{name: "does not bring back what the user reverted", steps: []storyStep{
			agentRuns(commitFix), lands, userRuns("git revert --no-edit HEAD"), agentRuns("echo two > two"), lands,
			editsAreKept, userSees("ls", "a b c notes two"),
		}},
		{name: "does not bring back edits from an old stash", steps: []storyStep{
			agentRuns("git stash -uq; " + writeFix), lands, userRuns("git checkout -q .; rm notes"), syncs,
			agentRuns("git stash pop -q; echo two > two"), diffNames("two"), lands,
			userSees("ls; "+changedInA, "a b c fix two"),
		}},
	})
}

func TestTheAgentIgnoresFiles(t *testing.T) {
	playAll(t, []story{
		{name: "the user's untracked file, after committing it", steps: []storyStep{
			agentRuns("commit_all; echo notes > .gitignore; git rm -q --cached notes; commit_all"),
			diffNames(".gitignore"), lands, editsAreKept,
		}},
		{name: "a tracked file, which stays on disk", steps: []storyStep{
			agentRuns("echo c > .gitignore; git rm -q --cached c; commit_all"), lands, editsAreKept,
			userSees("cat c; git ls-tree --name-only HEAD", "c .gitignore a b"),
		}},
		{name: "a folder that was in a checkpoint, but for one file", steps: []storyStep{
			agentRuns("mkdir dist; echo x > dist/x; echo y > dist/y"),
			agentRuns("echo dist > .gitignore; git add -f dist/y"),
			diffNames(".gitignore dist/y"), lands, editsAreKept, userSees("ls dist", "y"),
		}},
	})
}

func TestSyncThenLand(t *testing.T) {
	playAll(t, []story{
		{name: "without conflicts", steps: []storyStep{
			agentRuns(commitFix + "; echo draft > draft"), userRuns(moveMain + "; echo more >> notes"), syncs,
			agentSees(changedInB+"; cat notes", "main-9 secret more"),
			agentSees("git status -s", "M a ?? draft ?? notes"), agentSees("git log -2 --format=%s", "work main-9"),
			diffNames("draft fix"), lands, fixIsCommitted,
		}},
		{name: "with a conflict with the user's commit", steps: []storyStep{
			agentRuns("replace b 9 agent-9; commit_all"), userRuns(moveMain), cannotLand("your changes in b"),
			syncsWithConflicts("b"), agentSees("git status -s b", "UU b"), cannotLand("unresolved conflicts in b"),
			agentRuns("resolve b; git add b"), lands, editsAreKept,
			userSees("git status -s; "+changedInB, "M a ?? notes both"),
		}},
		{name: "with a conflict with the user's edit", steps: []storyStep{
			agentRuns("replace a 9 agent-9"), userRuns("replace a 9 user-9"), cannotLand("your changes in a"),
			syncsWithConflicts("a"), agentRuns("resolve a; git add a"), landsReplacing("a"), editsAreKept,
			userSees(changedInA, "user-3 both"),
		}},
	})
}
