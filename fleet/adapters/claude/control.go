package claude

import (
	"context"
	"strconv"
	"sync"

	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/scope"
)

// control is the pipe to claude: lines of JSON, among which are requests in both directions.
type control struct {
	cli     agentside.CLI
	process *scope.Process
	ended   chan struct{} // closed once all output has been handled

	mu      sync.Mutex
	lastID  int
	calls   map[string]chan gjson.Result
	serving map[string]context.CancelFunc
}

// request is a control request to claude.
type request struct {
	Subtype            string                      `json:"subtype"`
	AppendSystemPrompt string                      `json:"appendSystemPrompt,omitzero"`
	Model              string                      `json:"model,omitzero"`
	Settings           *settings                   `json:"settings,omitzero"`
	Servers            map[string]agentside.Server `json:"servers,omitzero"`
}

type response struct {
	Subtype string `json:"subtype"`
	ID      string `json:"request_id"`
	Answer  any    `json:"response,omitzero"`
	Error   string `json:"error,omitzero"`
}

type outgoing struct {
	Type     string       `json:"type"`
	ID       string       `json:"request_id,omitzero"`
	Request  *request     `json:"request,omitzero"`
	Response *response    `json:"response,omitzero"`
	Message  *userMessage `json:"message,omitzero"`
}

// answerer takes a request from claude in the read loop, and returns what computes its answer, which
// may wait. A nil answer is an error. ctx ends when claude withdraws the request.
type answerer func(request gjson.Result) func(ctx context.Context) any

func newControl(cli agentside.CLI, process *scope.Process) *control {
	return &control{
		cli: cli, process: process, ended: make(chan struct{}),
		calls: map[string]chan gjson.Result{}, serving: map[string]context.CancelFunc{},
	}
}

// send leaves a broken pipe to be noticed as the end of output.
func (c *control) send(message outgoing) {
	line, _ := jsonx.Marshal(message)
	_, _ = c.process.Stdin.Write(append(line, '\n')) // a file serialises its writes
}

func (c *control) interrupt() {
	c.send(outgoing{Type: "control_request", ID: c.nextID(), Request: &request{Subtype: "interrupt"}})
}

func (c *control) nextID() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	return strconv.Itoa(c.lastID)
}

// call decodes the answer to r into result, which may be nil.
func (c *control) call(ctx context.Context, r request, result any) error {
	id := c.nextID()
	answered := make(chan gjson.Result, 1)
	c.mu.Lock()
	c.calls[id] = answered
	c.mu.Unlock()
	c.send(outgoing{Type: "control_request", ID: id, Request: &r})
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-c.ended:
		return c.cli.Crashed(c.process)
	case answer := <-answered:
		if answer.Get("subtype").Str != "success" {
			return fault.Agent.Errorf("claude refused %s: %s", r.Subtype, answer.Get("error").Str).
				Try("check the value, or update claude: claude update")
		}
		if result == nil {
			return nil
		}
		return jsonx.Unmarshal([]byte(answer.Get("response").Raw), result)
	}
}

// read handles claude's output in order, until it ends.
func (c *control) read(take func(message gjson.Result), serve answerer) {
	defer close(c.ended)
	alive, stop := context.WithCancel(context.Background())
	defer stop()
	agentside.EachLine(c.process, func(line []byte) {
		message := gjson.ParseBytes(line)
		switch message.Get("type").Str {
		case "control_response":
			c.deliver(message.Get("response"))
		case "control_request":
			c.answer(alive, message.Get("request_id").Str, serve(message.Get("request")))
		case "control_cancel_request":
			c.withdraw(message.Get("request_id").Str)
		default:
			take(message)
		}
	})
}

func (c *control) deliver(answer gjson.Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := answer.Get("request_id").Str
	if waiting := c.calls[id]; waiting != nil {
		waiting <- answer
		delete(c.calls, id)
	}
}

func (c *control) answer(ctx context.Context, id string, compute func(context.Context) any) {
	ctx, cancel := context.WithCancel(ctx)
	c.mu.Lock()
	c.serving[id] = cancel
	c.mu.Unlock()
	go func() {
		defer c.withdraw(id)
		reply := response{Subtype: "success", ID: id, Answer: compute(ctx)}
		if reply.Answer == nil {
			reply.Subtype = "error"
			reply.Error = "unsupported request"
		}
		if ctx.Err() == nil {
			c.send(outgoing{Type: "control_response", Response: &reply})
		}
	}()
}

func (c *control) withdraw(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.serving[id]; cancel != nil {
		cancel()
		delete(c.serving, id)
	}
}

func (c *control) close() {
	c.process.Stop(agentside.ExitGrace)
	_ = c.process.Stdout.Close()
}
