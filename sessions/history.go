package sessions

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"

	"meltemi/internal/jsonx"
	"meltemi/internal/prose"
	"meltemi/sessions/grant"
)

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
	// Governance is the latest. Its grants end when the session is closed, but outlive a crash.
	Governance Governance
	Granted    grant.Set // to its sandbox
	Refused    grant.Set // the hosts and ports that a person said no to

	cursor int64 // how far the log has been read
}

// Latest returns header with the agent, account and settings that the session last had.
func (h *History) Latest(header Header) *Header {
	header.Settings = h.Settings
	if h.Opened.Agent != "" {
		header.Agent = h.Opened.Agent
		header.Entry = h.Opened.Entry
		header.Account = h.Opened.Account
	}
	return &header
}

// History reads the whole log but for its updates.
func (l Log) History() (History, error) { return l.continueHistory(History{}) }

// continueHistory adds to h what has been logged since it was read.
func (l Log) continueHistory(h History) (_ History, err error) {
	h.cursor, err = l.EachFrom(h.cursor, h.add)
	return h, err
}

func (h *History) add(r *Record) {
	leaveQueue := func() { h.Unsent = slices.DeleteFunc(h.Unsent, func(q Queued) bool { return q.Turn == r.Turn }) }
	switch r.Type {
	case RecordHeader:
		h.Settings = r.Header.Settings
	case RecordSettings:
		h.Settings = *r.Settings
	case RecordGovernance:
		h.Governance = *r.Governance
	case RecordGranted:
		h.Granted = r.Granted
		h.Refused = h.Refused.Without(r.Granted...)
	case RecordDecision:
		h.Refused = h.Refused.With(r.Decision.Refuses()...)
	case RecordOpened:
		h.Opened = *r.Opened
	case RecordPrompt:
		h.Prompts = r.Turn
		h.Unsent = append(h.Unsent, Queued{r.Turn, *r.Prompt})
	case RecordTurn:
		h.Turns++
		leaveQueue()
	case RecordDropped:
		leaveQueue()
	case RecordUsage:
		h.Cost = addCost(h.Cost, r.Usage.Cost)
		if r.Usage.Running != nil {
			h.RunningCost = *r.Usage.Running
		}
	case RecordResult:
		h.Last = r.Result
		h.Opened.Model = r.Result.Model
		h.Opened.Effort = r.Result.Effort
	case RecordEnd:
		if r.End.State == Closed {
			h.Governance.Grants = nil
		}
	}
}

// PromptLines returns the first line of each prompt, by number. They serve as labels, so a log that
// cannot be read gives fewer.
func (l Log) PromptLines() map[int]string {
	lines := map[int]string{}
	_ = l.Each(func(r *Record) {
		if r.Type == RecordPrompt {
			lines[r.Turn] = prose.FirstLine(r.Prompt.Text)
		}
	})
	return lines
}

// eachLine visits the log's lines unparsed, with their positions.
func (l Log) eachLine(visit func(offset int64, line []byte) error) error {
	reader, err := l.Open(0)
	if err != nil {
		return err
	}
	defer reader.Close()
	for offset := int64(0); ; {
		batch, err := reader.lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for line := range bytes.Lines(batch) {
			if err := visit(offset, line); err != nil {
				return err
			}
			offset += int64(len(line))
		}
	}
}

func isRecord(line []byte, t RecordType) bool {
	rest, _ := bytes.CutPrefix(line, []byte(`{"type":"`))
	return len(rest) > len(t) && rest[len(t)] == '"' && string(rest[:len(t)]) == string(t)
}

// TurnCursor returns the cursor before the nth turn from the end, at its prompt, or 0 if there are no more than n.
func (l Log) TurnCursor(n int) (int64, error) {
	prompts := map[int]int64{}
	var starts []int64
	err := l.eachLine(func(offset int64, line []byte) error {
		var r Record
		if isRecord(line, RecordPrompt) && parseRecord(line, &r) {
			prompts[r.Turn] = offset
		} else if isRecord(line, RecordTurn) && parseRecord(line, &r) {
			starts = append(starts, prompts[r.Turn])
		}
		return nil
	})
	if n >= len(starts) {
		return 0, err
	}
	return starts[len(starts)-n], err
}

// LastResult returns the latest turn that ended, with its text, or nil.
func (l Log) LastResult() (*Result, error) {
	var begun, start int64
	if err := l.eachLine(func(offset int64, line []byte) error {
		if isRecord(line, RecordTurn) {
			begun = offset
		} else if isRecord(line, RecordResult) {
			start = begun
		}
		return nil
	}); err != nil {
		return nil, err
	}
	reader, err := l.Open(start)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	var last *Result
	var text answer
	err = reader.Drain(func(events []Event) {
		for i := range events {
			switch r := &events[i].Record; r.Type {
			case RecordUpdate:
				text.take(r.UpdateKind(), r)
			case RecordResult:
				last = r.Result
				last.Text = text.String()
				text = answer{}
			}
		}
	})
	return last, err
}

// CopyTo writes the log's lines as they are, leaving out any that are damaged.
func (l Log) CopyTo(w io.Writer) error {
	return l.eachLine(func(_ int64, line []byte) (err error) {
		if jsonx.Valid(line) {
			_, err = w.Write(line)
		}
		return err
	})
}

// Size is the log's length in bytes, or 0 if it cannot be read.
func (l Log) Size() int64 {
	info, err := os.Stat(string(l))
	if err != nil {
		return 0
	}
	return info.Size()
}
