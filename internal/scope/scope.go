// Package scope runs a command so that nothing it starts outlives it, or outlives this process.
//
// Linux uses a supervisor that adopts every orphan; Windows a Job Object. macOS has neither: there
// the supervisor ends the process group and the descendants it can still find.
package scope

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// Command is what to run. Argv[0] is a path; no shell is involved.
type Command struct {
	Argv []string
	Env  []string // nil inherits this process's
	Dir  string
	// WindowsLine, when set, is the exact command line on Windows, for programs with their own quoting.
	WindowsLine string
	// MergeStderr sends standard error to Stdout.
	MergeStderr bool
	// Label is what Enclosing reports for the command and for all that it starts.
	Label string
	// Namespaces, if set, has the command wait in new ones until its sandbox is made.
	Namespaces *Namespaces
}

// Namespaces are those that a command's supervisor starts in. Only Linux has them.
type Namespaces struct {
	// Control is the supervisor's end of the socket on which it takes requests. Starting the command closes it.
	Control *os.File
	// FilesOnly leaves the command the user's processes and network.
	FilesOnly bool
}

// Scope is one scope that a process is in.
type Scope struct {
	Owner int    // the process that started it, or 0 if that is not known
	Label string // empty if it has none, or the system cannot tell
}

// Process is a running command and everything it starts. The caller must Stop it.
type Process struct {
	Stdin  *os.File
	Stdout *os.File

	stderr tail
	end    func() // ends the whole tree; idempotent
	exited chan struct{}
	status int
}

// Start launches c in a new scope. Without a scope there is no launch.
func Start(c Command) (*Process, error) {
	var reads, writes [3]*os.File
	for i := range reads {
		var err error
		reads[i], writes[i], err = os.Pipe()
		if err != nil {
			closeAll(append(reads[:i], writes[:i]...)...)
			return nil, err
		}
	}
	defer closeAll(reads[0], writes[1], writes[2])
	stdio := []*os.File{reads[0], writes[1], writes[2]}
	if c.MergeStderr {
		stdio[2] = stdio[1]
	}
	c.Env = c.environment()
	wait, end, err := launch(c, stdio)
	if err != nil {
		closeAll(writes[0], reads[1], reads[2])
		return nil, fmt.Errorf("starting %s in a process scope: %w", c.Argv[0], err)
	}
	p := &Process{Stdin: writes[0], Stdout: reads[1], end: sync.OnceFunc(end), exited: make(chan struct{})}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.CopyBuffer(&p.stderr, struct{ io.Reader }{reads[2]}, make([]byte, 1024))
	}()
	go func() {
		defer close(p.exited)
		defer reads[2].Close()
		p.status = wait()
		p.end()
		select {
		case <-drained:
		case <-time.After(time.Second): // a process that escaped still holds the pipe
		}
	}()
	return p, nil
}

// environment keeps the last value of a name given twice, and has PWD agree with Dir.
func (c Command) environment() []string {
	cmd := exec.Cmd{Env: c.Env}
	if c.Dir != "" {
		cmd.Env = append(cmd.Environ(), "PWD="+c.Dir)
	}
	return cmd.Environ()
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// Pipes returns Stdout and Stdin.
func (p *Process) Pipes() (output io.ReadCloser, input io.Writer) { return p.Stdout, p.Stdin }

// Exited is closed once the command, and all it started, has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Status is the exit status, or 128 plus the signal. It is valid after Exited.
func (p *Process) Status() int { return p.status }

// Stderr returns the end of what the command wrote to standard error.
func (p *Process) Stderr() string { return p.stderr.String() }

// Stop closes the command's input, gives it grace to leave, and then ends the tree. What it wrote
// can still be read from Stdout, which the caller closes.
func (p *Process) Stop(grace time.Duration) {
	_ = p.Stdin.Close()
	select {
	case <-p.exited:
	case <-time.After(grace):
		p.end()
		<-p.exited
	}
}

// Run runs c with no input, copies both its outputs to w, and returns its exit status. When ctx
// ends first, so does the tree, and the error is ctx's cause.
func Run(ctx context.Context, c Command, w io.Writer) (int, error) {
	c.MergeStderr = true
	p, err := Start(c)
	if err != nil {
		return 0, err
	}
	defer p.Stdout.Close()
	_ = p.Stdin.Close()
	interrupted := context.AfterFunc(ctx, p.end)
	_, err = io.Copy(w, p.Stdout)
	if err != nil {
		p.end()
	}
	<-p.exited
	if !interrupted() {
		err = errors.Join(context.Cause(ctx), err)
	}
	return p.status, err
}

// tail keeps the last few kilobytes written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(b []byte) (int, error) {
	const keep = 4 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, b...)
	t.text = t.text[max(0, len(t.text)-keep):]
	return len(b), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}
