package sessions

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"meltemi/internal/claim"
	"meltemi/internal/jsonx"
	"meltemi/internal/redact"
)

// logWriter appends to a session's log and holds its lock. After one failed write it accepts nothing
// more, so the log never has a hole.
type logWriter struct {
	mu      sync.Mutex
	file    *os.File
	secrets [][]byte // as JSON spells them
	split   splitSecrets
	pending []byte
	size    int64
	grown   chan struct{} // closed by the next write
	err     error

	nameSynced sync.Once
}

// openWriter locks the log at path, creating it if need be. It returns claim.ErrHeld for a live session's.
func openWriter(path string) (*logWriter, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := claim.TryLock(file); err != nil {
		_ = file.Close()
		return nil, err
	}
	w := &logWriter{file: file, grown: make(chan struct{})}
	info, err := file.Stat()
	if err != nil {
		w.close()
		return nil, err
	}
	w.size = info.Size()
	last := []byte{'\n'}
	_, _ = file.ReadAt(last, max(0, w.size-1))
	if last[0] != '\n' {
		w.pending = []byte{'\n'} // end a line that a crash cut short; readers skip it
	}
	return w, nil
}

// hide keeps the given values out of the log.
func (w *logWriter) hide(secrets redact.Secrets) {
	w.split.secrets = secrets
	for _, secret := range w.split.secrets {
		if quoted, err := jsonx.Marshal(secret); err == nil {
			w.secrets = append(w.secrets, quoted[1:len(quoted)-1])
		}
	}
}

// append writes records through to the system, so that they survive this process.
func (w *logWriter) append(records ...Record) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range records {
		r.Time = time.Now().UnixMilli()
		w.split.release(func(update jsonx.Raw) { w.addUpdate(r.Time, update) })
		line, err := jsonx.Marshal(&r)
		if err != nil {
			return err
		}
		w.pending = append(append(w.pending, line...), '\n')
	}
	return w.write()
}

// The text around an update record's time and update.
const (
	updateOpening = `{"type":"update","t":`
	updateMiddle  = `,"update":`
	updateClosing = "}\n"
)

// buffer adds an update without encoding it again. The next append writes it out.
func (w *logWriter) buffer(now int64, update jsonx.Raw) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.split.take(update, func(update jsonx.Raw) { w.addUpdate(now, update) })
}

func (w *logWriter) addUpdate(now int64, update jsonx.Raw) {
	w.pending = append(w.pending, updateOpening...)
	w.pending = strconv.AppendInt(w.pending, now, 10)
	w.pending = append(w.pending, updateMiddle...)
	w.pending = append(w.pending, update...)
	w.pending = append(w.pending, updateClosing...)
}

func (w *logWriter) write() error {
	batch := w.pending
	w.pending = nil
	if w.err != nil || len(batch) == 0 {
		return w.err
	}
	for _, secret := range w.secrets {
		if bytes.Contains(batch, secret) {
			batch = bytes.ReplaceAll(batch, secret, []byte(redact.Mark))
		}
	}
	n, err := w.file.Write(batch)
	if err != nil {
		w.err = fmt.Errorf("the session log cannot be written: %w", err)
	}
	w.size += int64(n)
	close(w.grown)
	w.grown = make(chan struct{})
	return w.err
}

// sync makes what has been written survive a loss of power. It takes milliseconds, so it holds no lock.
func (w *logWriter) sync() error {
	w.nameSynced.Do(func() {
		if folder, err := os.Open(filepath.Dir(w.file.Name())); err == nil {
			_ = folder.Sync() // Windows cannot sync a folder, and does not need to
			_ = folder.Close()
		}
	})
	if err := w.file.Sync(); err != nil {
		return fmt.Errorf("the session log cannot be saved to disk: %w", err)
	}
	return nil
}

// position returns the size written so far, and a channel that is closed when there is more.
func (w *logWriter) position() (int64, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.size, w.grown
}

func (w *logWriter) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = claim.Close(w.file)
	w.err = os.ErrClosed
}
