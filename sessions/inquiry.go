package sessions

import (
	"context"
	"errors"
	"slices"
	"time"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/rpc"
)

// Inquiry is an agent that was started to be asked about itself. It gets no prompt, has no log, and
// every request that it makes is refused.
type Inquiry struct {
	*Connection
	wait time.Duration
}

// Inquire starts an agent, which has wait to answer each question. If heard is set, it gets each line
// that the agent writes for a person. The caller must Close the result.
func Inquire(
	ctx context.Context, name string, launch fleet.Launch, start Starter, wait time.Duration, heard func(line string),
) (*Inquiry, error) {
	var handler rpc.Handler
	if heard != nil {
		launch.Command.MergeStderr = true
		handler.Noise = func(line []byte) { heard(launch.Secrets.Hide(string(line[:min(len(line), maxNoise)]))) }
		handler.Notify = func(_ string, params jsonx.Raw) {
			if text := gjson.GetBytes(params, "update.content.text").Str; text != "" {
				handler.Noise([]byte(text))
			}
		}
	}
	connection, err := Connect(name, launch, start, handler)
	if err != nil {
		return nil, err
	}
	q := &Inquiry{connection, wait}
	if err := q.inTime(ctx, acp.AgentMethodInitialize, q.Initialize); err != nil {
		q.Close()
		return nil, err
	}
	return q, nil
}

func (q *Inquiry) inTime(ctx context.Context, method string, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, q.wait, errNoAnswer)
	defer cancel()
	err := step(ctx)
	switch {
	case errors.Is(err, errNoAnswer):
		return fault.Failed.Errorf("%s did not answer %s within %s", q.name, method, q.wait).
			Try("check that its command starts an ACP agent; for a slow one, raise handshake-wait under [sessions]")
	case fault.Crash.Is(err):
		return fault.From(err).Try("run the agent by itself to see why")
	}
	return err
}

func (q *Inquiry) ask(ctx context.Context, method string, params, result any) error {
	return q.inTime(ctx, method, func(ctx context.Context) error { return q.Call(ctx, method, params, result) })
}

// Offer opens an empty conversation and returns its options. An agent that is signed out refuses.
func (q *Inquiry) Offer(ctx context.Context) (Options, error) {
	var answer jsonx.Raw
	err := q.ask(ctx, acp.AgentMethodSessionNew, acp.NewSessionRequest{
		Cwd:        q.launch.Command.Dir,
		McpServers: []acp.McpServer{},
	}, &answer)
	var options optionSet
	options.announce(answer)
	return options.all, err
}

// mostNative bounds a listing, also of an agent whose pages never end.
const mostNative = 1000

// Conversations lists the agent's own sessions in its working directory, newest first.
func (q *Inquiry) Conversations(ctx context.Context) ([]Summary, error) {
	if q.Introduction.Capabilities.SessionCapabilities.List == nil {
		return nil, fault.Refused.Errorf("%s cannot list its sessions", q.name).
			Try("find the id with the agent itself, and pass it to `meltemi session -a %s --adopt ID`", q.name)
	}
	dir := q.launch.Command.Dir
	request := acp.ListSessionsRequest{Cwd: &dir}
	var all []Summary
	for seen := map[acp.SessionId]bool{}; len(all) < mostNative; {
		var page acp.ListSessionsResponse
		if err := q.ask(ctx, acp.AgentMethodSessionList, request, &page); err != nil {
			return nil, err
		}
		before := len(all)
		for _, info := range page.Sessions {
			if !seen[info.SessionId] {
				all = append(all, q.summarize(info))
				seen[info.SessionId] = true
			}
		}
		request.Cursor = page.NextCursor
		if request.Cursor == nil || len(all) == before {
			break
		}
	}
	slices.SortStableFunc(all, func(a, b Summary) int { return b.Created.Compare(a.Created) })
	return all[:min(len(all), mostNative)], nil
}

// summarize gives the time of the last change as Created: ACP reports no other.
func (q *Inquiry) summarize(info acp.SessionInfo) Summary {
	summary := Summary{Session: string(info.SessionId), Agent: q.name, State: Closed, Dir: info.Cwd}
	if info.Title != nil {
		summary.Title = q.redact(*info.Title)
	}
	if info.UpdatedAt != nil {
		summary.Created, _ = time.Parse(time.RFC3339, *info.UpdatedAt)
	}
	return summary
}
