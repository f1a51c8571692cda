package commands

import (
	"cmp"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/prose"
	"meltemi/runtime"
	"meltemi/sessions"
)

// listLimit is how many sessions a listing shows, unless more are live.
const listLimit = 20

func recordVerbs() []*Verb {
	return []*Verb{
		Define(Spec{
			Name: "sessions", Summary: "List this project's newest sessions, live or ended",
			Examples: []string{"sessions", "sessions --all --json", "sessions --native opencode"},
			Access:   Anyone,
		}, listSessions, showSessions),
		Streaming(Define(Spec{
			Name: "log", Summary: "Show what happened in a session", Watch: WatchLog,
			Examples: []string{"log api", "log api --turns 1", "log api --follow --events"},
			Access:   Anyone,
		}, onSession(readLog), nil), showLog),
		Streaming(Define(Spec{
			Name: "export", Summary: "Write a session out as Markdown or JSON lines",
			Examples: []string{"export api > api.md", "export api --format jsonl -o api.jsonl"},
			Access:   Anyone,
		}, onSession(export), nil), showExport),
	}
}

type sessionsParams struct {
	All    bool   `json:"all,omitzero" help:"every session of every project"`
	Native string `json:"native,omitzero" help:"list this agent's own sessions instead" complete:"agent" access:"own-process"`
}

func listSessions(c *Call, p sessionsParams) ([]sessions.Summary, error) {
	switch {
	case p.Native != "":
		return c.machine().NativeSessions(c.Context, p.Native)
	case p.All:
		return c.Daemon.Store.List("", 0)
	}
	return c.Daemon.Store.List(c.Root(), listLimit)
}

func showSessions(console *Console, all []sessions.Summary) {
	if len(all) > 0 && all[0].Name == "" {
		showNativeSessions(console, all)
		return
	}
	if len(all) == 0 {
		console.Err.Line("%s",
			view.Dim("No sessions here yet. `session -a AGENT` opens one; `sessions --all` lists other projects'."))
	}
	severalProjects := false
	for _, s := range all {
		severalProjects = severalProjects || s.Project != all[0].Project
	}
	rows := make([][]any, len(all))
	for i, s := range all {
		var project, turns, age string
		if severalProjects {
			project = filepath.Base(s.Project)
		}
		if s.Turns > 0 {
			turns = prose.Count(s.Turns, "turn")
		}
		if !s.Created.IsZero() {
			age = view.Age(time.Since(s.Created))
		}
		rows[i] = []any{
			view.Bold(s.Name), view.State(s), s.Agent, s.Model, turns, view.Cost(s.Cost), age,
			view.Dim(s.Session), project, s.Title,
		}
	}
	console.Out.Table([]string{
		"NAME", "STATE", "AGENT", "MODEL", "TURNS", "COST", "AGE", "ID", "PROJECT", "TITLE",
	}, rows)
}

type logParams struct {
	SessionArg
	Follow bool `json:"follow,omitzero" short:"f" help:"go on until the session ends"`
	Turns  int  `json:"turns,omitzero" help:"start this many turns from the end"`
	Cursor int  `json:"cursor,omitzero" help:"start after the event that has this cursor"`
}

func (p logParams) goesOn() bool { return p.Follow }

// Records is a stretch of a log. It is read as it is shown or marshalled, to an array of events.
type Records struct {
	header   *sessions.Header
	log      sessions.Log
	cursor   int64
	received []sessions.Event // instead, from another process
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *Records) UnmarshalJSON(text []byte) error { return jsonx.Unmarshal(text, &r.received) }

func (r Records) each(sink sessions.Sink) error {
	if len(r.received) > 0 {
		sink(r.received)
	}
	if r.log == "" {
		return nil
	}
	return r.log.Replay(r.header, r.cursor, sink)
}

func (r Records) logBytes() int64 { return r.log.Size() - r.cursor }

// MarshalJSONTo implements json.MarshalerTo.
func (r Records) MarshalJSONTo(out *jsontext.Encoder) error {
	failed := out.WriteToken(jsontext.BeginArray)
	err := r.each(func(events []sessions.Event) {
		for i := 0; i < len(events) && failed == nil; i++ {
			failed = json.MarshalEncode(out, &events[i])
		}
	})
	return cmp.Or(failed, err, out.WriteToken(jsontext.EndArray))
}

func readLog(c *Call, session runtime.Handle, p logParams) (none Records, err error) {
	found := session.Found()
	cursor := int64(p.Cursor)
	if p.Turns > 0 {
		cursor, err = found.Log.TurnCursor(p.Turns)
	} else {
		err = found.Log.CheckCursor(cursor)
	}
	switch {
	case err != nil:
		return none, err
	case !p.Follow:
		return Records{header: found.Header, log: found.Log, cursor: cursor}, nil
	case c.Sink == nil:
		return none, fault.Usage.Errorf("--follow gives a stream of events, not one value").
			Try("pass --events; on the socket, initialize with events set")
	}
	return none, session.Follow(c.Context, cursor)
}

func showLog(console *Console, records Records) error {
	transcript, show := console.viewer(WatchLog)
	defer transcript.Finish()
	return records.each(show)
}
