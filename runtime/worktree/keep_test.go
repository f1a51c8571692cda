//go:build unix

package worktree

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/internal/fault"
	"meltemi/runtime/store"
)

// These tests are of what must be kept when a worktree goes and comes back, or when things change during a command.

func isResumed(s *stage) { s.open() }

func folderIsDeleted(s *stage) { s.check(os.RemoveAll(s.session.Tree)) }

func TestWorkThatWasHandedOverOutlivesTheWorktree(t *testing.T) {
	makeBranch := func(s *stage) error {
		_, err := s.session.MakeBranch(s.Context(), "kept", agreed)
		return err
	}
	startsOver := []storyStep{
		isRemoved, userRuns("commit_file later; git push -q origin main"), isResumed, agentRuns("commit_file two"),
	}
	playAll(t, []story{
		{name: "on a branch", steps: after(
			after([]storyStep{agentRuns("commit_file one"), func(s *stage) { s.check(makeBranch(s)) }}, startsOver...),
			func(s *stage) { s.refusedAsConflict("already a branch", func() error { return makeBranch(s) }) },
		)},
		{name: "on a remote", steps: after(
			after([]storyStep{agentRuns("commit_file one"), pushes}, startsOver...),
			func(s *stage) {
				if err := s.pushTopic(); !fault.Git.Is(err) {
					s.Fatalf("a push over the earlier work gave %v", err)
				}
			},
			userSees("git -C ../origin.git ls-tree --name-only topic one two", "one"),
		)},
	})
}

func TestIncludedFileIsHeldBackAfterTheFolderIsRestored(t *testing.T) {
	playAll(t, []story{{
		name: "committed by the agent",
		before: `echo .env > .gitignore; echo .env > .worktreeinclude; commit_all; git push -q origin main
			echo secret > .env`,
		steps: []storyStep{
			agentRuns("git add -f .env; git commit -qm env; commit_file one"), folderIsDeleted, isResumed,
			pushes, nothingIsPublished, userSees("git -C ../origin.git ls-tree --name-only topic one", "one"),
		},
	}})
}

func TestPulledCommitsNeverBecomeTheSessionsWork(t *testing.T) {
	pulled := []storyStep{
		userRuns(`git clone -q ../origin.git ../other; cd ../other; git config user.name Other
			git config user.email other@example.invalid; commit_file theirs; git push -q`),
		agentRuns("git pull -q --rebase --autostash origin main; commit_file one"),
	}
	playAll(t, []story{
		{name: "the folder is deleted", steps: after(pulled, folderIsDeleted, isResumed, diffNames("one"))},
		{name: "a removal is undone", steps: after(pulled, isRemoved, undoes, diffNames("one"))},
	})
}

func TestSweepKeepsPoolsOfADataFolderThatHasMoved(t *testing.T) {
	sweeps := func(s *stage) { s.check(Sweep(store.Paths{Data: filepath.Join(s.root, "..", "moved")})) }
	playAll(t, []story{{name: "behind a link", steps: []storyStep{
		agentRuns("commit_file one"), userRuns("mv ../data ../moved; ln -s moved ../data"), sweeps,
		agentSees("git log --format=%s", "one c first"),
	}}})
}

func TestLandingMindsWhatTheUserDoesDuringItsCheck(t *testing.T) {
	refusedAfter := func(script, reason string) storyStep {
		return func(s *stage) {
			handover := agreed
			handover.Check = func(context.Context) error {
				s.sh(script)
				return nil
			}
			_, err := s.session.Land(s.Context(), LandOptions{Handover: handover})
			if !fault.Conflict.Is(err) || !strings.Contains(err.Error(), reason) {
				s.Fatalf("got %v, want a conflict that says %q", err, reason)
			}
		}
	}
	playAll(t, []story{
		{
			name:   "a merge",
			before: "git switch -qc side; commit_line b 5 side; git switch -q main; commit_line b 5 main",
			steps: []storyStep{
				agentRuns("commit_file one"), refusedAfter("git merge side || true", "merge is in progress"),
				userSees("git log -1 --format=%s", "main"),
			},
		},
		{name: "an edit that only the index has", steps: []storyStep{
			agentRuns("commit_line b 5 agent"),
			refusedAfter("echo staged >> b; git add b; git show HEAD:b > b", "would overwrite b"),
			userSees("git show :b | tail -1", "staged"),
		}},
	})
}

func TestHooksOnEarlierCommitsLeaveIgnoredFilesAlone(t *testing.T) {
	playAll(t, []story{{name: "the last commit has the rule", steps: []storyStep{
		agentRuns(`commit_file one; commit_file two; echo built > .gitignore; git add .gitignore; git commit -qm rule
			mkdir built; echo output > built/file`),
		(*stage).installHook, pushes, agentSees("cat built/file", "output"),
	}}})
}

func TestHookCannotStageAPointerThatIsHeldBack(t *testing.T) {
	playAll(t, []story{{
		name: "it adds everything",
		before: `identify() { git config user.name Test; git config user.email test@example.invalid; }
			git init -q ../lib; (cd ../lib; identify; commit_file first)
			git -c protocol.file.allow=always submodule -q add ../lib lib; (cd lib; identify)
			commit_all; git push -q origin main`,
		steps: []storyStep{
			agentRuns("echo one > one; cd lib; commit_file unpushed"),
			userRuns(`mkdir -p .git/hooks; cd .git/hooks
				printf '#!/bin/sh\ngit add -A\n' > pre-commit; chmod +x pre-commit`),
			pushes, userSees("git -C ../origin.git diff --name-only main topic", "one"),
		},
	}})
}

func TestWorktreeThatGoesWhileItIsReadIsSeenAsGone(t *testing.T) {
	s := newStage(t)
	s.sh("echo a > a; git add a; git commit -qm start")
	s.open()
	s.turn(func() {})
	s.end()
	status, err := observe(t.Context(), s.session, func(st *state) (Status, error) {
		if st.Present {
			_, err := s.session.Close(t.Context()) // as the chores do, after the state has been read
			s.check(err)
		}
		return s.session.status(t.Context(), st, nil)
	})
	s.check(err)
	if status.Present {
		t.Fatalf("it was seen as %+v", status)
	}
}

func TestLandingAgainStartsAfreshIfAKillCameFirst(t *testing.T) {
	landsAndIsKilled := func(s *stage) {
		s.check(s.session.change(s.Context(), nil, func(st *state) error {
			_, err := s.session.land(s.Context(), st, LandOptions{Handover: agreed})
			return err
		}))
	}
	playAll(t, []story{{name: "with nothing left to land", steps: []storyStep{
		agentRuns("commit_file one"), userRuns("commit_file later"), landsAndIsKilled,
		lands, agentSees("git log -2 --format=%s", "one later"),
	}}})
}
