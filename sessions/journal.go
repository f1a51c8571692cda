package sessions

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"meltemi/internal/claim"
	"meltemi/internal/jsonx"
)

// journal appends to a session's log and holds its lock. After one failed write it accepts nothing
// more, so the log never has a hole.
type journal struct {
	mu      sync.Mutex
	file    *os.File
	secrets [][]byte // as JSON spells them
	split   splitSecrets
	pending []byte
	size    int64
	grown   chan struct{} // closed by the next write
	err     error
}

// openJournal locks the log at path, creating it if need be. It returns claim.ErrHeld for a live session's.
func openJournal(path string) (*journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := claim.TryLock(file); err != nil {
		_ = file.Close()
		return nil, err
	}
	j := &journal{file: file, grown: make(chan struct{})}
	info, err := file.Stat()
	if err != nil {
		j.close()
		return nil, err
	}
	j.size = info.Size()
	last := []byte{'\n'}
	_, _ = file.ReadAt(last, max(0, j.size-1))
	if last[0] != '\n' {
		j.pending = []byte{'\n'} // end a line that a crash cut short; readers skip it
	}
	return j, nil
}

// hide keeps the given values out of the log.
func (j *journal) hide(secrets []string) {
	j.split.secrets = worthHiding(secrets)
	for _, secret := range j.split.secrets {
		if quoted, err := jsonx.Marshal(secret); err == nil {
			j.secrets = append(j.secrets, quoted[1:len(quoted)-1])
		}
	}
}

// append writes records through to the system, so that they survive this process.
func (j *journal) append(records ...Record) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, r := range records {
		r.Time = time.Now().UnixMilli()
		j.split.release(func(update jsonx.Raw) { j.addUpdate(r.Time, update) })
		line, err := jsonx.Marshal(&r)
		if err != nil {
			return err
		}
		j.pending = append(append(j.pending, line...), '\n')
	}
	return j.write()
}

// The text around an update record's time and update.
const (
	updateOpening = `{"type":"update","t":`
	updateMiddle  = `,"update":`
	updateClosing = "}\n"
)

// buffer adds an update without encoding it again. The next append writes it out.
func (j *journal) buffer(now int64, update jsonx.Raw) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.split.take(update, func(update jsonx.Raw) { j.addUpdate(now, update) })
}

func (j *journal) addUpdate(now int64, update jsonx.Raw) {
	j.pending = append(j.pending, updateOpening...)
	j.pending = strconv.AppendInt(j.pending, now, 10)
	j.pending = append(j.pending, updateMiddle...)
	j.pending = append(j.pending, update...)
	j.pending = append(j.pending, updateClosing...)
}

func (j *journal) write() error {
	batch := j.pending
	j.pending = nil
	if j.err != nil || len(batch) == 0 {
		return j.err
	}
	for _, secret := range j.secrets {
		if bytes.Contains(batch, secret) {
			batch = bytes.ReplaceAll(batch, secret, []byte(redacted))
		}
	}
	n, err := j.file.Write(batch)
	if err != nil {
		j.err = fmt.Errorf("the session log cannot be written: %w", err)
	}
	j.size += int64(n)
	close(j.grown)
	j.grown = make(chan struct{})
	return j.err
}

// position returns the size written so far, and a channel that is closed when there is more.
func (j *journal) position() (int64, <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.size, j.grown
}

func (j *journal) close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	_ = claim.Close(j.file)
	j.err = os.ErrClosed
}
