// Package demo is a scripted ACP agent with no model, for rehearsing policies and flows for free.
package demo

import (
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"strings"
	"sync"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/fleet/adapters/agentside"
)

// Serve speaks ACP on in and out until in ends.
func Serve(in io.Reader, out io.Writer) error {
	a := &agent{}
	a.mu.Lock() // no request is served before conn is set
	a.conn = acp.NewAgentSideConnection(a, out, in)
	a.conn.SetLogger(slog.New(slog.DiscardHandler))
	a.mu.Unlock()
	<-a.conn.Done()
	return nil
}

type agent struct {
	agentside.Optional
	conversations sync.Map // acp.SessionId to *conversation

	mu   sync.Mutex
	conn *acp.AgentSideConnection
}

// conversation is one session. Prompts on it do not overlap, but a cancel may arrive at any time.
type conversation struct {
	conn *acp.AgentSideConnection
	id   acp.SessionId
	dir  string
	cost float64

	mu            sync.Mutex
	model, effort acp.SessionConfigValueId
	cancel        context.CancelFunc
}

func (a *agent) Initialize(context.Context, acp.InitializeRequest) (acp.InitializeResponse, error) {
	return acp.InitializeResponse{
		ProtocolVersion: acp.ProtocolVersionNumber,
		AgentInfo:       &acp.Implementation{Name: "meltemi-demo", Version: "1"},
		AgentCapabilities: acp.AgentCapabilities{
			PromptCapabilities:  acp.PromptCapabilities{Image: true, EmbeddedContext: true},
			SessionCapabilities: acp.SessionCapabilities{Resume: &acp.SessionResumeCapabilities{}},
		},
	}, nil
}

func (a *agent) open(id acp.SessionId, dir string) *conversation {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := &conversation{conn: a.conn, id: id, dir: dir, model: "scripted", effort: "medium", cancel: func() {}}
	a.conversations.Store(id, c)
	return c
}

func (a *agent) find(id acp.SessionId) (*conversation, error) {
	stored, _ := a.conversations.Load(id)
	if c, ok := stored.(*conversation); ok {
		return c, nil
	}
	return nil, acp.NewInvalidParams("unknown session")
}

func (a *agent) NewSession(_ context.Context, p acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	c := a.open(acp.SessionId(rand.Text()), p.Cwd)
	return acp.NewSessionResponse{SessionId: c.id, ConfigOptions: c.options()}, nil
}

func (a *agent) ResumeSession(_ context.Context, p acp.ResumeSessionRequest) (acp.ResumeSessionResponse, error) {
	return acp.ResumeSessionResponse{ConfigOptions: a.open(p.SessionId, p.Cwd).options()}, nil
}

func (a *agent) SetSessionConfigOption(
	_ context.Context, p acp.SetSessionConfigOptionRequest,
) (answer acp.SetSessionConfigOptionResponse, err error) {
	if p.ValueId == nil {
		return answer, acp.NewInvalidParams("the demo agent has no toggles")
	}
	c, err := a.find(p.ValueId.SessionId)
	if err != nil {
		return answer, err
	}
	c.mu.Lock()
	switch p.ValueId.ConfigId {
	case "model":
		c.model = p.ValueId.Value
	case "effort":
		c.effort = p.ValueId.Value
	}
	c.mu.Unlock()
	return acp.SetSessionConfigOptionResponse{ConfigOptions: c.options()}, nil
}

func (c *conversation) options() []acp.SessionConfigOption {
	c.mu.Lock()
	defer c.mu.Unlock()
	return []acp.SessionConfigOption{
		agentside.Select("model", acp.SessionConfigOptionCategoryModel, string(c.model),
			[]string{"scripted", "rehearsal"}),
		agentside.Select("effort", acp.SessionConfigOptionCategoryThoughtLevel, string(c.effort),
			[]string{"low", "medium", "high"}),
	}
}

func (a *agent) Cancel(_ context.Context, p acp.CancelNotification) error {
	c, err := a.find(p.SessionId)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.cancel()
	}
	return err
}

func (a *agent) Prompt(ctx context.Context, p acp.PromptRequest) (acp.PromptResponse, error) {
	c, err := a.find(p.SessionId)
	if err != nil {
		return acp.PromptResponse{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.mu.Lock()
	c.cancel = cancel
	c.mu.Unlock()

	var text strings.Builder
	for _, block := range p.Prompt {
		if block.Text != nil {
			text.WriteString(block.Text.Text + "\n")
		}
	}
	reason, err := c.play(ctx, parse(text.String()))
	if ctx.Err() != nil {
		return acp.PromptResponse{StopReason: acp.StopReasonCancelled}, nil
	}
	return acp.PromptResponse{StopReason: reason}, err
}
