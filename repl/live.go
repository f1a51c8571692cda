package repl

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	tea "charm.land/bubbletea/v2"
	"golang.org/x/term"

	"meltemi/commands"
	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/prose"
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
	elsewhere  map[string]sessions.Summary // the live sessions of other processes, by id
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
		printer:   newPrinter(max(width, c.Console.Out.Width), height),
		board:     newBoard(c.Root()),
		color:     c.Console.Out.Color,
		lines:     make(chan line, 1024),
		asking:    make(chan struct{}, 1),
		feeds:     map[string]*feed{},
		elsewhere: map[string]sessions.Summary{},
	}
	l.interpreter = newInterpreter(c, entry{live: l})
	l.base.Console = l.console()
	l.lua = sync.OnceValue(func() *scripting.Prompt { return scripting.NewPrompt(l.base) })
	var stopFeeding context.CancelFunc
	l.feeding, stopFeeding = context.WithCancel(context.Background())
	defer stopFeeding()
	history := loadHistory(c.Daemon.Store.InData("history"), c.Daemon.Projects.Secrets(c.Dir))
	l.program = tea.NewProgram(newModel(l, history), tea.WithContext(c.Context),
		tea.WithoutSignalHandler(), tea.WithFPS(120))
	offerTrust := false
	if first == nil { // before host, from which on other sessions' requests are printed
		offerTrust = l.greet(len(history.entries) == 0)
	}
	if err := l.host(); err != nil {
		return err
	}

	var background sync.WaitGroup
	working, stopWorking := context.WithCancel(c.Context)
	l.base.Context = working
	go l.printer.run(func(rows string) { l.program.Println(rows) })
	defer l.printer.close()
	go l.redraw()
	background.Go(func() {
		l.enter(first, offerTrust)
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
	return &commands.Console{Out: l.stream(), Err: l.stream(), Terminal: l, InShell: true, Follows: l.follows}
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

	err := l.run(&c, next.text)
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
		l.stream().Print(view.Notice("still working: " + prose.List(working) +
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
