// Package codex is an ACP agent that pilots the official Codex CLI through its app-server.
package codex

import (
	"context"
	"io"
	"sync"
	"sync/atomic"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/rpc"
)

const install = "npm i -g @openai/codex"

// Serve speaks ACP on in and out until in ends.
func Serve(in io.Reader, out io.Writer) error {
	return agentside.Adapter{
		Name: "codex", Title: "Codex", Program: "codex", Install: install, LoginArgs: []string{"login"},
		Capabilities: acp.AgentCapabilities{
			PromptCapabilities:  acp.PromptCapabilities{Image: true, EmbeddedContext: true},
			McpCapabilities:     acp.McpCapabilities{Http: true},
			SessionCapabilities: acp.SessionCapabilities{Resume: &acp.SessionResumeCapabilities{}},
		},
		Open: open, List: list,
	}.Serve(in, out)
}

// conversation is one app-server with one thread.
type conversation struct {
	*agentside.Session
	server *appServer

	// These are set before the first turn.
	sandbox     sandboxPolicy
	rules       []string // a trusted project's rule files
	models      []model
	mountPoints []string

	commands atomic.Int32 // how many have started and not ended

	mu          sync.Mutex
	turn        *turn // nil between turns
	levers      agentside.Levers
	serverNames map[string]string // codex's name for each MCP server, to the client's
	breach      error             // why the gate no longer holds

	counted int64 // the thread's tokens at the last report; only the read loop uses it
}

func open(ctx context.Context, s *agentside.Session) (agentside.Conversation, error) {
	c := &conversation{Session: s}
	var err error
	c.server, err = startServer(s.CLI, s.Dir, rpc.Handler{Notify: c.take, Request: c.serve})
	if err != nil {
		return nil, err
	}
	if err := c.handshake(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// handshake refuses a CLI that is not gated or not signed in. No prompt has left by then.
func (c *conversation) handshake(ctx context.Context) error {
	version, err := c.server.initialize(ctx)
	if err != nil {
		return err
	}
	note, err := judgeVersion(version)
	if err != nil {
		return err
	}
	if note != "" {
		c.Notice(note)
	}
	for _, step := range []func(context.Context) error{
		c.checkRemoteControl, c.checkAccount, c.listModels, c.openThread,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *conversation) Close() {
	abrupt := c.commands.Load() > 0
	c.server.close()
	if abrupt {
		removeEmpty(c.mountPoints)
	}
}
