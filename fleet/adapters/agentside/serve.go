package agentside

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
)

// Adapter describes an ACP agent that pilots a CLI. Serve does all of ACP that is the same for each.
type Adapter struct {
	Name         string // the agent calls itself meltemi-NAME-acp
	Title        string
	Program      string   // the CLI's name on PATH; if empty, there is no version and no sign-in
	Install      string   // the command that installs it
	LoginArgs    []string // its own sign-in command, after the program
	Capabilities acp.AgentCapabilities

	// Open starts the conversation of s, or resumes it if s.Resumed. It sets s.ID for a new one.
	Open func(ctx context.Context, s *Session) (Conversation, error)
	// List, if set, lists the CLI's conversations in dir, or all of them if dir is empty.
	List func(ctx context.Context, cli CLI, dir string) ([]acp.SessionInfo, error)
}

// Conversation is one session with a CLI. Prompts do not overlap; the other methods may be called during one.
type Conversation interface {
	// Prompt runs one turn. When ctx ends it stops the turn, and returns once it has stopped.
	Prompt(ctx context.Context, prompt []acp.ContentBlock) (acp.PromptResponse, error)
	Options() []acp.SessionConfigOption
	SetOption(ctx context.Context, id, value string) error
	// Close ends the CLI and all that it started.
	Close()
}

// Serve speaks ACP on in and out until in ends, and then closes every conversation.
func (a Adapter) Serve(in io.Reader, out io.Writer) error {
	config, err := TakeConfig()
	if err != nil {
		return fault.Usage.Errorf("%s cannot be read: %w", launchVariable, err).Try("unset it")
	}
	s := &server{
		adapter: a,
		cli:     CLI{Config: config, program: a.Program, install: a.Install, loginArgs: a.LoginArgs},
		open:    map[acp.SessionId]*openSession{},
	}
	s.mu.Lock() // no request is served before conn is set
	lines := &lineGauge{Reader: in}
	s.conn = acp.NewAgentSideConnection(s, out, lines)
	s.conn.SetLogger(slog.New(slog.DiscardHandler))
	s.mu.Unlock()
	<-s.conn.Done()

	var closing sync.WaitGroup
	s.mu.Lock()
	for _, open := range s.open {
		closing.Go(open.Close)
	}
	s.mu.Unlock()
	closing.Wait()
	if lines.unfinished.Load() >= maxMessage {
		return fault.TooLarge.Errorf("a message is larger than the limit of %d MiB", maxMessage>>20).
			Try("name large files in the prompt instead of attaching them")
	}
	return nil
}

// maxMessage is the SDK's limit, past which it drops the connection without saying why.
const maxMessage = 10 << 20

// lineGauge measures the line being read.
type lineGauge struct {
	io.Reader
	unfinished atomic.Int64
}

func (g *lineGauge) Read(b []byte) (int, error) {
	n, err := g.Reader.Read(b)
	if end := bytes.LastIndexByte(b[:n], '\n'); end >= 0 {
		g.unfinished.Store(int64(n - end - 1))
	} else {
		g.unfinished.Add(int64(n))
	}
	return n, err
}

type server struct {
	Optional
	adapter Adapter
	cli     CLI

	mu     sync.Mutex
	conn   *acp.AgentSideConnection
	client acp.ClientCapabilities
	open   map[acp.SessionId]*openSession
}

type openSession struct {
	Conversation
	session *Session
	turn    sync.Mutex
}

func (s *server) Initialize(ctx context.Context, p acp.InitializeRequest) (acp.InitializeResponse, error) {
	s.mu.Lock()
	s.client = p.ClientCapabilities
	s.mu.Unlock()
	can := s.adapter.Capabilities
	can.SessionCapabilities.Close = &acp.SessionCloseCapabilities{}
	if s.adapter.List != nil {
		can.SessionCapabilities.List = &acp.SessionListCapabilities{}
	}
	return acp.InitializeResponse{
		ProtocolVersion: acp.ProtocolVersionNumber,
		AgentInfo: &acp.Implementation{
			Name:    "meltemi-" + s.adapter.Name + "-acp",
			Title:   &s.adapter.Title,
			Version: s.cli.version(ctx),
		},
		AgentCapabilities: can,
		AuthMethods:       s.signIn(),
	}, nil
}

// signIn offers the CLI's own login command. The adapter never sees what it stores.
func (s *server) signIn() []acp.AuthMethod {
	path, err := s.cli.Path()
	if err != nil || s.adapter.LoginArgs == nil {
		return []acp.AuthMethod{}
	}
	label := "Sign in to " + s.adapter.Title
	command, _ := jsonx.Marshal(struct {
		Command string   `json:"command"`
		Args    []string `json:"args"`
		Label   string   `json:"label"`
	}{path, s.adapter.LoginArgs, label})
	return []acp.AuthMethod{{Terminal: &acp.AuthMethodTerminalInline{
		Type: "terminal", Id: "login", Name: label, Meta: acp.Meta{"terminal-auth": json.RawMessage(command)},
	}}}
}

func (s *server) NewSession(ctx context.Context, p acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	open, err := s.start(ctx, &Session{Dir: p.Cwd, MCP: p.McpServers})
	if err != nil {
		return acp.NewSessionResponse{}, WireError(err)
	}
	return acp.NewSessionResponse{SessionId: open.session.ID, ConfigOptions: open.Options()}, nil
}

func (s *server) ResumeSession(ctx context.Context, p acp.ResumeSessionRequest) (acp.ResumeSessionResponse, error) {
	if s.adapter.Capabilities.SessionCapabilities.Resume == nil {
		return acp.ResumeSessionResponse{}, acp.NewMethodNotFound(acp.AgentMethodSessionResume)
	}
	s.close(p.SessionId) // a CLI lets only one process write to a conversation
	open, err := s.start(ctx, &Session{ID: p.SessionId, Resumed: true, Dir: p.Cwd, MCP: p.McpServers})
	if err != nil {
		return acp.ResumeSessionResponse{}, WireError(err)
	}
	return acp.ResumeSessionResponse{ConfigOptions: open.Options()}, nil
}

func (s *server) start(ctx context.Context, session *Session) (*openSession, error) {
	if !filepath.IsAbs(session.Dir) {
		return nil, fault.Usage.Errorf("cwd %q is not an absolute path", session.Dir).Try("send an absolute path")
	}
	s.mu.Lock()
	session.CLI = s.cli
	session.conn = s.conn
	session.client = s.client
	s.mu.Unlock()
	conversation, err := s.adapter.Open(ctx, session)
	if err != nil {
		return nil, err
	}
	open := &openSession{Conversation: conversation, session: session}
	s.mu.Lock()
	s.open[session.ID] = open
	s.mu.Unlock()
	if session.showsNotices() { // other clients may drop what comes before they know the session
		session.release()
	}
	return open, nil
}

func (s *server) find(id acp.SessionId) (*openSession, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if open := s.open[id]; open != nil {
		return open, nil
	}
	return nil, acp.NewRequestError(codeNotFound, "session "+string(id)+" is not open", nil)
}

func (s *server) close(id acp.SessionId) {
	s.mu.Lock()
	open := s.open[id]
	delete(s.open, id)
	s.mu.Unlock()
	if open != nil {
		open.session.closed.Store(true)
		open.Close()
	}
}

func (s *server) CloseSession(_ context.Context, p acp.CloseSessionRequest) (acp.CloseSessionResponse, error) {
	s.close(p.SessionId)
	return acp.CloseSessionResponse{}, nil
}

func (s *server) ListSessions(ctx context.Context, p acp.ListSessionsRequest) (acp.ListSessionsResponse, error) {
	if s.adapter.List == nil {
		return s.Optional.ListSessions(ctx, p)
	}
	var dir string
	if p.Cwd != nil {
		dir = *p.Cwd
	}
	found, err := s.adapter.List(ctx, s.cli, dir)
	return acp.ListSessionsResponse{Sessions: append([]acp.SessionInfo{}, found...)}, WireError(err)
}

func (s *server) SetSessionConfigOption(
	ctx context.Context, p acp.SetSessionConfigOptionRequest,
) (answer acp.SetSessionConfigOptionResponse, err error) {
	if p.ValueId == nil {
		return answer, WireError(fault.Usage.Errorf("%s has no toggles", s.adapter.Title).
			Try("set one of the options it announced"))
	}
	open, err := s.find(p.ValueId.SessionId)
	if err != nil {
		return answer, err
	}
	if err := open.SetOption(ctx, string(p.ValueId.ConfigId), string(p.ValueId.Value)); err != nil {
		return answer, WireError(err)
	}
	return acp.SetSessionConfigOptionResponse{ConfigOptions: open.Options()}, nil
}

// Cancel has nothing to do: the SDK ends the prompt's context.
func (s *server) Cancel(context.Context, acp.CancelNotification) error { return nil }

func (s *server) Prompt(ctx context.Context, p acp.PromptRequest) (answer acp.PromptResponse, err error) {
	open, err := s.find(p.SessionId)
	if err != nil {
		return answer, err
	}
	open.turn.Lock()
	defer open.turn.Unlock()
	open.session.release()
	if ctx.Err() == nil {
		answer, err = open.Prompt(ctx, p.Prompt)
	}
	open.session.failUnfinished()
	if ctx.Err() != nil || open.session.closed.Load() {
		answer.StopReason = acp.StopReasonCancelled
		err = nil
	}
	return answer, WireError(err)
}
