// Package claude is an ACP agent that pilots the official Claude Code CLI over its stream-json protocol.
package claude

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/fault"
)

// Serve speaks ACP on in and out until in ends.
func Serve(in io.Reader, out io.Writer) error {
	return agentside.Adapter{
		Name: "claude", Title: "Claude Code", Program: "claude",
		Install: "npm i -g @anthropic-ai/claude-code", LoginArgs: []string{"auth", "login"},
		Capabilities: acp.AgentCapabilities{
			PromptCapabilities:  acp.PromptCapabilities{Image: true, EmbeddedContext: true},
			McpCapabilities:     acp.McpCapabilities{Http: true, Sse: true},
			SessionCapabilities: acp.SessionCapabilities{Resume: &acp.SessionResumeCapabilities{}},
		},
		Open: open,
	}.Serve(in, out)
}

// conversation is one claude process.
type conversation struct {
	*agentside.Session
	cli *control

	mu      sync.Mutex
	turn    *turn // nil between turns
	models  []model
	levers  agentside.Levers
	applied string // the id that levers.Model stands for

	// Only the read loop uses these.
	streamed string // the id of the message whose text has been streamed
	tasks    taskList
	meter    meter
}

// hello is the answer to initialize.
type hello struct {
	Models   []model `json:"models"`
	Account  account `json:"account"`
	Mode     string  `json:"current_permission_mode"`
	Version  string  `json:"claude_code_version"`
	Commands []struct {
		Name        string `json:"name"`
		Description string `json:"description"`
	} `json:"commands"`
}

func open(ctx context.Context, s *agentside.Session) (agentside.Conversation, error) {
	if !s.Resumed {
		s.ID = newSessionID()
	}
	args, err := arguments(s)
	if err != nil {
		return nil, err
	}
	process, err := s.Start(s.Dir, environment(s.Config), args...)
	if err != nil {
		return nil, err
	}
	c := &conversation{Session: s, cli: newControl(s.CLI, process)}
	go c.cli.read(c.take, c.serve)
	if err := c.handshake(ctx); err != nil {
		c.Close()
		if fault.Crash.Is(err) && strings.Contains(process.Stderr(), "No conversation found") {
			err = fault.Agent.Errorf("claude has no conversation %s", s.ID).Try("open a new session")
		}
		return nil, err
	}
	return c, nil
}

// handshake refuses a CLI that is not gated or not signed in. No prompt has left by then.
func (c *conversation) handshake(ctx context.Context) error {
	var answer hello
	err := c.cli.call(ctx, request{Subtype: "initialize", AppendSystemPrompt: instructions(c.Session)}, &answer)
	if err != nil {
		return err
	}
	if answer.Mode != "default" && answer.Mode != "manual" {
		return c.GateOpen("its permission mode is "+answer.Mode, gateRemedy)
	}
	if slices.Compare(agentside.ParseVersion(answer.Version), agentside.ParseVersion(verifiedVersion)) < 0 {
		c.Notice("this claude is older than " + verifiedVersion +
			", so it may read @files unasked and report no cost: run `claude update`")
	}
	c.models = answer.Models
	if err := c.refresh(ctx, c.Model); err != nil {
		return err
	}
	if err := answer.Account.check(c.Session); err != nil {
		return err
	}
	offer := &acp.SessionAvailableCommandsUpdate{AvailableCommands: []acp.AvailableCommand{}}
	for _, command := range answer.Commands {
		if !strings.HasPrefix(command.Name, "_") {
			offer.AvailableCommands = append(offer.AvailableCommands, acp.AvailableCommand{
				Name:        command.Name,
				Description: command.Description,
			})
		}
	}
	c.Send(acp.SessionUpdate{AvailableCommandsUpdate: offer})
	return c.connectServers(ctx)
}

// connectServers sends the client's MCP servers down the pipe: on the command line, their secrets would show in ps.
func (c *conversation) connectServers(ctx context.Context) error {
	servers := map[string]agentside.Server{}
	for _, server := range c.Servers() {
		servers[server.Name] = server
	}
	if len(servers) == 0 {
		return nil
	}
	var answer struct {
		Errors map[string]string `json:"errors"`
	}
	err := c.cli.call(ctx, request{Subtype: "mcp_set_servers", Servers: servers}, &answer)
	for _, name := range slices.Sorted(maps.Keys(answer.Errors)) {
		c.Notice("MCP server " + name + " did not start: " + answer.Errors[name])
	}
	return err
}

// Close interrupts first, because claude finishes its turn before it heeds the end of its input.
func (c *conversation) Close() {
	if c.current() != nil {
		go c.cli.interrupt()
	}
	c.cli.close()
}
