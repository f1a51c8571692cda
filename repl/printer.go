package repl

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/charmbracelet/x/ansi"

	"meltemi/commands/view"
)

// backlog is how much output may wait for the terminal before writers wait too.
const backlog = 256 << 10

// printer is the one way text reaches the scrollback. Bubble Tea leaves junk there if it miscounts
// the rows of a line, or is given more than fit above the live view, so the printer wraps and
// portions. The live view keeps to half the terminal's height.
type printer struct {
	width, height atomic.Int64

	mu      sync.Mutex
	changed sync.Cond
	text    strings.Builder // waiting; the last line may be unfinished
	then    []func()        // to call once text is on the screen
	closed  bool
}

func newPrinter(width, height int) *printer {
	p := &printer{}
	p.changed.L = &p.mu
	p.resize(width, height)
	return p
}

func (p *printer) resize(width, height int) {
	p.width.Store(int64(max(width, 10)))
	p.height.Store(int64(max(height, 4)))
}

func (p *printer) columns() int  { return int(p.width.Load()) }
func (p *printer) viewRows() int { return int(p.height.Load()) / 2 }

// Write queues text that is already safe for the terminal. It waits while the terminal is far behind.
func (p *printer) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.text.Len() > backlog && !p.closed {
		p.changed.Wait()
	}
	p.text.Write(text)
	p.changed.Broadcast()
	return len(text), nil
}

// echo is Write for the event loop, which must never wait.
func (p *printer) echo(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text.WriteString(text)
	p.changed.Broadcast()
}

// after calls then once everything written so far has been printed, an unfinished line included.
func (p *printer) after(then func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.then = append(p.then, then)
	p.changed.Broadcast()
}

// flush waits for everything written so far.
func (p *printer) flush() {
	printed := make(chan struct{})
	p.after(func() { close(printed) })
	<-printed
}

func (p *printer) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.changed.Broadcast()
}

// take waits for whole lines, or for someone who waits on them.
func (p *printer) take() (lines string, then []func(), open bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		text := p.text.String()
		end := strings.LastIndexByte(text, '\n') + 1
		if p.then != nil || p.closed || (end == 0 && len(text) > backlog) {
			end = len(text)
		}
		if end > 0 || p.then != nil || p.closed {
			then = p.then
			p.then = nil
			p.text.Reset()
			p.text.WriteString(text[end:])
			p.changed.Broadcast()
			return text[:end], then, !p.closed
		}
		p.changed.Wait()
	}
}

// run hands portions to show, which returns once it has them, until the printer is closed.
func (p *printer) run(show func(rows string)) {
	for open := true; open; {
		var lines string
		var then []func()
		lines, then, open = p.take()
		var portion []string
		var height int
		emit := func() {
			if len(portion) > 0 {
				show(strings.Join(portion, "\n") + ansi.ResetStyle) // which also keeps an empty row from being dropped
				portion = portion[:0]
				height = 0
			}
		}
		for line := range strings.Lines(lines) {
			text := view.Styled(strings.TrimSuffix(line, "\n"))
			most := max(1, p.viewRows()-1)
			rows := p.rowsUnbroken(text)
			if rows == 0 || rows > most {
				text = text.Wrap(p.columns())
				rows = 1
			}
			for piece := range strings.SplitSeq(string(text), "\n") {
				if height+rows > most {
					emit()
				}
				portion = append(portion, piece)
				height += rows
			}
		}
		emit()
		for _, done := range then {
			done()
		}
	}
}

// rowsUnbroken is the height of a line that the terminal should wrap, or else 0. A line with a long
// path or address in it is likely to be copied, which a line end would spoil.
func (p *printer) rowsUnbroken(line view.Styled) int {
	const longWord = 32
	width := p.columns()
	if len(line) <= width {
		return 0
	}
	plain := line.Plain()
	countable := !strings.ContainsFunc(plain, func(r rune) bool { return r < ' ' || r > '~' })
	if !countable || !slices.ContainsFunc(strings.Fields(plain), func(word string) bool {
		return len(word) >= longWord
	}) {
		return 0
	}
	return (len(plain)-1)/width + 1
}
