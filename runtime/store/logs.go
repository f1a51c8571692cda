package store

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/parallel"
	"meltemi/sessions"
)

// Logs are kept as sessions/PROJECT/STAMP.ID.NAME.jsonl, so that finding a session by name, by id
// or by age reads folders and opens nothing.
const stampLayout = "20060102T150405.000"

// Stored is a session's log, as far as its path tells.
type Stored struct {
	Log      sessions.Log
	ID, Name string
	stamp    string
}

// ProjectKey names a project's folders in the data folder.
func ProjectKey(root string) string {
	sum := sha256.Sum256([]byte(root))
	name := []rune(strings.Map(nameRune, filepath.Base(root)))
	return fmt.Sprintf("%s-%x", string(name[:min(len(name), 24)]), sum[:5])
}

// LogOf returns where the log of a new session goes.
func (s *Store) LogOf(h *sessions.Header) sessions.Log {
	stamp := strings.Replace(h.Created.UTC().Format(stampLayout), ".", "", 1)
	return sessions.Log(s.InData("sessions", ProjectKey(h.Project), stamp+"."+h.ID+"."+h.Name+".jsonl"))
}

// Logs lists the logs of the project at root, or of every project if root is empty, newest first.
func (s *Store) Logs(root string) ([]Stored, error) {
	projects := []string{ProjectKey(root)}
	if root == "" {
		var err error
		projects, err = fspath.Names(s.InData("sessions"))
		if err != nil {
			return nil, err
		}
	}
	var all []Stored
	for _, project := range projects {
		dir := s.InData("sessions", project) + string(filepath.Separator)
		files, err := fspath.Names(dir)
		if err != nil && root != "" {
			return nil, err
		}
		for _, file := range files {
			stem, isLog := strings.CutSuffix(file, ".jsonl")
			stamp, rest, _ := strings.Cut(stem, ".")
			if id, name, complete := strings.Cut(rest, "."); isLog && complete {
				all = append(all, Stored{Log: sessions.Log(dir + file), ID: id, Name: name, stamp: stamp})
			}
		}
	}
	slices.SortFunc(all, func(a, b Stored) int {
		return cmp.Or(cmp.Compare(b.stamp, a.stamp), cmp.Compare(b.Name, a.Name))
	})
	return all, nil
}

// List describes the sessions of the project at root, or of all projects if root is empty, newest
// first: every live one, and ended ones up to limit in all. A limit of 0 is none.
func (s *Store) List(root string, limit int) ([]sessions.Summary, error) {
	logs, err := s.Logs(root)
	if err != nil {
		return nil, err
	}
	owned, err := s.Live()
	if err != nil {
		return nil, err
	}
	live := map[sessions.Log]sessions.Summary{}
	for _, l := range owned {
		live[l.Log] = l.Summary
	}
	var chosen []Stored
	for _, stored := range logs {
		if _, isLive := live[stored.Log]; isLive || limit == 0 || len(chosen) < limit {
			chosen = append(chosen, stored)
		}
	}
	summaries := make([]sessions.Summary, len(chosen))
	err = parallel.Quick(len(chosen), func(i int) error {
		summary, isLive := live[chosen[i].Log]
		if !isLive {
			summary = chosen[i].summary()
		}
		summaries[i] = summary
		return nil
	})
	return summaries, err
}

// summary lists a log that cannot be read as failed, rather than hiding it or the others.
func (s Stored) summary() sessions.Summary {
	summary, err := s.Log.Summary()
	if err != nil {
		return sessions.Summary{
			Session: s.ID,
			Name:    s.Name,
			State:   sessions.Failed,
			Created: s.created(),
			Error:   fault.From(err),
		}
	}
	return summary
}

// Delete removes the log of an ended session, once forget has removed what else it has. It holds the
// log's lock, which a resume needs, so that none begins meanwhile.
func Delete(log sessions.Log, forget func() error) error {
	file, err := os.Open(string(log))
	if err != nil {
		return err
	}
	release := sync.OnceFunc(func() { _ = claim.Close(file) })
	defer release()
	if err := claim.TryLock(file); err != nil {
		return err
	}
	if err := forget(); err != nil {
		return err
	}
	if goruntime.GOOS == "windows" { // which removes only closed files
		release()
	}
	return os.Remove(string(log))
}

// SweepLedgers removes the budgets that no remaining session can have drawn on: those last used well
// before the oldest log began.
func (s *Store) SweepLedgers() {
	logs, err := s.Logs("")
	if err != nil {
		return
	}
	cutoff := time.Now()
	if len(logs) > 0 {
		cutoff = logs[len(logs)-1].created()
	}
	const longestRun = 30 * 24 * time.Hour // of a script, whose budget may be older than its sessions
	ids, _ := fspath.Names(s.Ledger(""))
	for _, id := range ids {
		if info, err := os.Stat(s.Ledger(id)); err == nil && info.ModTime().Add(longestRun).Before(cutoff) {
			_ = os.Remove(s.Ledger(id))
		}
	}
}

func (s Stored) created() time.Time {
	created, _ := time.Parse("20060102T150405", s.stamp[:min(len(s.stamp), 15)])
	return created
}
