package pipeagent

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/internal/jsonx"
	"meltemi/internal/rpc"
)

// process is one run of the agent.
type process struct {
	agent                     *Agent
	clientReads, agentReads   *io.PipeReader
	clientWrites, agentWrites *io.PipeWriter
	peer                      *rpc.Peer
	hasPeer                   chan struct{}
	crashed                   atomic.Bool
	toolCalls                 atomic.Int64
	cancelTurn                context.CancelFunc // only the peer's read loop uses it
}

type object = map[string]any

func answer(result any) rpc.Reply { return func() (any, error) { return result, nil } }

func (p *process) request(ctx context.Context, method string, params jsonx.Raw) rpc.Reply {
	<-p.hasPeer
	conversation := gjson.GetBytes(params, "sessionId").Str
	switch method {
	case acp.AgentMethodInitialize:
		return answer(jsonx.Raw(`{"protocolVersion":1,"agentCapabilities":{"sessionCapabilities":{"resume":{}}}}`))
	case acp.AgentMethodSessionNew:
		conversation = p.agent.newConversation()
		p.agent.hear("new " + conversation)
		return answer(object{"sessionId": conversation})
	case acp.AgentMethodSessionResume:
		p.agent.hear("resume " + conversation)
		return answer(object{})
	case acp.AgentMethodSessionPrompt:
		prompt := gjson.GetBytes(params, "prompt.0.text").Str
		p.agent.hear("prompt " + prompt)
		t := turn{process: p, conversation: conversation, connection: ctx}
		t.running, p.cancelTurn = context.WithCancel(ctx)
		return func() (any, error) { return t.play(prompt) }
	}
	return rpc.Fail(rpc.NoMethod(method))
}

func (p *process) notified(method string, _ jsonx.Raw) {
	if method == acp.AgentMethodSessionCancel {
		p.agent.hear("cancel")
		p.cancelTurn()
	}
}

// turn is one prompt being played.
type turn struct {
	*process
	conversation string
	connection   context.Context // ends when the client has gone
	running      context.Context // ends on a cancel too
}

func (t turn) play(prompt string) (any, error) {
	for line := range strings.SplitSeq(prompt, "\n") {
		if err := t.step(line); err != nil {
			return nil, err
		}
		if t.running.Err() != nil {
			return object{"stopReason": acp.StopReasonCancelled}, nil
		}
	}
	return object{"stopReason": acp.StopReasonEndTurn}, nil
}

func (t turn) step(line string) error {
	verb, rest, _ := strings.Cut(line, " ")
	switch verb {
	case "say":
		return t.update(acp.UpdateAgentMessageText(rest))
	case "run":
		return t.askToRun(rest)
	case "cost":
		return t.update(object{
			"sessionUpdate": "usage_update",
			"cost":          object{"amount": jsonx.Raw(rest), "currency": "USD"},
		})
	case "hold":
		held, release := context.WithCancel(t.running)
		t.agent.holding <- release
		<-held.Done()
		return nil
	case "crash":
		t.crashed.Store(true)
		t.hangUp()
		return nil
	}
	return fmt.Errorf("there is no step %q", verb)
}

func (t turn) update(update any) error {
	params := object{"sessionId": t.conversation, "update": update}
	return t.peer.Notify(t.connection, acp.ClientMethodSessionUpdate, params)
}

// askToRun offers the lasting options first, so that a client that goes by position is caught.
func (t turn) askToRun(command string) error {
	var options []object
	for _, kind := range []string{"allow_always", "reject_always", "allow_once", "reject_once"} {
		options = append(options, object{"optionId": kind, "name": kind, "kind": kind})
	}
	request := object{"sessionId": t.conversation, "options": options, "toolCall": object{
		"toolCallId": fmt.Sprint("call", t.toolCalls.Add(1)),
		"title":      command,
		"kind":       "execute",
		"rawInput":   object{"command": command},
	}}
	var reply jsonx.Raw
	if err := t.peer.Call(t.connection, acp.ClientMethodSessionRequestPermission, request, &reply); err != nil {
		return err
	}
	outcome := gjson.GetBytes(reply, "outcome")
	return t.update(acp.UpdateAgentMessageText(cmp.Or(outcome.Get("optionId").Str, outcome.Get("outcome").Str)))
}
