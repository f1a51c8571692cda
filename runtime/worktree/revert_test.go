//go:build unix

package worktree

import (
	"slices"
	"testing"
)

// Each agentRuns takes a checkpoint first, and so does each sync, revert and removal that changes anything.

func revertsTo(checkpoint int) storyStep {
	return func(s *stage) {
		reversal, err := s.session.Revert(s.Context(), checkpoint, agreed.Confirm)
		s.check(err)
		s.undo = reversal.Undo
	}
}

// undoes goes back to the checkpoint that the latest sync, revert or removal reported.
func undoes(s *stage) {
	if s.undo == 0 {
		s.Fatal("no checkpoint was reported")
	}
	revertsTo(s.undo)(s)
}

func cannotRevertTo(checkpoint int, reason string) storyStep {
	return func(s *stage) {
		s.refusedAsConflict(reason, func() error {
			_, err := s.session.Revert(s.Context(), checkpoint, agreed.Confirm)
			return err
		})
	}
}

// isRemoved ends the session, and deletes its worktree.
func isRemoved(s *stage) {
	s.end()
	var err error
	s.undo, err = s.session.Remove(s.Context(), "")
	s.check(err)
}

// after puts steps that several stories share before their own.
func after(shared []storyStep, own ...storyStep) []storyStep { return slices.Concat(shared, own) }

const writeTwo = "echo two > two"

func TestCheckpointsAcrossASync(t *testing.T) {
	synced := []storyStep{
		agentRuns(commitFix), agentRuns(writeTwo), userRuns(moveMain + "; echo more >> notes"), syncs,
	}
	conflicted := []storyStep{
		agentRuns("replace b 9 agent-9; commit_all"), userRuns(moveMain + "; commit_file f"), syncsWithConflicts("b"),
	}
	playAll(t, []story{
		{name: "a diff leaves out what the sync brought", steps: after(synced,
			diffSinceNames(1, "fix two"), diffSinceNames(2, "two"), diffSinceNames(3, ""),
		)},
		{name: "going back deletes nothing that the sync brought", steps: after(synced,
			revertsTo(2), agentSees("ls; git log -1 --format=%s", "a b c fix notes work"), diffNames("fix"),
			lands, fixIsCommitted, userSees(changedInB+"; cat notes", "main-9 secret more"),
		)},
		{name: "going back can be undone", steps: after(synced,
			revertsTo(1), diffNames(""), undoes, agentSees(changedInB, "main-9"), diffNames("fix two"),
			lands, fixIsCommitted,
		)},
		{name: "a sync with conflicts can be undone", steps: after(conflicted,
			undoes, agentSees("git status -s; "+changedInB, "agent-9"), diffNames("b"), cannotLand("your changes in b"),
		)},
		{name: "a diff leaves out what a sync with conflicts brought", steps: after(conflicted,
			agentRuns("resolve b"), diffSinceNames(1, "b"), diffSinceNames(2, "b"), diffSinceNames(3, "b"),
		)},
		{name: "conflicts that come back cannot land", steps: after(conflicted,
			agentRuns("resolve b; git add b"), revertsTo(3), cannotLand("in b"),
		)},
		{name: "edits that the user has discarded do not come back", steps: []storyStep{
			agentRuns(commitFix), agentRuns(writeTwo), userRuns("git checkout -q .; rm notes"), syncs,
			revertsTo(2), diffNames("fix"), lands, userSees("ls; "+changedInA, "a b c fix"),
		}},
	})
}

func TestCheckpointsAcrossALanding(t *testing.T) {
	landed := []storyStep{agentRuns(commitFix), agentRuns(writeTwo), userRuns(moveMain), lands}
	playAll(t, []story{
		{name: "a diff has what was landed, and nothing of the user's", steps: after(landed,
			agentRuns("echo three > three"), diffNames("three"),
			diffSinceNames(1, "fix three two"), diffSinceNames(2, "three two"), diffSinceNames(3, "three"),
		)},
		{name: "going back undoes the later turns at the next landing", steps: after(landed,
			revertsTo(2), diffNames("two"), lands, fixIsCommitted,
			userSees("ls; "+changedInB, "a b c fix notes main-9"),
		)},
		{name: "going back can be undone", steps: after(landed,
			revertsTo(1), diffNames("fix two"), undoes, diffNames(""),
		)},
		{name: "going back over two landings", steps: after(landed,
			agentRuns("echo more >> fix"), lands, revertsTo(2), lands, fixIsCommitted,
			userSees("ls; cat fix", "a b c fix notes fix"),
		)},
		{name: "going back is refused if the user has built on the work", steps: after(landed,
			userRuns("commit_line two two theirs"), syncs, cannotRevertTo(1, "in two"),
		)},
		{name: "a diff has nothing of the user's, though they have built on the work", steps: after(landed,
			userRuns("commit_line two two theirs; commit_file f"), syncs, diffSinceNames(2, "two"),
		)},
		{name: "going back undoes work that landed uncommitted", steps: []storyStep{
			agentRuns("replace a 15 agent-15"), lands, revertsTo(1), agentSees(changedInA, "user-3"),
			diffNames("a"), landsReplacing("a"), editsAreKept, userSees(changedInA, "user-3"),
		}},
		{name: "but what the agent drops after that is still not deleted", steps: []storyStep{
			agentRuns("replace a 15 agent-15; " + writeTwo), lands, revertsTo(1),
			agentRuns("git checkout -q .; git clean -qfd"), diffNames("a two"), landsReplacing("a two"), editsAreKept,
			userSees("ls; "+changedInA, "a b c notes user-3"),
		}},
		{name: "and a sync keeps that undone", steps: []storyStep{
			agentRuns("replace a 15 agent-15"), lands, revertsTo(1), userRuns(moveMain), syncs, diffNames("a"),
			landsReplacing("a"), editsAreKept, userSees(changedInA, "user-3"),
		}},
		{name: "and that can be undone", steps: []storyStep{
			agentRuns("replace a 15 agent-15"), lands, revertsTo(1), undoes, diffNames(""),
			agentRuns("git checkout -q ."), diffNames(""),
		}},
	})
}

func TestCheckpointsAcrossBranches(t *testing.T) {
	switched := []storyStep{agentRuns(commitFix), agentRuns("git switch -qc other main; commit_file two")}
	playAll(t, []story{
		{name: "going back restores the work of the first branch", before: onFeature, steps: after(switched,
			diffNames("two"), revertsTo(2), agentSees("ls; git status -s", "a b c f fix notes"), diffNames("fix"),
			lands, fixIsCommitted, userSees("ls; "+changedInB, "a b c f fix notes"),
		)},
		{name: "going back can be undone", before: onFeature, steps: after(switched,
			revertsTo(1), diffNames(""), undoes, agentSees("git log -2 --format=%s", "two main-9"), diffNames("two"),
		)},
		{name: "a diff leaves out how the user's branches differ", before: onFeature, steps: after(switched,
			diffSinceNames(1, "two"), diffSinceNames(2, "fix two"),
		)},
		{name: "a diff leaves out what a rebase brought", steps: []storyStep{
			agentRuns(commitFix), userRuns(moveMain), agentRuns("git rebase -q main; " + writeTwo),
			diffSinceNames(1, "fix two"), diffSinceNames(2, "two"),
		}},
		{name: "going back does not move the agent's copy of main", before: onFeature, steps: []storyStep{
			agentRuns(commitFix), agentRuns("git switch -q main"), revertsTo(2),
			agentSees("git branch --show-current; git log -1 --format=%s main", "meltemi/s main-9"), diffNames("fix"),
		}},
	})
}

func TestCheckpointsAfterARemoval(t *testing.T) {
	removed := []storyStep{agentRuns(commitFix), agentRuns(writeTwo), isRemoved, diffNames("")}
	playAll(t, []story{
		{name: "going back restores the commits and the files", steps: after(removed,
			userRuns(moveMain), undoes, agentSees("git log -1 --format=%s; git status -s", "work ?? two"),
			diffNames("fix two"), lands, fixIsCommitted, userSees(changedInB, "main-9"),
		)},
		{name: "going back to the start", steps: after(removed,
			revertsTo(1), diffNames(""), lands, editsAreKept,
		)},
		{name: "going back after a resume on newer files", steps: after(removed,
			userRuns(moveMain+"; git checkout -q .; rm notes"), (*stage).open, diffSinceNames(1, ""),
			diffSinceNames(3, "fix two"), revertsTo(3), diffNames("fix two"), lands,
			userSees("ls; "+changedInA+"; "+changedInB, "a b c fix two main-9"),
		)},
		{name: "a diff shows that the work has gone", steps: after(removed,
			diffSinceNames(1, ""), diffSinceNames(2, "fix"),
		)},
		{name: "going back after a landing took the worktree", steps: []storyStep{
			agentRuns(commitFix), agentRuns(writeTwo), userRuns(moveMain), (*stage).end, lands,
			diffSinceNames(1, "fix two"), diffSinceNames(2, "two"), revertsTo(2), diffNames("two"),
			lands, fixIsCommitted, userSees("ls; "+changedInB, "a b c fix notes main-9"),
		}},
	})
}
