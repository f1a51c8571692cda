//go:build unix

package harness

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

// Terminal is meltemi on a pseudo-terminal, behind a terminal emulator.
type Terminal struct {
	box    *Box
	Cmd    *exec.Cmd
	master *os.File
	exited chan struct{}

	mu     sync.Mutex
	screen *vt.Emulator
	raw    strings.Builder
}

// Terminal starts meltemi on an 80x24 terminal.
func (b *Box) Terminal(args ...string) *Terminal {
	b.T.Helper()
	t := &Terminal{
		box:    b,
		Cmd:    b.Command("meltemi", args...),
		screen: vt.NewEmulator(80, 24),
		exited: make(chan struct{}),
	}
	var err error
	t.master, err = pty.StartWithSize(t.Cmd, &pty.Winsize{Cols: 80, Rows: 24})
	b.Check(err)
	go io.Copy(t.master, t.screen) //nolint:errcheck // the emulator's replies to queries
	go func() {
		defer close(t.exited)
		_, _ = io.Copy(t, t.master)
		_ = t.Cmd.Wait()
	}()
	b.T.Cleanup(func() {
		<-t.exited
		_ = t.master.Close()
		if replies, ok := t.screen.InputPipe().(io.Closer); ok {
			_ = replies.Close()
		}
	})
	return t
}

// Write feeds the emulator.
func (t *Terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.raw.Write(p)
	return t.screen.Write(p)
}

// Raw returns every byte that meltemi has written.
func (t *Terminal) Raw() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.raw.String()
}

// Text returns the scrollback and then the screen.
func (t *Terminal) Text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var text strings.Builder
	for _, line := range t.screen.Scrollback().Lines() {
		text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	for line := range strings.SplitSeq(t.screen.String(), "\n") {
		text.WriteString(strings.TrimRight(line, " \r") + "\n")
	}
	return strings.TrimRight(text.String(), "\n")
}

// Type sends keys.
func (t *Terminal) Type(keys string) {
	t.box.T.Helper()
	_, err := io.WriteString(t.master, keys)
	t.box.Check(err)
}

// Enter types a line.
func (t *Terminal) Enter(line string) { t.Type(line + "\r") }

// Resize changes the terminal's size.
func (t *Terminal) Resize(columns, rows int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.screen.Resize(columns, rows)
	t.box.Check(pty.Setsize(t.master, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)}))
}

// Await waits until the text matches pattern, and returns the last match with its groups.
func (t *Terminal) Await(pattern string) []string {
	t.box.T.Helper()
	wanted := regexp.MustCompile(pattern)
	for deadline, over := time.Now().Add(Patience), false; ; time.Sleep(15 * time.Millisecond) {
		if all := wanted.FindAllStringSubmatch(t.Text(), -1); all != nil {
			return all[len(all)-1]
		}
		if over {
			t.box.T.Fatalf("never saw %q in:\n%s", pattern, t.Text())
		}
		select {
		case <-t.exited:
			over = true
		default:
			over = time.Now().After(deadline)
		}
	}
}

// Wait returns meltemi's exit status.
func (t *Terminal) Wait() int {
	t.box.T.Helper()
	select {
	case <-t.exited:
	case <-time.After(Patience):
		t.box.T.Fatalf("meltemi did not exit:\n%s", t.Text())
	}
	return t.Cmd.ProcessState.ExitCode()
}
