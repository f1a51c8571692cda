//go:build unix

package worktree

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meltemi/internal/consent"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
)

// A story is what a user and an agent do to one project, and what must hold along the way.
//
// The project has two commits on main, both pushed to origin. The first adds the files a and b, whose lines
// are the numbers 1 to 20, and the second adds c. When the session starts, the user has changed line 3 of a
// to "user-3" and has an untracked file, notes, which says "secret".
type story struct {
	name string
	// before is a script that the user runs before they make those two edits.
	before string
	steps  []storyStep
}

type storyStep func(*stage)

// stage is a story that is being played.
type stage struct {
	project
	session *Work
	turns   int
	// landing is what the latest Land reported, and undo the checkpoint that undoes the latest sync, revert or removal.
	landing Landing
	undo    int
}

// storyCommands are the shell functions that a story's scripts may use.
const storyCommands = `
replace() { sed "s/^$2\$/$3/" "$1" > .edited; mv .edited "$1"; }
commit_all() { git add -A; git commit -qm "${1:-work}"; }
commit_line() { replace "$@"; git commit -qm "$3" "$1"; }
commit_file() { echo "$1" > "$1"; git add "$1"; git commit -qm "$1" "$1"; }
resolve() { sed '/^<<<<<<</,/^=======/d; s/^>>>>>>>.*/both/; /-9$/d' "$1" > .edited; mv .edited "$1"; }
`

var agreed = Handover{Confirm: consent.Confirm{Yes: true}}

// newStage makes an empty project on the branch main, whose session has not started.
func newStage(t *testing.T) *stage {
	s := &stage{project: newProject(t)}
	s.sh("git symbolic-ref HEAD refs/heads/main")
	return s
}

// open starts the session, or resumes it as another process would.
func (s *stage) open() {
	s.session = s.work("s", "meltemi/s")
	s.session.Ended = func() error { return fault.Refused.Errorf("the session is live") }
	s.check(s.session.Ensure(s.Context(), nil, Progress{}))
}

// end ends the session. Its worktree stays.
func (s *stage) end() { s.session = s.work("s", "meltemi/s") }

func (s *stage) inTree() project { return project{s.TB, s.session.Tree} }

// turn runs act as the agent's turn.
func (s *stage) turn(act func()) {
	s.Helper()
	s.turns++
	before, err := s.session.BeforeTurn(s.Context(), s.turns)
	s.check(err)
	act()
	_, err = s.session.AfterTurn(s.Context(), before)
	s.check(err)
}

// installHook gives the user a pre-commit hook that accepts everything. It leaves the file judged beside the project.
func (s *stage) installHook() {
	s.sh(`mkdir -p .git/hooks; printf '#!/bin/sh\n: > "%s/../judged"\n' "$PWD" > .git/hooks/pre-commit
		chmod +x .git/hooks/pre-commit`)
}

// play tells a story, and reports whether the session landed any commit in it.
func (tale story) play(t *testing.T, withHook bool) (committed bool) {
	s := newStage(t)
	s.sh(storyCommands + `seq 20 > a; seq 20 > b; commit_all first; commit_file c
		git init -q --bare -b main ../origin.git; git remote add origin ../origin.git; git push -q origin main
		` + tale.before + `
		replace a 3 user-3; echo secret > notes`)
	s.open()
	if withHook { // only now, so that the agent has no copy of it
		s.installHook()
	}
	judged := filepath.Join(s.root, "..", "judged")
	for i, step := range tale.steps {
		t.Logf("step %d", i+1)
		s.landing.Commits = nil
		s.check(os.RemoveAll(judged))
		step(s)
		if len(s.landing.Commits) == 0 {
			continue
		}
		committed = true
		if withHook && !fspath.Exists(judged) {
			t.Fatal("commits landed that the hook had not judged")
		}
	}
	return committed
}

// playAll tells stories in parallel. Commits take another way when a hook must judge them, so a story in
// which any land is told a second time, with a hook.
func playAll(t *testing.T, stories []story) {
	t.Parallel()
	for _, tale := range stories {
		t.Run(tale.name, func(t *testing.T) {
			t.Parallel()
			if tale.play(t, false) {
				t.Run("with a hook", func(t *testing.T) { tale.play(t, true) })
			}
		})
	}
}

func (s *stage) expect(what, got, want string) {
	s.Helper()
	if got != want {
		s.Fatalf("%s:\n got %q\nwant %q", what, got, want)
	}
}

// oneLine joins the words of a command's output with single spaces.
func oneLine(output string) string { return strings.Join(strings.Fields(output), " ") }

func userRuns(script string) storyStep { return func(s *stage) { s.sh(storyCommands + script) } }

func agentRuns(script string) storyStep {
	return func(s *stage) { s.turn(func() { s.inTree().sh(storyCommands + script) }) }
}

// userSees expects the words that a script prints in the user's checkout.
func userSees(script, want string) storyStep {
	return func(s *stage) { s.expect("in the checkout, "+script, oneLine(s.sh(script)), want) }
}

// agentSees expects the words that a script prints in the worktree. It takes no turn.
func agentSees(script, want string) storyStep {
	return func(s *stage) { s.expect("in the worktree, "+script, oneLine(s.inTree().sh(script)), want) }
}

// diffNames expects the files in the session's diff.
func diffNames(want string) storyStep { return diffSinceNames(0, want) }

func diffSinceNames(checkpoint int, want string) storyStep {
	return func(s *stage) {
		diff, err := s.session.Diff(s.Context(), DiffOptions{Since: checkpoint})
		s.check(err)
		var paths []string
		for _, file := range diff.Files {
			paths = append(paths, file.Path)
		}
		s.expect("the files of the diff\n"+diff.Patch, strings.Join(paths, " "), want)
	}
}

// lands expects a landing that replaces nothing which the user has not committed.
func lands(s *stage) { landsReplacing("")(s) }

func landsReplacing(want string) storyStep {
	return func(s *stage) {
		var err error
		s.landing, err = s.session.Land(s.Context(), LandOptions{Handover: agreed})
		s.check(err)
		s.expect("the files said to be replaced", strings.Join(s.landing.Replaced, " "), want)
	}
}

// refusedAsConflict expects act to fail with a Conflict that says reason, and to change nothing of the user's.
func (s *stage) refusedAsConflict(reason string, act func() error) {
	const everything = "git for-each-ref; git status -s; git diff HEAD; git ls-files -o | git hash-object --stdin-paths"
	before := s.sh(everything)
	if err := act(); !fault.Conflict.Is(err) || !strings.Contains(err.Error(), reason) {
		s.Fatalf("got %v, want a conflict that says %q", err, reason)
	}
	s.expect("the checkout after a refusal", s.sh(everything), before)
}

func cannotLand(reason string) storyStep {
	return func(s *stage) {
		s.refusedAsConflict(reason, func() error {
			_, err := s.session.Land(s.Context(), LandOptions{Handover: agreed})
			return err
		})
	}
}

func (s *stage) pushTopic() error {
	_, err := s.session.Push(s.Context(), Pushing{Handover: agreed, Branch: "topic"})
	return err
}

// pushes expects a push to the branch topic.
func pushes(s *stage) { s.check(s.pushTopic()) }

func cannotPush(reason string) storyStep {
	return func(s *stage) { s.refusedAsConflict(reason, s.pushTopic) }
}

func syncs(s *stage) { syncsWithConflicts("")(s) }

func syncsWithConflicts(want string) storyStep {
	return func(s *stage) {
		synced, err := s.session.Sync(s.Context())
		s.check(err)
		s.undo = synced.Undo
		s.expect("the conflicts of the sync", strings.Join(synced.Conflicts, " "), want)
	}
}

var usersWords = []string{"user-3", "secret"}

func (s *stage) expectNothingOfTheUsers(where, text string) {
	if slices.ContainsFunc(usersWords, func(word string) bool { return strings.Contains(text, word) }) {
		s.Fatalf("the user's uncommitted edits are in %s", where)
	}
}

// editsAreKept expects the user's two edits to be in their files, and in no commit.
func editsAreKept(s *stage) {
	userSees("grep -hx -e user-3 -e secret a notes", "user-3 secret")(s)
	s.expectNothingOfTheUsers("a commit", s.sh("git log -p --all"))
}

// nothingIsPublished expects the user's two edits to be in no object that origin has.
func nothingIsPublished(s *stage) {
	s.expectNothingOfTheUsers("origin", s.sh("git -C ../origin.git cat-file --batch-all-objects --batch"))
}

// fixIsCommitted expects the agent's file fix in the user's commit, beside all that they had.
func fixIsCommitted(s *stage) {
	editsAreKept(s)
	userSees("git ls-tree --name-only HEAD c fix; git status -s", "c fix M a ?? notes")(s)
}
