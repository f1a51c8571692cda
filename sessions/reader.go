package sessions

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/rpc"
)

// Log is the path of a session's log, live or ended. Reading it never disturbs the owner.
type Log string

// Cursor reads a log onwards from a position, and can go on when it has grown.
type Cursor struct {
	file   *os.File
	lines  rpc.Lines
	events []Event
	// Offset is the position after the last batch.
	Offset int64
	// SkipUpdates passes over updates, which are nearly all of a long log, without parsing them.
	SkipUpdates bool
}

// Open returns a cursor at offset, which must be the start of a line.
func (l Log) Open(offset int64) (*Cursor, error) {
	file, err := os.Open(string(l))
	if err != nil {
		return nil, err
	}
	return &Cursor{file: file, Offset: offset, lines: rpc.Lines{From: io.NewSectionReader(file, offset, 1<<62)}}, nil
}

// Close releases the file.
func (c *Cursor) Close() { _ = c.file.Close() }

var updatePrefix = []byte(`{"type":"update",`)

// Next returns the next batch, valid until the next call, or io.EOF. Damaged lines are skipped.
func (c *Cursor) Next() ([]Event, error) {
	batch, err := c.lines.Next()
	c.Offset += int64(len(batch))
	c.events = c.events[:0]
	for line := range bytes.Lines(batch) {
		if c.SkipUpdates && bytes.HasPrefix(line, updatePrefix) {
			continue
		}
		c.events = append(c.events, Event{})
		if r := &c.events[len(c.events)-1].Record; !parseRecord(line, r) {
			c.events = c.events[:len(c.events)-1]
		}
	}
	return c.events, err
}

// parseRecord also rejects a record that lacks the field its type promises.
func parseRecord(line []byte, r *Record) bool {
	if jsonx.Unmarshal(line, r) != nil {
		return false
	}
	switch r.Type {
	case RecordHeader:
		return r.Header != nil
	case RecordOpened:
		return r.Opened != nil
	case RecordSettings:
		return r.Settings != nil
	case RecordPrompt:
		return r.Prompt != nil
	case RecordRequest:
		return r.Request != nil
	case RecordDecision, RecordUnasked:
		return r.Decision != nil
	case RecordResult:
		return r.Result != nil
	case RecordUsage:
		return r.Usage != nil
	case RecordEnd:
		return r.End != nil
	}
	return r.Type != ""
}

// Drain passes everything up to the present end of the log to sink.
func (c *Cursor) Drain(sink Sink) error {
	for {
		events, err := c.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		sink(events)
	}
}

// Each visits every record but the updates.
func (l Log) Each(visit func(*Record)) error {
	cursor, err := l.Open(0)
	if err != nil {
		return err
	}
	defer cursor.Close()
	cursor.SkipUpdates = true
	return cursor.Drain(func(events []Event) {
		for i := range events {
			visit(&events[i].Record)
		}
	})
}

// Header reads the log's first line.
func (l Log) Header() (*Header, error) {
	file, err := os.Open(string(l))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readHeader(file)
}

func readHeader(file *os.File) (*Header, error) {
	lines := rpc.Lines{From: io.NewSectionReader(file, 0, 1<<20)}
	batch, _ := lines.Next()
	first, _, _ := bytes.Cut(batch, []byte("\n"))
	var r Record
	if !parseRecord(first, &r) || r.Type != RecordHeader {
		return nil, fault.Failed.Errorf("%s does not start like a session log", file.Name()).Try("move the file away")
	}
	if r.Header.Version > FormatVersion {
		return nil, fault.Refused.Errorf("%s was written by a newer Meltemi (log format %d)", file.Name(), r.Header.Version).Try("upgrade meltemi")
	}
	return r.Header, nil
}

// Summary describes the session from the two ends of its log. A live one reads as Starting: its
// owner's claim has the details.
func (l Log) Summary() (Summary, error) {
	file, err := os.Open(string(l))
	if err != nil {
		return Summary{}, err
	}
	defer file.Close()
	if end := readEnd(file); end != nil {
		return *end, nil
	}
	header, err := readHeader(file)
	if err != nil {
		return Summary{}, err
	}
	if claim.Held(file) {
		return header.Summary(Starting), nil
	}
	if end := readEnd(file); end != nil { // it ended just now
		return *end, nil
	}
	past, err := l.History()
	if err != nil {
		return Summary{}, err
	}
	summary := header.Summary(Interrupted)
	summary.Turns, summary.Queued, summary.Cost, summary.Model = past.Turns, len(past.Unsent), past.Cost, past.Opened.Model
	summary.Effort = past.Opened.Effort
	return summary, nil
}

// readEnd returns the log's last line if that is an end record.
func readEnd(file *os.File) *Summary {
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	for _, window := range []int64{1 << 10, 1 << 20} {
		tail := make([]byte, min(window, info.Size()))
		if _, err := file.ReadAt(tail, info.Size()-int64(len(tail))); err != nil {
			return nil
		}
		if start := bytes.LastIndexByte(bytes.TrimSuffix(tail, []byte("\n")), '\n'); start >= 0 {
			var r Record
			parseRecord(tail[start:], &r)
			return r.End
		}
	}
	return nil
}

// History is what a log says about a session's past.
type History struct {
	Opened   Opened   // the latest handshake, with the model and effort of the latest turn
	Settings Settings // the latest
	Prompts  int      // the number of the latest prompt
	Turns    int      // prompts that were sent
	Unsent   []Queued // accepted, but neither sent nor dropped
	Cost     *float64
	Last     *Result // of the latest turn that ended, without its text
	// RunningCost is the agent's own running cost, as it last reported it.
	RunningCost float64
}

// History reads the whole log but for its updates.
func (l Log) History() (History, error) {
	var h History
	err := l.Each(func(r *Record) {
		switch r.Type {
		case RecordHeader:
			h.Settings = r.Header.Settings
		case RecordSettings:
			h.Settings = *r.Settings
		case RecordOpened:
			h.Opened = *r.Opened
		case RecordPrompt:
			h.Prompts, h.Unsent = r.Turn, append(h.Unsent, Queued{r.Turn, *r.Prompt})
		case RecordTurn:
			h.Turns++
			fallthrough
		case RecordDropped:
			h.Unsent = slices.DeleteFunc(h.Unsent, func(q Queued) bool { return q.Turn == r.Turn })
		case RecordUsage:
			if h.Cost = addCost(h.Cost, r.Usage.Cost); r.Usage.Running != nil {
				h.RunningCost = *r.Usage.Running
			}
		case RecordResult:
			h.Last = r.Result
			h.Opened.Model, h.Opened.Effort = r.Result.Model, r.Result.Effort
		}
	})
	return h, err
}

// TurnOffset returns a position shortly before the start of the nth turn from the end, or 0.
func (l Log) TurnOffset(n int) (int64, error) {
	cursor, err := l.Open(0)
	if err != nil {
		return 0, err
	}
	defer cursor.Close()
	var starts []int64
	for {
		offset := cursor.Offset
		batch, err := cursor.lines.Next()
		for line := range bytes.Lines(batch) {
			if bytes.HasPrefix(line, []byte(`{"type":"prompt",`)) {
				starts = append(starts, cursor.Offset)
			}
			cursor.Offset += int64(len(line))
		}
		if cursor.Offset == offset {
			if !errors.Is(err, io.EOF) {
				return 0, err
			}
			break
		}
	}
	if n >= len(starts) {
		return 0, nil
	}
	return starts[len(starts)-n], nil
}

// LastResult returns the latest turn that ended, with its text, or nil.
func (l Log) LastResult() (*Result, error) {
	cursor, err := l.Open(0)
	if err != nil {
		return nil, err
	}
	defer cursor.Close()
	var last *Result
	var text answer
	err = cursor.Drain(func(events []Event) {
		for i := range events {
			switch r := &events[i].Record; r.Type {
			case RecordTurn:
				text = answer{}
			case RecordUpdate:
				text.take(r.UpdateKind(), r)
			case RecordResult:
				last = r.Result
				last.Text = text.String()
			}
		}
	})
	return last, err
}

// Amend appends to the log of a session that has ended, leaving its state as it is.
func (l Log) Amend(records ...Record) error {
	j, err := openJournal(string(l))
	if err != nil {
		return err
	}
	defer j.close()
	if end := readEnd(j.file); end != nil {
		records = append(records, Record{Type: RecordEnd, End: end})
	}
	return j.append(records...)
}

// CopyTo writes the log's lines as they are, leaving out any that are damaged.
func (l Log) CopyTo(w io.Writer) error {
	cursor, err := l.Open(0)
	if err != nil {
		return err
	}
	defer cursor.Close()
	for {
		batch, err := cursor.lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for line := range bytes.Lines(batch) {
			if !jsonx.Valid(line) {
				continue
			}
			if _, err := w.Write(line); err != nil {
				return err
			}
		}
	}
}
