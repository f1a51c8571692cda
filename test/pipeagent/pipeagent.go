// Package pipeagent is an ACP agent that lives inside a test and speaks over a pipe, so that a session
// can be tested without a child process.
//
// Each line of a prompt is a step:
//
//	say TEXT      one message chunk
//	run COMMAND   asks for permission, and says the kind of option that was chosen, or "cancelled"
//	cost DOLLARS  reports the conversation's running cost
//	hold          waits until the test releases it, or the turn is cancelled
//	crash         hangs up without an answer
package pipeagent

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"meltemi/internal/rpc"
	"meltemi/internal/scope"
	"meltemi/sessions"
)

// LastWords is what an agent has written to standard error when it crashes.
const LastWords = "out of luck"

// Agent stands for an installed agent, which may be started many times.
type Agent struct {
	holding chan func() // carries the function that ends a hold

	mu            sync.Mutex
	heard         []string
	conversations int
}

// New returns an agent that has never been started.
func New() *Agent { return &Agent{holding: make(chan func(), 16)} }

// Start is a sessions.Starter.
func (a *Agent) Start(scope.Command) (sessions.Process, error) {
	p := &process{agent: a, hasPeer: make(chan struct{})}
	p.clientReads, p.agentWrites = io.Pipe()
	p.agentReads, p.clientWrites = io.Pipe()
	p.peer = rpc.New(p.agentReads, p.agentWrites, rpc.Handler{Request: p.request, Notify: p.notified})
	close(p.hasPeer)
	return p, nil
}

// AwaitHold waits until a turn has reached a hold step, and returns the function that lets it go on.
func (a *Agent) AwaitHold() (release func()) { return <-a.holding }

// Heard lists what the agent was told after each greeting: "new ID", "resume ID", "prompt TEXT" and "cancel".
func (a *Agent) Heard() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.heard)
}

func (a *Agent) hear(what string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.heard = append(a.heard, what)
}

func (a *Agent) newConversation() (id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.conversations++
	return fmt.Sprint("c", a.conversations)
}

// Pipes implements sessions.Process.
func (p *process) Pipes() (output io.ReadCloser, input io.Writer) {
	return p.clientReads, p.clientWrites
}

// Stop implements sessions.Process. This agent needs no grace.
func (p *process) Stop(time.Duration) {
	p.hangUp()
	p.peer.Finish()
}

func (p *process) hangUp() {
	_ = p.agentWrites.Close()
	_ = p.agentReads.Close()
	p.peer.Close()
}

// Status implements sessions.Process.
func (p *process) Status() int {
	if p.crashed.Load() {
		return 1
	}
	return 0
}

// Stderr implements sessions.Process.
func (p *process) Stderr() string {
	if p.crashed.Load() {
		return LastWords
	}
	return ""
}
