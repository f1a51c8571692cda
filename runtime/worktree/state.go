package worktree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
	"meltemi/runtime/deps"
	"meltemi/runtime/git"
	"meltemi/runtime/ownwork"
	"meltemi/runtime/store"
)

// stateFormat is the version of state. Format 1 did not say its own.
const stateFormat = 2

// state is what is remembered about a session's files. Its objects need no references, because nothing
// ever collects garbage in Meltemi's git folder.
type state struct {
	Format int `json:"format"`
	Place
	// Present is set last when a worktree is made, and cleared first when it is removed, so that
	// half of one is never taken for the session's work.
	Present bool `json:"present,omitzero"`
	// Restoring says that a folder which someone deleted is being made again, and is not whole yet.
	Restoring bool `json:"restoring,omitzero"`
	// Closing says that the session has ended, and that its worktree is to go if it holds nothing.
	Closing bool `json:"closing,omitzero"`
	// FromSpare says that its files were checked out well before it was made.
	FromSpare bool `json:"from_spare,omitzero"`
	// Ready is the file system's time when the worktree was complete.
	Ready time.Time `json:"ready,omitzero"`

	History ownwork.History `json:"history,omitzero"`
	// Latest is the session as it was last seen or put. It stands in while the folder cannot be read.
	Latest moment `json:"latest,omitzero"`
	// Superseded are commits whose work has been landed, or replayed by a sync.
	Superseded []string `json:"superseded,omitempty"`
	// Landed has the session's own changes at each landing.
	Landed []pastLanding `json:"landed,omitempty"`
	// Synced is what the latest sync has left to remember.
	Synced unfinishedSync `json:"synced,omitzero"`
	// Contest is the same for the sessions of one dispatch, which are expected to conflict with each other.
	Contest string `json:"contest,omitzero"`
	// Exported has what was last put on each branch by `push` or `land --branch`.
	Exported map[string]exported `json:"exported,omitempty"`
	// Hidden has, for each commit in which format 1 kept uncommitted files of the user's, the user's own beneath it.
	Hidden map[string]git.Point `json:"hidden,omitempty"`

	Copies     deps.Copies `json:"copies,omitzero"`
	Included   []string    `json:"included,omitempty"` // the files that came by .worktreeinclude
	Prepared   shift       `json:"prepared,omitzero"`  // what the set-up command wrote
	Nested     []string    `json:"nested,omitempty"`   // the repositories that it put in the tree
	Submodules []submodule `json:"modules,omitempty"`

	Checkpoints []checkpoint `json:"checkpoints,omitempty"`
	// Settled counts the checkpoints that were taken before the latest landing or commit in place.
	Settled int `json:"settled,omitzero"`
	// Large lists the large untracked files that the person has been told of.
	Large []string `json:"large,omitempty"`

	// These are saved before they are begun and cleared once done, so that a kill loses nothing.
	Seat      *seat          `json:"seat,omitzero"`
	Landing   *landingRecord `json:"landing,omitzero"`
	Leftovers *leftovers     `json:"leftovers,omitzero"`
}

// moment is a session's latest commit and its files.
type moment struct {
	Head  string `json:"head,omitzero"`
	Files string `json:"files,omitzero"`
}

// shift is the changes from one tree to another.
type shift struct {
	From string `json:"from"`
	To   string `json:"to"`
}

func statePath(paths store.Paths, id string) string { return paths.InData("checkpoints", id+".json") }

func readState[T any](path string) (*T, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	st := new(T)
	if err := jsonx.Unmarshal(text, st); err != nil {
		return nil, fault.Failed.Errorf("%s is damaged: %w", path, err).
			Try("copy what you need from the session's worktree, then remove that file")
	}
	return st, nil
}

func (w *Work) statePath() string { return statePath(w.repo.folders.Paths, w.ID) }

// savedState returns the text of the state's file, or nothing if it cannot be read.
func (w *Work) savedState() string {
	text, _ := os.ReadFile(w.statePath())
	return string(text)
}

func (w *Work) load() (*state, error) {
	st, err := readState[state](w.statePath())
	switch {
	case err == nil && st.Format > stateFormat:
		return nil, fault.Refused.Errorf("the files of %s were stored by a newer meltemi", w.Name).
			Try("upgrade meltemi")
	case !errors.Is(err, fs.ErrNotExist):
		return st, err
	case w.isolated() && fspath.Exists(w.Tree) && !fspath.Exists(w.statePath()):
		return nil, fault.Refused.Errorf("%s exists, but nothing records what it started from", w.Tree).
			Try("copy what you need from that folder, and delete it")
	}
	return &state{Format: stateFormat, Place: w.Place}, nil
}

func (w *Work) save(st *state) error {
	text, err := jsonx.Marshal(st)
	if err != nil {
		return err
	}
	return userfile.Replace(w.statePath(), text, 0o600)
}

// Places lists the sessions that have checkpoints or a worktree. It runs no git.
func Places(paths store.Paths) (all []Place, err error) {
	names, err := fspath.Names(filepath.Dir(statePath(paths, "")))
	for _, name := range names {
		id, isState := strings.CutSuffix(name, ".json")
		if !isState {
			continue
		}
		if st, err := readState[state](statePath(paths, id)); err == nil {
			st.HasWorktree = st.Present
			st.Place.Closing = st.Closing
			all = append(all, st.Place)
		}
	}
	return all, err
}
