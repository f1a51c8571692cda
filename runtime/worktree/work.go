package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
	"meltemi/runtime/runner"
)

// Place says whose files these are, and where.
type Place struct {
	ID      string `json:"session"`
	Name    string `json:"name"`
	Project string `json:"project"`
	Tree    string `json:"tree"`
	Dir     string `json:"dir"`             // the agent's working directory, in Tree
	Branch  string `json:"branch,omitzero"` // empty for a session that works in place
	// HasWorktree, which Places sets, says that a worktree was made and has not been removed.
	HasWorktree bool `json:"-"`
}

// Work is one session's files and their history. All of its state is on disk, so any process may
// make one, whether the session is live or has ended.
type Work struct {
	Place
	// Setup returns the command line that prepares a new worktree, if there is one.
	Setup func() (string, error)
	// Idle refuses while the session is in a turn, and Ended while it is live. They are asked under
	// the session's lock, which the next turn and a resume wait for.
	Idle, Ended func() error

	repo  *Repo
	files checkout
	// heldWork is the stage at which AfterTurn last found work, so that Tidy need not look again.
	heldWork string
}

// Work returns the work at a place. It reads and creates nothing.
func (r *Repo) Work(place Place) *Work {
	none := func() error { return nil }
	w := &Work{Place: place, Idle: none, Ended: none, Setup: func() (string, error) {
		return "", nil
	}, repo: r, files: r.checkout}
	if w.isolated() {
		w.files = newCheckout(place.Tree, filepath.Join(r.common, "worktrees", filepath.Base(place.Tree)), r.scratch)
	}
	w.files.runner = runner.Runner{Session: place.ID}
	return w
}

func (w *Work) isolated() bool { return w.Branch != "" }

func (w *Work) branchRef() string { return "refs/heads/" + w.Branch }

// ref names one of the references that keep the session's snapshots from garbage collection.
func (w *Work) ref(name string) string { return "refs/meltemi/" + w.ID + "/" + name }

// state is what is remembered about a session's files.
type state struct {
	Place
	// Base is what is not the session's to land: where it started, with all that it has landed since.
	Base point `json:"base,omitzero"`
	// Present is set last when a worktree is made, and cleared first when it is removed, so that
	// half of one is never taken for the session's work.
	Present bool `json:"present,omitzero"`
	// Parked says that the worktree stays only for its ignored files, and has given up its branch.
	Parked bool `json:"parked,omitzero"`
	// Ready is the file system's time when the worktree was complete.
	Ready       time.Time    `json:"ready,omitzero"`
	Submodules  []submodule  `json:"submodules,omitempty"`
	Checkpoints []Checkpoint `json:"checkpoints,omitempty"`
	// Settled counts the checkpoints that were taken before the latest landing or commit in place.
	Settled int `json:"settled,omitzero"`
	// Shifts are the times that the worktree came back, on newer files of the user's.
	Shifts  []shift        `json:"shifts,omitempty"`
	Landing *landingRecord `json:"landing,omitzero"`
}

// stage changes with every checkpoint and landing.
func (st *state) stage() string { return st.Base.Commit + "/" + strconv.Itoa(len(st.Checkpoints)) }

type shift struct {
	From string `json:"from"`
	To   string `json:"to"`
}

func statePath(data, id string) string { return filepath.Join(data, "checkpoints", id+".json") }

func readState(path string) (*state, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	st := &state{}
	if err := jsonx.Unmarshal(text, st); err != nil {
		return nil, fault.Failed.Errorf("%s is damaged: %w", path, err).
			Try("copy what you need from the session's worktree, then remove that file")
	}
	return st, nil
}

func (w *Work) load() (*state, error) {
	st, err := readState(statePath(w.repo.data, w.ID))
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return st, err
	case w.isolated() && fspath.Exists(w.Tree) && !fspath.Exists(statePath(w.repo.data, w.ID)):
		return nil, fault.Refused.Errorf("%s exists, but nothing records what it started from", w.Tree).
			Try("copy what you need from that folder, and delete it")
	}
	return &state{Place: w.Place}, nil
}

func (w *Work) save(st *state) error {
	text, err := jsonx.Marshal(st)
	if err != nil {
		return err
	}
	return userfile.Replace(statePath(w.repo.data, w.ID), text, 0o600)
}

// Places lists the sessions that have checkpoints or a worktree. It runs no git.
func Places(data string) (all []Place, err error) {
	entries, err := os.ReadDir(filepath.Dir(statePath(data, "")))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if id, is := strings.CutSuffix(entry.Name(), ".json"); is {
			if st, err := readState(statePath(data, id)); err == nil {
				st.HasWorktree = st.Present
				all = append(all, st.Place)
			}
		}
	}
	return all, err
}

// locked runs act under the session's lock, unless guard, which may be nil, refuses.
func locked[T any](ctx context.Context, w *Work, guard func() error, act func(*state) (T, error)) (none T, err error) {
	release, err := hold(ctx, w.repo.data, "session-"+w.ID)
	if err != nil {
		return none, err
	}
	defer release()
	if guard != nil {
		if err := guard(); err != nil {
			return none, err
		}
	}
	if err := w.clearStaleLocks(); err != nil {
		return none, err
	}
	st, err := w.load()
	if err != nil {
		return none, err
	}
	return act(st)
}

// change is locked for an act that returns nothing.
func (w *Work) change(ctx context.Context, guard func() error, act func(*state) error) error {
	_, err := locked(ctx, w, guard, func(st *state) (struct{}, error) { return struct{}{}, act(st) })
	return err
}

// onDisk reports whether the session's files are there to be read.
func (w *Work) onDisk(st *state) bool { return !w.isolated() || (st.Present && fspath.Exists(w.Tree)) }

// current is the session's files now. Of a worktree that someone deleted, its branch is what remains.
func (w *Work) current(ctx context.Context, st *state) (snapshot, error) {
	if w.onDisk(st) {
		return w.files.snapshot(ctx)
	}
	tip, err := w.tip(ctx, st)
	return snapshot{tree: tip.Tree}, err
}

// tip is the session's latest commit.
func (w *Work) tip(ctx context.Context, st *state) (tip point, err error) {
	if w.onDisk(st) {
		tip, err = w.files.resolve(ctx, "HEAD")
	} else if st.Present {
		tip, err = w.repo.resolve(ctx, w.branchRef())
	}
	if tip.Commit == "" {
		tip = st.Base
	}
	return tip, err
}

// setRefs points references at objects, in one step. It takes pairs of a name and a value.
func (c checkout) setRefs(ctx context.Context, pairs ...string) error {
	var commands strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		commands.WriteString("update " + pairs[i] + " " + pairs[i+1] + "\n")
	}
	return c.withInput(commands.String()).do(ctx, "update-ref", "--stdin")
}
