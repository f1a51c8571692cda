package rpc

import (
	"bytes"
	"fmt"
	"io"
)

// MaxLine is the longest line that is read, in bytes.
const MaxLine = 256 << 20

// ErrLineTooLong ends a stream that holds a line longer than MaxLine.
var ErrLineTooLong = fmt.Errorf("a line is longer than the limit of %d MiB", MaxLine>>20)

// Lines splits a stream into batches of whole lines, one batch for each read. Its buffer grows with
// the traffic and shrinks again, so an idle stream costs a few kilobytes.
type Lines struct {
	From       io.Reader
	buf        []byte
	start, end int
	busy       bool // the last read filled the buffer
}

const (
	idleBuffer = 4 << 10
	busyBuffer = 128 << 10
)

// Next returns one or more whole lines, valid until the next call. After io.EOF it may be called
// again, to follow a growing file.
func (l *Lines) Next() ([]byte, error) {
	for {
		if len(l.Rest()) > MaxLine {
			return nil, ErrLineTooLong
		}
		l.makeRoom()
		scanned := l.end
		n, err := l.From.Read(l.buf[l.end:])
		l.end += n
		l.busy = l.end == len(l.buf) || n >= idleBuffer
		if i := bytes.LastIndexByte(l.buf[scanned:l.end], '\n'); i >= 0 {
			batch := l.buf[l.start : scanned+i+1]
			l.start = scanned + i + 1
			return batch, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// Rest returns what has been read of an unfinished line.
func (l *Lines) Rest() []byte { return l.buf[l.start:l.end] }

func (l *Lines) makeRoom() {
	rest := l.Rest()
	size := len(l.buf)
	switch {
	case len(rest) == size:
		size = max(idleBuffer, 4*size)
	case len(rest) >= idleBuffer:
	case l.busy:
		size = min(4*size, busyBuffer)
	default:
		size = idleBuffer
	}
	if size != len(l.buf) {
		l.buf = make([]byte, min(size, MaxLine+1))
	} else if l.start == 0 {
		return
	}
	l.start = 0
	l.end = copy(l.buf, rest)
}
