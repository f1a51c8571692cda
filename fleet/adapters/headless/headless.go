// Package headless is an ACP agent that runs a command once for each prompt. Such a command cannot
// ask for permission, so the adapter never pretends that it did; on Linux it confines its writes.
package headless

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/internal/scope"
)

// Serve speaks ACP on in and out until in ends.
func Serve(in io.Reader, out io.Writer) error {
	return agentside.Adapter{
		Name: "headless", Title: "A headless command", Open: open,
		Capabilities: acp.AgentCapabilities{
			PromptCapabilities: acp.PromptCapabilities{EmbeddedContext: true},
			// There is no conversation to lose, so a session can always go on in its worktree.
			SessionCapabilities: acp.SessionCapabilities{Resume: &acp.SessionResumeCapabilities{}},
		},
	}.Serve(in, out)
}

type runner struct {
	*agentside.Session
	command  template
	confined confinement
	scratch  string
	spent    float64

	open    context.Context // ends with Close
	close   context.CancelFunc
	running sync.Mutex
}

func open(_ context.Context, s *agentside.Session) (_ agentside.Conversation, err error) {
	r := &runner{Session: s, command: s.Headless}
	if err := r.command.check(); err != nil {
		return nil, err
	}
	program, err := exec.LookPath(r.command[0])
	if err != nil {
		return nil, fault.MissingAgent.Errorf("%w", err).Try("install it, or correct the agent's command")
	}
	for _, folder := range s.Writable { // a rule needs its folder, and the agent could not make it
		if _, err := os.Stat(folder); err != nil {
			if err := os.MkdirAll(folder, 0o700); err != nil {
				return nil, err
			}
		}
	}
	r.scratch, err = os.MkdirTemp("", "meltemi-scratch-")
	if err != nil {
		return nil, err
	}
	r.command = template{program}
	for _, arg := range s.Headless[1:] {
		r.command = append(r.command, strings.ReplaceAll(arg, "{scratch}", r.scratch))
	}
	r.confined = confinement{
		version:  landlockVersion(),
		writable: append([]string{cmp.Or(s.Tree, s.Dir), r.scratch}, s.Writable...),
	}
	if s.Sandboxed { // which holds more, and can be widened by a grant
		r.confined = confinement{}
	}
	r.open, r.close = context.WithCancel(context.Background())
	s.ID = cmp.Or(s.ID, acp.SessionId(rand.Text()))
	s.Notice("this agent has no permission channel: nothing it does is asked for, and each prompt starts it afresh")
	if !s.Sandboxed {
		s.Notice(r.confined.notice())
	}
	return r, nil
}

// Prompt implements agentside.Conversation.
func (r *runner) Prompt(ctx context.Context, prompt []acp.ContentBlock) (answer acp.PromptResponse, err error) {
	r.running.Lock()
	defer r.running.Unlock()
	text, err := promptText(prompt)
	if err != nil {
		return answer, err
	}
	argv, input, err := r.command.fill(text)
	if err != nil {
		return answer, err
	}
	command, err := scope.Program(argv)
	if err != nil {
		return answer, err
	}
	command.Dir = r.Dir
	command.Env = agentside.Environ("TMPDIR="+r.scratch, "XDG_CACHE_HOME="+filepath.Join(r.scratch, "cache"))
	process, err := r.confined.start(command)
	if err != nil {
		return answer, err
	}
	defer process.Stdout.Close()
	end := func() { process.Stop(0) }
	defer context.AfterFunc(ctx, end)()
	defer context.AfterFunc(r.open, end)()
	go func() {
		_, _ = io.WriteString(process.Stdin, input) // the command need not read it
		_ = process.Stdin.Close()
	}()
	printed := output{say: r.Say, log: r.log}
	err = printed.read(process.Stdout)
	if err != nil {
		end()
	}
	<-process.Exited()
	return r.report(&printed), cmp.Or(err, failure(filepath.Base(argv[0]), process, printed.failures))
}

// log passes on an event that ACP has no word for, in an update that changes nothing.
func (r *runner) log(line string) {
	r.Send(acp.SessionUpdate{
		SessionInfoUpdate: &acp.SessionSessionInfoUpdate{Meta: acp.PatchSet(acp.Meta{"output": json.RawMessage(line)})},
	})
}

func promptText(prompt []acp.ContentBlock) (string, error) {
	parts, err := agentside.Parts(prompt)
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.Text
		if part.Image != "" {
			return "", fault.Usage.Errorf("a headless command takes no images").
				Try("name the file in the prompt instead")
		}
	}
	return strings.Join(texts, "\n\n"), err
}

// report passes on the tokens and cost that the command gave, and invents none.
func (r *runner) report(printed *output) acp.PromptResponse {
	answer := acp.PromptResponse{StopReason: acp.StopReasonEndTurn}
	if used := printed.tokens; used != nil {
		answer.Usage = &acp.Usage{
			InputTokens:  used.input,
			OutputTokens: used.output,
			TotalTokens:  used.input + used.output,
		}
	}
	if printed.cost != nil {
		r.spent += *printed.cost
		r.Usage(0, 0, new(r.spent))
	}
	return answer
}

func failure(program string, process *scope.Process, reported []string) error {
	const remedy = "that is the agent's own error: try again, or run it by itself to see why"
	said := strings.TrimSpace(process.Stderr())
	switch {
	case len(reported) > 0:
		return fault.Agent.Errorf("%s", prose.List(reported)).Try(remedy)
	case process.Status() == 0:
		return nil
	case strings.Contains(strings.ToLower(said), "permission denied"):
		return fault.Agent.Errorf("%s exited with status %d:\n%s", program, process.Status(), said).
			Try("if it needs to write to a folder of its own, add that to `state` in its [[fleet.custom]] entry")
	case said != "":
		said = ":\n" + said
	}
	return fault.Agent.Errorf("%s exited with status %d%s", program, process.Status(), said).Try(remedy)
}

// Options implements agentside.Conversation.
func (*runner) Options() []acp.SessionConfigOption { return nil }

// SetOption implements agentside.Conversation.
func (*runner) SetOption(context.Context, string, string) error {
	return fault.Usage.Errorf("a headless command has no options").Try("put its flags in the agent's command")
}

// Close implements agentside.Conversation.
func (r *runner) Close() {
	r.close()
	r.running.Lock()
	defer r.running.Unlock()
	_ = os.RemoveAll(r.scratch)
}
