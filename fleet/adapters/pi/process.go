package pi

import (
	"context"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/jsonx"
	"meltemi/internal/scope"
)

// command is a line sent to Pi.
type command struct {
	ID      string  `json:"id"`
	Type    string  `json:"type"`
	Message string  `json:"message,omitzero"`
	Images  []image `json:"images,omitempty"`

	// The answer to an extension's dialogue.
	Confirmed bool   `json:"confirmed,omitzero"`
	Cancelled bool   `json:"cancelled,omitzero"`
	Value     string `json:"value,omitzero"`
}

type image struct {
	Type     string `json:"type"`
	Data     string `json:"data"`
	MimeType string `json:"mimeType"`
}

// process is a running Pi. Its protocol is JSON lines, but not JSON-RPC.
type process struct {
	cli     agentside.CLI
	running *scope.Process
	ended   chan struct{} // closed when its last line has been taken

	mu      sync.Mutex
	calls   int
	waiting map[string]chan gjson.Result
}

// watch passes every event to take, in order. A call returns only after the events before its answer.
func watch(cli agentside.CLI, running *scope.Process, take func(*process, gjson.Result)) *process {
	p := &process{cli: cli, running: running, ended: make(chan struct{}), waiting: map[string]chan gjson.Result{}}
	go func() {
		defer close(p.ended)
		defer running.Stdout.Close()
		agentside.EachLine(running, func(line []byte) {
			event := gjson.ParseBytes(line)
			if event.Get("type").Str != "response" {
				take(p, event)
				return
			}
			p.mu.Lock()
			defer p.mu.Unlock()
			if id := event.Get("id").Str; p.waiting[id] != nil {
				p.waiting[id] <- event
				delete(p.waiting, id)
			}
		})
	}()
	return p
}

// send writes one line. A failure means that Pi has gone, which the end of its output reports.
func (p *process) send(c command) {
	line, _ := jsonx.Marshal(c)
	_, _ = p.running.Stdin.Write(append(line, '\n'))
}

// call sends c, and returns the data of its answer.
func (p *process) call(ctx context.Context, c command) (gjson.Result, error) {
	answered := make(chan gjson.Result, 1)
	p.mu.Lock()
	p.calls++
	c.ID = strconv.Itoa(p.calls)
	p.waiting[c.ID] = answered
	p.mu.Unlock()
	p.send(c)
	select {
	case answer := <-answered:
		if !answer.Get("success").Bool() {
			return answer, p.explain(answer.Get("error").Str)
		}
		return answer.Get("data"), nil
	case <-p.ended:
		return gjson.Result{}, p.cli.Crashed(p.running)
	case <-ctx.Done():
		return gjson.Result{}, ctx.Err()
	}
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) stop() {
	p.running.Stop(agentside.ExitGrace)
	_ = p.running.Stdout.Close()
	<-p.ended
}

// explain classes one of Pi's failures, which are only text. A provider's starts with the HTTP status.
func (p *process) explain(message string) error {
	first, _, _ := strings.Cut(message, " ")
	status, _ := strconv.Atoi(first)
	if strings.HasPrefix(message, "No API key") || strings.HasPrefix(message, "Authentication failed") {
		status = 401
	}
	return p.cli.ProviderError(status, message)
}
