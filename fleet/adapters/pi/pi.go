// Package pi is an ACP agent that pilots Pi over its RPC mode. Pi never asks before it acts, so it
// is started with an extension that holds every tool call until the client has answered.
package pi

import (
	"cmp"
	"context"
	_ "embed"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
)

//go:embed gate.js
var gateSource string

// These names are also in gate.js.
const (
	gateName         = "meltemi-gate"
	providerVariable = "MELTEMI_PI_PROVIDER"
)

// Serve speaks ACP on in and out until in ends.
func Serve(in io.Reader, out io.Writer) error {
	return agentside.Adapter{
		Name: "pi", Title: "Pi", Program: "pi", Install: "npm i -g @mariozechner/pi-coding-agent",
		LoginArgs: []string{}, // it has no login command, but its first screen offers /login
		Capabilities: acp.AgentCapabilities{
			PromptCapabilities:  acp.PromptCapabilities{Image: true, EmbeddedContext: true},
			SessionCapabilities: acp.SessionCapabilities{Resume: &acp.SessionResumeCapabilities{}},
		},
		Open: open, List: list,
	}.Serve(in, out)
}

// conversation is one of Pi's session files, and the process that is working on it.
type conversation struct {
	*agentside.Session
	gateDir string
	file    string
	toldOff bool // that extensions are switched off

	mu      sync.Mutex
	pi      *process
	closed  bool
	turn    *turn
	models  []model
	model   model
	effort  string
	changed bool    // the levers are no longer those that pi was started with
	spent   float64 // Pi works cost out from its price list, and says 0 for a model that is not on it
}

func open(ctx context.Context, s *agentside.Session) (_ agentside.Conversation, err error) {
	c := &conversation{Session: s}
	if s.ProviderURL != "" && s.Model == "" {
		return nil, fault.Refused.Errorf("Pi cannot ask a provider which models it has").
			Try("name one with --model, or in the profile")
	}
	if s.Resumed {
		c.file, err = findSession(s.Dir, string(s.ID))
		if err != nil {
			return nil, err
		}
	}
	c.gateDir, err = os.MkdirTemp("", "meltemi-pi-")
	if err != nil {
		return nil, err
	}
	err = os.WriteFile(filepath.Join(c.gateDir, "gate.js"), []byte(gateSource), 0o400)
	if err == nil {
		err = c.begin(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	s.ID = acp.SessionId(sessionID(c.file))
	return c, nil
}

// begin starts Pi on the model that was asked for. Pi would settle for a similar name, or for a
// provider that it has no key for, so a name that is not exactly on offer is left for the client to refuse.
func (c *conversation) begin(ctx context.Context) error {
	wanted := c.Model
	effort := c.Effort
	if c.ProviderURL != "" {
		return c.start(ctx, providerName+"/"+wanted, effort)
	}
	err := c.start(ctx, wanted, effort)
	if wanted == "" || (err == nil && c.model.isCalled(wanted)) {
		return err
	}
	if err := c.start(ctx, "", effort); err != nil {
		return err
	}
	named := slices.DeleteFunc(slices.Clone(c.models), func(m model) bool { return !m.isCalled(wanted) })
	if len(named) == 1 {
		return c.start(ctx, named[0].fullName(), effort)
	}
	return nil
}

// start replaces any running Pi by one on the same session file.
func (c *conversation) start(ctx context.Context, modelName, effort string) (err error) {
	args := []string{"--mode", "rpc", "--extension", filepath.Join(c.gateDir, "gate.js")}
	restraints, err := c.restraints()
	if err != nil {
		return err
	}
	args = append(args, restraints...)
	if c.file != "" {
		args = append(args, "--session", c.file)
	}
	if modelName != "" {
		args = append(args, "--model", modelName)
	}
	if slices.Contains(thinkingLevels, effort) {
		args = append(args, "--thinking", effort)
	}
	c.stop()
	running, err := c.Start(c.Dir, agentside.Environ(c.provider()), args...)
	if err != nil {
		return err
	}
	pi := watch(c.CLI, running, c.take)
	c.mu.Lock()
	c.pi = pi
	closed := c.closed
	c.mu.Unlock()
	if closed {
		pi.stop()
	}
	if err := c.learn(ctx, pi); err != nil {
		pi.stop()
		return err
	}
	return nil
}

// learn asks a new Pi what it is running with.
func (c *conversation) learn(ctx context.Context, pi *process) error {
	const noModels = "No models available"
	state, err := pi.call(ctx, command{Type: "get_state"})
	if err != nil && strings.Contains(err.Error(), noModels) {
		return c.signedOut(noModels)
	} else if err != nil {
		return err
	}
	offer, err := pi.call(ctx, command{Type: "get_available_models"})
	if err != nil {
		return err
	}
	var models []model
	for _, entry := range offer.Get("models").Array() {
		if m := readModel(entry); c.ProviderURL == "" || m.provider == providerName {
			models = append(models, m)
		}
	}
	current := readModel(state.Get("model"))
	if len(models) == 0 {
		return c.signedOut(noModels)
	}
	if !slices.ContainsFunc(models, func(m model) bool { return m.fullName() == current.fullName() }) {
		return c.signedOut("there is no key for " + current.fullName())
	}
	commands, err := c.checkGate(ctx, pi)
	if err != nil {
		return err
	}
	c.Send(acp.SessionUpdate{AvailableCommandsUpdate: &acp.SessionAvailableCommandsUpdate{AvailableCommands: commands}})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.file = cmp.Or(c.file, state.Get("sessionFile").Str)
	c.models = models
	if !c.changed {
		c.model = current
		c.effort = state.Get("thinkingLevel").Str
	}
	return nil
}

func (c *conversation) signedOut(message string) error {
	return fault.SignedOut.Errorf("%s", message).Try("sign in: run pi, and type /login")
}

// checkGate refuses a Pi that has not loaded the gate, and returns its other slash commands.
func (c *conversation) checkGate(ctx context.Context, pi *process) ([]acp.AvailableCommand, error) {
	answer, err := pi.call(ctx, command{Type: "get_commands"})
	if err != nil {
		return nil, err
	}
	commands := []acp.AvailableCommand{}
	gated := false
	answer.Get("commands").ForEach(func(_, entry gjson.Result) bool {
		if name := entry.Get("name").Str; name == gateName && entry.Get("source").Str == "extension" {
			gated = true
		} else {
			commands = append(commands, acp.AvailableCommand{Name: name, Description: entry.Get("description").Str})
		}
		return true
	})
	if !gated {
		return nil, fault.Refused.Errorf("Pi has not loaded the extension that makes it ask").
			Try("update Pi and meltemi; a wrapper around pi must pass on --extension")
	}
	return commands, nil
}

// providerName is what Pi calls the endpoint that a launch points it at.
const providerName = "meltemi"

// provider is the change to Pi's environment from which gate.js registers that endpoint. Pi looks
// the key up by its variable's name.
func (c *conversation) provider() string {
	if c.ProviderURL == "" {
		return providerVariable
	}
	encoded, _ := jsonx.Marshal(struct {
		Name      string `json:"name"`
		URL       string `json:"url"`
		Key       string `json:"key"`
		Model     string `json:"model"`
		Reasoning bool   `json:"reasoning"`
	}{providerName, c.ProviderURL, cmp.Or(c.ProviderKeyVariable, "no-key"), c.Model, c.Effort != ""})
	return providerVariable + "=" + string(encoded)
}

func (c *conversation) stop() {
	c.mu.Lock()
	pi := c.pi
	c.mu.Unlock()
	if pi != nil {
		pi.stop()
	}
}

// Close implements agentside.Conversation.
func (c *conversation) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.stop()
	_ = os.RemoveAll(c.gateDir)
}
