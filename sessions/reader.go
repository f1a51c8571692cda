package sessions

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"os"
	"strconv"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/rpc"
)

// Log is the path of a session's log, live or ended. Reading it never disturbs the owner.
type Log string

// Reader reads a log onwards from a cursor, and can go on when the log has grown.
type Reader struct {
	file   *os.File
	lines  rpc.Lines
	events []Event
	// Cursor is the position after the last batch.
	Cursor int64
	// SkipUpdates passes over updates, which are nearly all of a long log, without parsing them.
	SkipUpdates bool
}

// Open returns a reader at cursor, which must be the start of a line.
func (l Log) Open(cursor int64) (*Reader, error) {
	file, err := os.Open(string(l))
	if err != nil {
		return nil, err
	}
	rest := io.NewSectionReader(file, cursor, math.MaxInt64-cursor)
	return &Reader{file: file, Cursor: cursor, lines: rpc.Lines{From: rest}}, nil
}

// CheckCursor refuses a position that no event of this log has.
func (l Log) CheckCursor(cursor int64) error {
	file, err := os.Open(string(l))
	if err != nil {
		return err
	}
	defer file.Close()
	before := []byte{'\n'}
	if cursor > 0 {
		_, err = file.ReadAt(before, cursor-1)
	}
	if err != nil || before[0] != '\n' {
		return fault.Usage.Errorf("%d is not a cursor of this session", cursor).
			Try("give the cursor of one of its events")
	}
	return nil
}

// Close releases the file.
func (r *Reader) Close() { _ = r.file.Close() }

// Next returns the next batch, valid until the next call, or io.EOF. Damaged lines are skipped.
func (r *Reader) Next() ([]Event, error) {
	batch, err := r.lines.Next()
	r.events = r.events[:0]
	if !r.SkipUpdates {
		batch = bytes.Clone(batch) // updates point into it
	}
	for line := range bytes.Lines(batch) {
		r.Cursor += int64(len(line))
		if r.SkipUpdates && isRecord(line, RecordUpdate) {
			continue
		}
		r.events = append(r.events, Event{Cursor: r.Cursor})
		if last := len(r.events) - 1; !parseRecord(line, &r.events[last].Record) {
			r.events = r.events[:last]
		}
	}
	return r.events, err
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
	case RecordGovernance:
		return r.Governance != nil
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

// parseUpdate takes apart a line as logWriter.buffer writes it, which is far quicker than decoding it.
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
func (r *Reader) Drain(sink Sink) error {
	for {
		events, err := r.Next()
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
	_, err := l.EachFrom(0, visit)
	return err
}

// EachFrom is Each from a cursor on. It returns the cursor that it reached.
func (l Log) EachFrom(cursor int64, visit func(*Record)) (int64, error) {
	reader, err := l.Open(cursor)
	if err != nil {
		return cursor, err
	}
	defer reader.Close()
	reader.SkipUpdates = true
	err = reader.Drain(func(events []Event) {
		for i := range events {
			visit(&events[i].Record)
		}
	})
	return reader.Cursor, err
}

// Replay passes what the log holds from a cursor on to sink, as events of the session with that header.
func (l Log) Replay(header *Header, cursor int64, sink Sink) error {
	reader, err := l.Open(cursor)
	if err != nil {
		return err
	}
	defer reader.Close()
	return reader.Drain(func(events []Event) { sink(header.Label(events)) })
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
	summary := past.Latest(*header).Summary(Interrupted)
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
			if r.End != nil {
				r.End.Sandbox = cmp.Or(r.End.Sandbox, TierNone)
			}
			return r.End
		}
	}
	return nil
}

// Amend appends to the log of a session that has ended, leaving its state as it is.
func (l Log) Amend(records ...Record) error {
	w, err := openWriter(string(l))
	if err != nil {
		return err
	}
	defer w.close()
	if end := readEnd(w.file); end != nil {
		records = append(records, Record{Type: RecordEnd, End: end})
	}
	if err := w.append(records...); err != nil {
		return err
	}
	return w.sync()
}
