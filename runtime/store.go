package runtime

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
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

func (d *Daemon) logPath(h *sessions.Header) sessions.Log {
	stamp := strings.Replace(h.Created.UTC().Format(stampLayout), ".", "", 1)
	return sessions.Log(d.Paths.InData("sessions", ProjectKey(h.Project), stamp+"."+h.ID+"."+h.Name+".jsonl"))
}

// Logs lists the logs of the project at root, or of every project if root is empty, newest first.
func (d *Daemon) Logs(root string) ([]Stored, error) {
	projects := []string{ProjectKey(root)}
	if root == "" {
		var err error
		projects, err = names(d.Paths.InData("sessions"))
		if err != nil {
			return nil, err
		}
	}
	var all []Stored
	for _, project := range projects {
		dir := d.Paths.InData("sessions", project) + string(filepath.Separator)
		files, err := names(dir)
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

// names lists a folder, unsorted; a missing one is empty.
func names(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(0)
}

// Live is what an owner publishes about a live session, in the claim on its name.
type Live struct {
	sessions.Summary
	Log      sessions.Log `json:"log"`
	Endpoint string       `json:"endpoint"`
}

func (d *Daemon) livePath(name string) string {
	return d.Paths.InData("live", strings.ToLower(name)+".json")
}

// Live lists the live sessions of every process, oldest first, without contacting any.
func (d *Daemon) Live() ([]Live, error) {
	all, err := claim.List[Live](d.Paths.InData("live"))
	slices.SortFunc(all, func(a, b Live) int { return a.Created.Compare(b.Created) })
	return all, err
}

// List describes the sessions of the project at root, or of all projects if root is empty, newest
// first: every live one, and ended ones up to limit in all. A limit of 0 is none.
func (d *Daemon) List(root string, limit int) ([]sessions.Summary, error) {
	logs, err := d.Logs(root)
	if err != nil {
		return nil, err
	}
	owned, err := d.Live()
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
	var readers errgroup.Group
	workers := min(goruntime.GOMAXPROCS(0), 1+len(chosen)/64)
	for worker := range workers {
		readers.Go(func() error {
			for i := worker; i < len(chosen); i += workers {
				summaries[i] = live[chosen[i].Log]
				if summaries[i].Session == "" {
					summaries[i] = chosen[i].summary()
				}
			}
			return nil
		})
	}
	return summaries, readers.Wait()
}

// summary lists a log that cannot be read as failed, rather than hiding it or the others.
func (s Stored) summary() sessions.Summary {
	summary, err := s.Log.Summary()
	if err != nil {
		created, _ := time.Parse("20060102T150405", s.stamp[:min(len(s.stamp), 15)])
		return sessions.Summary{
			Session: s.ID,
			Name:    s.Name,
			State:   sessions.Failed,
			Created: created,
			Error:   fault.From(err),
		}
	}
	return summary
}

// Found is a session, wherever it lives. With neither Local nor Owner set, it has ended.
type Found struct {
	Header *sessions.Header
	Log    sessions.Log
	Local  *sessions.Session // set if this process owns it
	Owner  string            // the endpoint of the other process that owns it
}

// Ended reports whether no process owns the session.
func (f Found) Ended() bool { return f.Local == nil && f.Owner == "" }

// shortestPrefix keeps a mistyped name from matching some id by chance.
const shortestPrefix = 4

// Find resolves a name or an id prefix. A name means the live session that has it, or else the
// newest of that name in dir's project.
func (d *Daemon) Find(dir, ref string) (Found, error) {
	if ref == "" {
		return Found{}, fault.Usage.Errorf("no session was named").Try("`sessions` lists them")
	}
	for _, s := range d.Sessions() {
		if h := s.Header(); h.Name == ref || h.ID == ref {
			return Found{Header: h, Log: s.Log(), Local: s}, nil
		}
	}
	if checkName(ref) == nil {
		if live, held := claim.Read[Live](d.livePath(ref)); held && live.Name == ref {
			if found, err := d.At(live.Log); err == nil {
				return found, nil
			}
		}
	}
	here, err := d.Logs(d.Root(dir))
	if err != nil {
		return Found{}, err
	}
	if i := slices.IndexFunc(here, func(s Stored) bool { return s.Name == ref || s.ID == ref }); i >= 0 {
		return d.At(here[i].Log)
	}
	everywhere, err := d.Logs("")
	if err != nil {
		return Found{}, err
	}
	switch matches := slices.DeleteFunc(everywhere, func(s Stored) bool {
		return len(ref) < shortestPrefix || !strings.HasPrefix(s.ID, ref)
	}); len(matches) {
	case 0:
	case 1:
		return d.At(matches[0].Log)
	default:
		return Found{}, fault.Usage.Errorf("%d sessions have an id that starts with %q", len(matches), ref).
			Try("give more of the id; `sessions --all` lists them")
	}
	missing := fault.NotFound.Errorf("there is no session %q in this project", ref)
	if len(here) == 0 {
		return Found{}, missing.Try("`session` opens one; `sessions --all` lists those of other projects")
	}
	known := make([]string, min(len(here), 200))
	for i := range known {
		known[i] = here[i].Name
	}
	return Found{}, missing.Try("%s", fault.Suggest(ref, known))
}

// At returns the session that has the given log.
func (d *Daemon) At(log sessions.Log) (Found, error) {
	for _, s := range d.Sessions() {
		if s.Log() == log {
			return Found{Header: s.Header(), Log: log, Local: s}, nil
		}
	}
	header, err := log.Header()
	if err != nil {
		return Found{}, err
	}
	found := Found{Header: header, Log: log}
	if live, held := d.LiveState(header); held {
		found.Owner = live.Endpoint
	}
	return found, nil
}

// LiveState returns what a session's owner publishes, if it has one.
func (d *Daemon) LiveState(h *sessions.Header) (Live, bool) {
	live, held := claim.Read[Live](d.livePath(h.Name))
	return live, held && live.Session == h.ID
}
