package sessions

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strconv"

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

// Next returns the next batch, valid until the next call, or io.EOF. Damaged lines are skipped.
func (c *Cursor) Next() ([]Event, error) {
	batch, err := c.lines.Next()
	c.events = c.events[:0]
	if !c.SkipUpdates {
		batch = bytes.Clone(batch) // updates point into it
	}
	for line := range bytes.Lines(batch) {
		start := c.Offset
		c.Offset += int64(len(line))
		if c.SkipUpdates && isRecord(line, RecordUpdate) {
			continue
		}
		c.events = append(c.events, Event{Offset: start})
		if r := &c.events[len(c.events)-1].Record; !parseRecord(line, r) {
			c.events = c.events[:len(c.events)-1]
		}
	}
	return c.events, err
}

// parseRecord also rejects a record that lacks the field its type promises.
func parseRecord(line []byte, r *Record) bool {
	if parseUpdate(line, r) {
		return true
	}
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

// parseUpdate takes apart a line as journal.buffer writes it, which is far quicker than decoding it.
func parseUpdate(line []byte, r *Record) bool {
	rest, opens := bytes.CutPrefix(line, []byte(updateOpening))
	rest, closes := bytes.CutSuffix(rest, []byte(updateClosing))
	if !opens || !closes {
		return false
	}
	digits, update, _ := bytes.Cut(rest, []byte(updateMiddle))
	at, err := strconv.ParseInt(string(digits), 10, 64)
	if err != nil || !jsonx.Valid(update) {
		return false
	}
	r.Type = RecordUpdate
	r.Time = at
	r.Update = update[:len(update):len(update)]
	return true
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
		return nil, fault.Refused.Errorf("%s was written by a newer Meltemi (log format %d)",
			file.Name(), r.Header.Version).
			Try("upgrade meltemi")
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
	summary.Turns = past.Turns
	summary.Queued = len(past.Unsent)
	summary.Cost = past.Cost
	summary.Model = past.Opened.Model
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
