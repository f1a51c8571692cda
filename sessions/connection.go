package sessions

import (
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"strings"
	"sync"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/rpc"
	"meltemi/internal/scope"
	"meltemi/internal/version"
)

const (
	acpVersion = 1
	// exitGrace is how long an agent has to leave after its input closes.
	exitGrace = 2 * time.Second
	// codeAuthRequired is ACP's error for a signed-out agent.
	codeAuthRequired = -32000
)

// Process is an agent's process, with all that it starts.
type Process interface {
	// Pipes returns what the agent writes, which the caller closes, and what it reads.
	Pipes() (output io.ReadCloser, input io.Writer)
	// Stop closes its input, gives it grace to leave, and then ends it.
	Stop(grace time.Duration)
	// Status is its exit status, once it has stopped.
	Status() int
	// Stderr returns the end of its standard error.
	Stderr() string
}

// Starter starts an agent's process.
type Starter func(scope.Command) (Process, error)

// Connection is a running agent that speaks ACP. Every agent is started through it.
type Connection struct {
	name    string
	launch  fleet.Launch
	process Process
	output  io.Closer
	peer    *rpc.Peer
	// Introduction is the agent's answer to initialize.
	Introduction Introduction
}

// Introduction is an agent's answer to initialize. Sign-in methods stay raw: the SDK drops dialects it does not know.
type Introduction struct {
	ProtocolVersion int                   `json:"protocolVersion"`
	Info            acp.Implementation    `json:"agentInfo"`
	Capabilities    acp.AgentCapabilities `json:"agentCapabilities"`
	AuthMethods     []jsonx.Raw           `json:"authMethods"`
}

// Connect starts the agent called name. The caller must Close it.
func Connect(name string, launch fleet.Launch, start Starter, handler rpc.Handler) (*Connection, error) {
	process, err := start(launch.Command)
	if fault.Refused.Is(err) { // with its own remedy
		return nil, err
	}
	if err != nil {
		return nil, fault.Refused.Errorf("%w", err).
			Try("check that %s exists, and that this user may start processes", launch.Command.Dir)
	}
	output, input := process.Pipes()
	return &Connection{
		name:    name,
		launch:  launch,
		process: process,
		output:  output,
		peer:    rpc.New(output, input, handler),
	}, nil
}

// clientCapabilities offers neither files nor terminals: agents work better with their own.
const clientCapabilities = `{"fs":{"readTextFile":false,"writeTextFile":false},"terminal":false,` +
	`"auth":{"terminal":true},"elicitation":{"form":{}},"session":{"notices":{},"configOptions":{"boolean":{}}},` +
	`"_meta":{"terminal-auth":true}}`

// Initialize negotiates the protocol and fills in Introduction.
func (c *Connection) Initialize(ctx context.Context) error {
	request := struct {
		ProtocolVersion int                `json:"protocolVersion"`
		Capabilities    jsonx.Raw          `json:"clientCapabilities"`
		Info            acp.Implementation `json:"clientInfo"`
	}{acpVersion, jsonx.Raw(clientCapabilities), acp.Implementation{Name: "meltemi", Version: version.Number}}
	if err := c.Call(ctx, acp.AgentMethodInitialize, request, &c.Introduction); err != nil {
		return err
	}
	if c.Introduction.ProtocolVersion != acpVersion {
		return fault.Refused.Errorf("%s speaks ACP version %d, and Meltemi speaks version %d",
			c.name, c.Introduction.ProtocolVersion, acpVersion).
			Try("update meltemi or the agent")
	}
	return nil
}

// Call sends a request. What goes wrong comes back as a fault, with the agent's own words.
func (c *Connection) Call(ctx context.Context, method string, params, result any) error {
	return c.explain(c.peer.Call(ctx, method, params, result))
}

var (
	signedOutWords = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\b401\b|unauthori[sz]ed|not logged in|authentication|invalid.api.key`)
	})
	rateLimitWords = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\b429\b|rate.?limit|usage.limit|quota|too many requests`)
	})
)

func (c *Connection) explain(err error) error {
	var answer *rpc.Error
	switch {
	case errors.Is(err, rpc.ErrClosed):
		return c.crash()
	case errors.Is(err, rpc.ErrLineTooLong):
		return fault.Crash.Errorf("%s sent too much at once: %w", c.name, err).Try("ask it for less output")
	case !errors.As(err, &answer):
		return err
	}
	// Meltemi's own adapters put a whole fault in the error's data.
	var typed fault.Error
	if jsonx.Unmarshal(answer.Data, &typed) == nil && typed.Kind != "" && typed.Remedy != "" &&
		answer.Code != codeAuthRequired {
		typed.Message = c.redact(c.name + ": " + cmp.Or(typed.Message, answer.Message))
		typed.Exit = max(typed.Exit, fault.ExitFailed)
		return &typed
	}
	words := answer.Message
	if detail := string(answer.Data); len(detail) > len("null") && typed.Kind == "" {
		words += " " + detail[:min(len(detail), 2<<10)]
	}
	words = c.redact(words)
	switch {
	case answer.Code == codeAuthRequired || answer.Code == 401 || signedOutWords().MatchString(words):
		remedy := "sign in with `meltemi login " + c.name + "`"
		if c.launch.Login != "" {
			remedy += ", or run: " + c.launch.Login
		}
		return fault.SignedOut.Errorf("%s: %s", c.name, words).Try("%s", remedy)
	case answer.Code == 429 || rateLimitWords().MatchString(words):
		return fault.RateLimit.Errorf("%s: %s", c.name, words).Try("wait, or use another account")
	}
	return fault.Agent.Errorf("%s: %s", c.name, words).
		Try("that is the agent's own error: try again, or check it outside meltemi")
}

func (c *Connection) redact(text string) string { return c.launch.Secrets.Hide(text) }

// crash describes an agent whose output has ended.
func (c *Connection) crash() error {
	c.process.Stop(exitGrace)
	said := strings.TrimRight(c.redact(c.process.Stderr()), "\r\n")
	if said != "" {
		said = "; the end of its standard error:\n" + said
	}
	return fault.Crash.Errorf("%s exited with status %d%s", c.name, c.process.Status(), said).
		Try("`meltemi direct` resumes the session; if this repeats, run the agent by itself to see why")
}

// exitedIdle is crash for an agent that owed no answer, for which a clean exit is no failure.
func (c *Connection) exitedIdle() error {
	if err := c.peer.Err(); fault.Bug.Is(err) {
		return err
	}
	if err := c.crash(); c.process.Status() != 0 {
		return err
	}
	return errClosed
}

// Close ends the agent and all it started, and returns once its last words have been handled.
func (c *Connection) Close() {
	c.process.Stop(exitGrace)
	select {
	case <-c.peer.Ended():
	case <-time.After(time.Second): // a process that escaped still holds the pipe
	}
	c.peer.Close()
	_ = c.output.Close()
	c.peer.Finish()
}
