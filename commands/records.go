package commands

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"meltemi/commands/view"
	"meltemi/internal/fault"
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
		}, listSessions, showSessions),
		Define(Spec{
			Name: "log", Summary: "Show what happened in a session", Watch: WatchLog,
			Examples: []string{"log api", "log api --turns 1", "log api --follow --events"},
		}, onSession(readLog), showLog),
		Define(Spec{
			Name: "export", Summary: "Write a session out as Markdown or JSON lines",
			Examples: []string{"export api > api.md", "export api --format jsonl -o api.jsonl"},
		}, onSession(export), showExport),
	}
}

type sessionsParams struct {
	All    bool   `json:"all,omitzero" help:"every session of every project"`
	Native string `json:"native,omitzero" help:"list this agent's own sessions instead" complete:"agent"`
}

func listSessions(c *Call, p sessionsParams) ([]sessions.Summary, error) {
	switch {
	case p.Native != "":
		return nativeSessions(c, p.Native)
	case p.All:
		return c.Daemon.List("", 0)
	}
	return c.Daemon.List(c.Daemon.Root(c.Dir), listLimit)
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
			turns = view.Count(s.Turns, "turn")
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
	Offset int  `json:"offset,omitzero" help:"start at this byte of the log" hidden:"true"`
}

// Records is a stretch of a log. It is read as it is shown or marshalled, to an array of events.
type Records struct {
	header *sessions.Header
	log    sessions.Log
	offset int64
}

func (r Records) each(sink sessions.Sink) error {
	if r.log == "" {
		return nil
	}
	cursor, err := r.log.Open(r.offset)
	if err != nil {
		return err
	}
	defer cursor.Close()
	return cursor.Drain(func(events []sessions.Event) { sink(r.header.Label(events)) })
}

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

// maxInOneValue is how much log Lua or the socket may take as one result, in bytes.
const maxInOneValue = 64 << 20

// checkFits refuses to build a value too large to be of use. A console streams, so it has no limit.
func (c *Call) checkFits(size int64) error {
	if c.Console != nil || size <= maxInOneValue {
		return nil
	}
	return fault.TooLarge.Errorf("that is %d MiB of log, and the limit for one result is %d MiB",
		size>>20, maxInOneValue>>20).
		Try("ask `log` for fewer turns, or give `export` an output file")
}

// UnmarshalJSON takes the answer to a forwarded `log --follow`, whose records came as events.
func (*Records) UnmarshalJSON([]byte) error { return nil }

func readLog(c *Call, found runtime.Found, p logParams) (records Records, err error) {
	records = Records{header: found.Header, log: found.Log, offset: int64(p.Offset)}
	if p.Turns > 0 {
		records.offset, err = found.Log.TurnOffset(p.Turns)
		if err != nil {
			return Records{}, err
		}
	}
	console := c.Console
	switch {
	case !p.Follow && (console == nil || !console.Events):
		return records, c.checkFits(found.Log.Size() - records.offset)
	case !p.Follow || (found.Ended() && c.Sink != nil):
		return Records{}, records.each(c.Sink)
	case c.Sink == nil || (console != nil && console.JSON && !console.Events):
		return Records{}, fault.Usage.Errorf("--follow gives a stream of events, not one value").
			Try("pass --events; on the socket, initialize with events set")
	}
	p.Session = found.Header.ID
	_, err = viaOwner(c, found, p, func(c *Call, found runtime.Found, _ logParams) (Records, error) {
		if found.Local == nil {
			return Records{}, records.each(c.Sink)
		}
		if c.Attended {
			defer found.Local.Attend()()
		}
		return Records{}, found.Local.Follow(c.Context, records.offset, c.Sink)
	})
	if console != nil && c.Context.Err() != nil { // Ctrl-C is how following ends, and needs no remedy
		err = Status(fault.ExitCancelled)
	}
	return Records{}, err
}

func showLog(console *Console, records Records) {
	transcript := view.Transcript{
		Answer:   console.Out,
		Aside:    console.Out,
		Markdown: console.Out.Width > 0,
		Prompts:  true,
		Failures: true,
	}
	err := records.each(transcript.Take)
	transcript.Finish()
	if err != nil {
		console.Err.Print(view.Failure(err))
	}
}

type exportParams struct {
	SessionArg
	Format string `json:"format,omitzero" help:"by default, what the output's name says, or Markdown" enum:"markdown,md,jsonl"`
	Output string `json:"output,omitzero" short:"o" help:"write to this file, which must not exist" complete:"file"`
}

// Export is the result of `export`: the path written, or else the text.
type Export struct {
	Format string   `json:"format"`
	Path   string   `json:"path,omitzero"`
	Text   Document `json:"text,omitzero"`
}

// Document is text that is made as it is written out. It marshals to a string.
type Document func(io.Writer) error

// MarshalText implements encoding.TextMarshaler.
func (d Document) MarshalText() ([]byte, error) {
	var text bytes.Buffer
	err := d(&text)
	return text.Bytes(), err
}

func (d Document) writeTo(w io.Writer) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	return errors.Join(d(buffered), buffered.Flush())
}

func export(c *Call, found runtime.Found, p exportParams) (Export, error) {
	result := Export{Format: "markdown", Text: func(w io.Writer) error {
		return view.ExportMarkdown(w, Records{header: found.Header, log: found.Log}.each)
	}}
	if p.Format == "jsonl" || (p.Format == "" && filepath.Ext(p.Output) == ".jsonl") {
		result = Export{Format: "jsonl", Text: found.Log.CopyTo}
	}
	if p.Output == "" {
		return result, c.checkFits(found.Log.Size())
	}
	path := c.Path(p.Output)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return Export{}, fault.Failed.Errorf("%s exists", path).Try("choose another name, or remove that file")
	} else if err != nil {
		return Export{}, err
	}
	if err := errors.Join(result.Text.writeTo(file), file.Close()); err != nil {
		return Export{}, errors.Join(err, os.Remove(path))
	}
	return Export{Format: result.Format, Path: path}, nil
}

func showExport(console *Console, e Export) {
	if e.Path != "" {
		console.Out.Line("wrote %s", e.Path)
		return
	}
	var err error
	if console.Out.Width > 0 {
		err = e.Text(console.Out)
	} else {
		err = e.Text.writeTo(console.Out.To)
	}
	if err != nil {
		console.Err.Print(view.Failure(err))
	}
}
