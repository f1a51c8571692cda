package scripting

import (
	"bytes"
	"io"
	"sync"
)

// wholeLines holds back an unfinished line, so that nothing else is printed into the middle of it.
type wholeLines struct {
	mu   sync.Mutex
	to   io.Writer
	held []byte
}

func (w *wholeLines) Write(p []byte) (n int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	end := bytes.LastIndexByte(p, '\n') + 1
	if end > 0 {
		_, err = w.to.Write(append(w.held, p[:end]...))
		w.held = nil
	}
	w.held = append(w.held, p[end:]...)
	return len(p), err
}

// flush ends the line that is held back, if there is one.
func (w *wholeLines) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.held) > 0 {
		_, _ = w.to.Write(append(w.held, '\n'))
		w.held = nil
	}
}
