package codex

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/rpc"
	"meltemi/internal/scope"
	"meltemi/internal/version"
)

// clientName goes to the provider as the originator of every request.
const clientName = "meltemi-codex-acp"

// appServer is a running `codex app-server`.
type appServer struct {
	cli     agentside.CLI
	process *scope.Process
	peer    *rpc.Peer
}

// none is the parameters of a request that takes none.
type none struct{}

func startServer(cli agentside.CLI, dir string, handler rpc.Handler) (*appServer, error) {
	var changes []string
	if cli.Account != "" {
		changes = append(changes, "CODEX_API_KEY", "CODEX_ACCESS_TOKEN")
	}
	// Every thread has plugins off. With them on here, codex would still have git fetch their catalog as it starts,
	// and a sandbox would ask the person about that connection.
	process, err := cli.Start(dir, agentside.Environ(changes...), "app-server", "-c", "features.plugins=false")
	if err != nil {
		return nil, err
	}
	return &appServer{cli, process, rpc.New(process.Stdout, process.Stdin, handler)}, nil
}

// initialize returns the CLI's version.
func (s *appServer) initialize(ctx context.Context) (string, error) {
	var hello struct {
		Info         acp.Implementation `json:"clientInfo"`
		Capabilities struct {
			Experimental bool `json:"experimentalApi"`
		} `json:"capabilities"`
	}
	hello.Info = acp.Implementation{Name: clientName, Version: version.Number}
	hello.Capabilities.Experimental = true // for stopping commands on a cancel
	var answer struct {
		UserAgent string `json:"userAgent"` // NAME/VERSION (...)
	}
	if err := s.call(ctx, "initialize", hello, &answer); err != nil {
		return "", err
	}
	_, rest, _ := strings.Cut(answer.UserAgent, "/")
	number, _, _ := strings.Cut(rest, " ")
	return number, s.peer.Notify(ctx, "initialized", nil)
}

func (s *appServer) call(ctx context.Context, method string, params, result any) error {
	err := s.peer.Call(ctx, method, params, result)
	var refusal *rpc.Error
	switch {
	case errors.Is(err, rpc.ErrClosed), errors.Is(err, rpc.ErrLineTooLong):
		return s.cli.Crashed(s.process)
	case errors.As(err, &refusal):
		return s.cli.ProviderError(0, "codex refused "+method+": "+refusal.Message)
	}
	return err
}

func (s *appServer) close() {
	s.process.Stop(agentside.ExitGrace)
	s.peer.Close()
	_ = s.process.Stdout.Close()
}

// list returns codex's newest conversations, from any of its clients.
func list(ctx context.Context, cli agentside.CLI, dir string) (found []acp.SessionInfo, err error) {
	const most = 100
	server, err := startServer(cli, "", rpc.Handler{})
	if err != nil {
		return nil, err
	}
	defer server.close()
	if _, err := server.initialize(ctx); err != nil {
		return nil, err
	}
	query := struct {
		Dir   string `json:"cwd,omitzero"`
		Limit int    `json:"limit"`
		Sort  string `json:"sortKey"`
	}{dir, most, "updated_at"}
	var page struct {
		Threads []struct {
			ID      acp.SessionId `json:"id"`
			Dir     string        `json:"cwd"`
			Name    string        `json:"name"`
			Preview string        `json:"preview"`
			Updated int64         `json:"updatedAt"`
		} `json:"data"`
	}
	if err := server.call(ctx, "thread/list", query, &page); err != nil {
		return nil, err
	}
	for _, thread := range page.Threads {
		found = append(found, acp.SessionInfo{
			SessionId: thread.ID, Cwd: thread.Dir, Title: new(cmp.Or(thread.Name, thread.Preview)),
			UpdatedAt: new(time.Unix(thread.Updated, 0).UTC().Format(time.RFC3339)),
		})
	}
	return found, nil
}
