package repl

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	tea "charm.land/bubbletea/v2"
	"golang.org/x/term"

	"meltemi/commands"
	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/scripting"
	"meltemi/sessions"
)

// live is the shell on a terminal. The event loop only edits and draws: lines run in order on a
// goroutine of their own, long ones as jobs, and each session's output comes through a feed.
type live struct {
	*interpreter
	program *tea.Program
	printer *printer
	board   *board
	color   bool
	lines   chan line

	feeding   context.Context // ends when nothing more can be shown
	followers sync.WaitGroup
	jobs      sync.WaitGroup
	asking    chan struct{} // holds a value while a question is open
	listed    sync.Map      // request id to when `pending` showed it

	mu         sync.Mutex
	feeds      map[string]*feed
	foreground context.CancelFunc
	typed      string // the latest line
	warned     bool   // the line before this one was an exit that was held back
}

// line is something entered, with the time of its first key.
type line struct {
	text  string
	begun time.Time
	// endOfInput is Ctrl-D, whose meaning depends on the lines that run before it.
	endOfInput bool
}

func runLive(c *commands.Call, first func(*commands.Call) error) error {
	// In raw mode Ctrl-C is a key. It is a signal only while another program has the terminal, and is then meant for
	// that.
	signal.Reset(os.Interrupt)
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGQUIT)

	width, height, _ := term.GetSize(int(os.Stdout.Fd()))
	l := &live{
		printer: newPrinter(max(width, c.Console.Out.Width), height), board: newBoard(), color: c.Console.Out.Color,
		lines: make(chan line, 1024), asking: make(chan struct{}, 1), feeds: map[string]*feed{},
	}
	l.interpreter = newInterpreter(c, entry{live: l})
	l.base.Console = l.console()
	l.lua = sync.OnceValue(func() *scripting.Prompt { return scripting.NewPrompt(l.base) })
	var stopFeeding context.CancelFunc
	l.feeding, stopFeeding = context.WithCancel(context.Background())
	defer stopFeeding()
	history := loadHistory(c.Daemon.Paths.InData("history"))
	l.program = tea.NewProgram(newModel(l, history), tea.WithContext(c.Context),
		tea.WithoutSignalHandler(), tea.WithFPS(120))
	if err := l.host(c.Daemon); err != nil {
		return err
	}

	var background sync.WaitGroup
	working, stopWorking := context.WithCancel(c.Context)
	l.base.Context = working
	go l.printer.run(func(rows string) { l.program.Println(rows) })
	defer l.printer.close()
	go l.redraw()
	background.Go(func() {
		l.enter(first, len(history.entries) == 0)
		l.work(working)
		stopWorking()
		l.jobs.Wait()
		c.Daemon.Stop()
		l.endFeeds()
		l.printer.flush()
		l.program.Send(leaveMsg{})
	})
	_, err := l.program.Run()
	stopWorking()
	stopFeeding()
	background.Wait()
	if c.Context.Err() != nil {
		return commands.Status(fault.ExitCancelled)
	}
	return err
}

// host makes the daemon this shell's.
func (l *live) host(d *runtime.Daemon) error {
	d.Role = runtime.RoleShell
	d.Attended = true
	d.OnOffer = l.showOffer
	d.OnChange = func(s sessions.Summary) { l.board.put(s, false) }
	d.OnSession = func(s *sessions.Session) {
		l.follow(runtime.Found{Header: s.Header(), Log: s.Log(), Local: s}, s.Started(), false)
	}
	l.base.App.Say = func(text view.Styled) { l.stream().Print(text) }
	_, err := d.Listen()
	return err
}

func (l *live) redraw() {
	for {
		select {
		case <-l.board.changed:
			l.program.Send(redrawMsg{})
			time.Sleep(8 * time.Millisecond) // changes that come faster than frames share one
		case <-l.feeding.Done():
			return
		}
	}
}

// endFeeds lets the feeds of sessions that have ended run out, and leaves the others.
func (l *live) endFeeds() {
	l.mu.Lock()
	for _, f := range l.feeds {
		if !f.local {
			f.stop()
		}
	}
	l.mu.Unlock()
	l.followers.Wait()
}

func (l *live) stream() *view.Stream {
	return &view.Stream{To: l.printer, Color: l.color, Width: l.printer.columns()}
}

func (l *live) console() *commands.Console {
	return &commands.Console{Out: l.stream(), Err: l.stream(), Terminal: l, InShell: true}
}

func (l *live) ring() { l.program.Send(tea.Raw("\a")()) }

// work runs lines until one ends the shell.
func (l *live) work(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case next := <-l.lines:
			if errors.Is(l.runLine(next), errExit) && l.mayLeave() {
				return
			}
		}
	}
}

func (l *live) runLine(next line) error {
	if next.endOfInput {
		next.text = "exit"
		if l.attachedTo() != nil {
			next.text = "/detach"
		}
	}
	c := *l.base
	ctx, cancel := context.WithCancel(c.Context)
	defer cancel()
	c.Context = ctx
	c.Console = l.console()
	c.Shell = entry{l, next}
	l.mu.Lock()
	l.foreground = cancel
	l.typed = next.text
	l.mu.Unlock()

	var listed []sessions.Request
	if strings.TrimPrefix(strings.TrimSpace(next.text), "/") == "pending" {
		listed, _ = c.Daemon.Pending()
	}
	err := l.run(&c, next.text)
	for i := range listed {
		l.markListed(&listed[i])
	}
	l.mu.Lock()
	l.foreground = nil
	l.warned = l.warned && errors.Is(err, errExit)
	l.mu.Unlock()
	l.printer.after(func() { l.board.edit(func() {}) }) // ends any unfinished line, and redraws the prompt
	return err
}

// free reports whether a line would run at once. A question that is open then is a background job's.
func (l *live) free() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.foreground == nil
}

// justTyped reports whether a prompt is on the screen already, as part of the latest line.
func (l *live) justTyped(prompt string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.typed, strings.TrimSpace(prompt))
}

// mayLeave holds back the first exit while work is running.
func (l *live) mayLeave() bool {
	working := l.board.working()
	l.mu.Lock()
	warned := l.warned
	l.warned = true
	l.mu.Unlock()
	if len(working) > 0 && !warned {
		l.stream().Print(view.Notice("still working: " + fault.List(working) +
			". Exit again to cancel and leave; sessions can be resumed."))
	}
	return len(working) == 0 || warned
}

// interrupt is Ctrl-C on an empty line: it stops the line that is running, else the turn in view, else the newest job.
func (l *live) interrupt() {
	l.mu.Lock()
	foreground := l.foreground
	l.mu.Unlock()
	var inView string
	var newest *job
	l.board.edit(func() {
		if r := l.board.sessions[l.board.focus]; r != nil && r.busy() {
			inView = r.Session
		}
		if n := len(l.board.jobs); n > 0 {
			newest = l.board.jobs[n-1]
		}
	})
	switch {
	case foreground != nil:
		foreground()
	case inView != "":
		if _, err := l.base.Invoke("cancel", []string{inView}); err != nil {
			l.stream().Print(view.Failure(err))
		}
	case newest != nil:
		newest.cancel()
	default:
		l.stream().Line("%s", view.Dim("No turn is in view. `cancel NAME` stops one; `exit` or Ctrl-D leaves."))
	}
}

// Ask implements commands.Terminal.
func (l *live) Ask(ctx context.Context, text string) (string, error) {
	select {
	case l.asking <- struct{}{}:
		defer func() { <-l.asking }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	l.printer.flush()
	q := &question{text: view.Clean(text), answer: make(chan string, 1)}
	l.program.Send(q)
	select {
	case answer, given := <-q.answer:
		if !given {
			return "", context.Canceled
		}
		return answer, nil
	case <-ctx.Done():
		l.program.Send((*question)(nil))
		return "", ctx.Err()
	}
}

// Exec implements commands.Terminal.
func (l *live) Exec(cmd *exec.Cmd) error {
	l.printer.flush()
	exited := make(chan error, 1)
	l.program.Send(execMsg{cmd, exited})
	select {
	case err := <-exited:
		return err
	case <-l.feeding.Done():
		return context.Canceled
	}
}

// entry is the shell as one line sees it.
type entry struct {
	*live
	line line
}

func (entry) Interactive() bool { return true }

// Show implements commands.Shell. While attached, the view stays where it is.
func (e entry) Show(found runtime.Found, inFull bool) {
	e.mu.Lock()
	followed := found.Header == nil || e.feeds[found.Header.ID] != nil
	e.mu.Unlock()
	if !followed && found.Owner != "" {
		e.follow(found, found.Log.Size(), false)
	}
	if !inFull {
		found.Header = nil
	}
	if e.attachedTo() == nil {
		e.focusOn(found.Header)
	}
}

func (l *live) focusOn(h *sessions.Header) {
	var next, left string
	if h != nil {
		next = h.ID
	}
	l.board.edit(func() {
		if next != l.board.focus {
			left = l.board.focus
			l.board.focus = next
			l.board.partial = ""
		}
	})
	l.mu.Lock()
	leaving := l.feeds[left]
	l.mu.Unlock()
	if leaving != nil {
		leaving.stepAside()
	}
}

// Attach implements commands.Shell. It shows the latest turn, and goes on from there.
func (e entry) Attach(found runtime.Found) error {
	offset, err := found.Log.TurnOffset(1)
	if err != nil {
		return err
	}
	e.setAttached(found.Header)
	e.stream().Line("%s",
		view.Dim(view.Sprintf("Attached to %s: a line is a prompt, /VERB is a verb, /detach goes back.",
			found.Header.Name)))
	e.mu.Lock()
	streaming := e.feeds[found.Header.ID] != nil && e.board.focused() == found.Header.ID
	e.mu.Unlock()
	if !streaming {
		e.focusOn(found.Header)
		e.follow(found, offset, true)
	}
	return nil
}

// Shown implements commands.Shell.
func (e entry) Shown(id int) error {
	if e.seenBefore(id, e.line.begun) {
		return nil
	}
	pending, err := e.base.Daemon.Pending()
	i := slices.IndexFunc(pending, func(r sessions.Request) bool { return r.ID == id })
	if i < 0 {
		return errors.Join(err, sessions.NotPending(id))
	}
	e.stream().Print(view.Request(&pending[i]))
	e.markListed(&pending[i])
	return fault.Refused.Errorf("request %d was not on the screen when you began that line", id).
		Try("it is shown above; answer it again")
}

// Background implements commands.Shell.
func (e entry) Background(_ string, c *commands.Call, work func(*commands.Call) error) error {
	ctx, cancel := context.WithCancel(e.base.Context)
	j := &job{name: string(view.Clean(e.line.text).Fit(50)), since: time.Now(), cancel: cancel}
	inner := *c
	inner.Context = ctx
	e.board.edit(func() { e.board.jobs = append(e.board.jobs, j) })
	finished := make(chan struct{})
	e.jobs.Go(func() {
		defer close(finished)
		defer cancel()
		_ = work(&inner) // which has shown its own failure
		e.printer.after(func() {})
		e.board.edit(func() {
			e.board.jobs = slices.DeleteFunc(e.board.jobs, func(other *job) bool { return other == j })
		})
	})
	select { // a job that is over at once keeps its place among the lines typed ahead
	case <-finished:
	case <-time.After(50 * time.Millisecond):
	}
	return nil
}
