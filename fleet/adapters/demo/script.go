package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"
)

type directive struct{ verb, rest string }

const verbs = `say|think|run|read|write|ask|sleep|cost|stop|fail`

var tour = []directive{
	{"think", "This is a script, not a model."},
	{"say", "I am Meltemi's **demo agent**: a fixed script, so this costs nothing."},
	{"say", "Like a real agent, I ask before I act. Your rules and hooks answer first; if they are silent, you do."},
	{"run", "git --version"},
	{
		"say", "That is the whole loop. To rehearse a policy or a flow, send me directives, one to a line or joined " +
			"by ` ;; `:\n" +
			"- `say TEXT`, `think TEXT`, `ask QUESTION`\n" +
			"- `run COMMAND`, `read PATH`, `write PATH TEXT`\n" +
			"- `sleep 2s`, `cost 0.25`, `stop refusal`, `fail MESSAGE`\n",
	},
}

// parse finds the directives in a prompt. If its first line is one, every line that starts with a
// verb is; in prose, only lines that start with "@verb", so that "run the tests" runs nothing. Prose
// without any plays the tour.
func parse(prompt string) (script []directive) {
	line := regexp.MustCompile(`^\s*(@?)(` + verbs + `)(?: +(.*?))?\s*$`)
	parts := strings.Split(strings.ReplaceAll(strings.TrimSpace(prompt), " ;; ", "\n"), "\n")
	bare := line.MatchString(parts[0])
	for _, part := range parts {
		if m := line.FindStringSubmatch(part); m != nil && (bare || m[1] != "") {
			script = append(script, directive{m[2], m[3]})
		}
	}
	if script == nil {
		return tour
	}
	return script
}

func unescape(text string) string { return strings.NewReplacer(`\n`, "\n", `\t`, "\t").Replace(text) }

func (c *conversation) play(ctx context.Context, script []directive) (acp.StopReason, error) {
	for i, d := range script {
		var err error
		switch d.verb {
		case "say":
			text := unescape(d.rest)
			if i+1 < len(script) && script[i+1].verb == "say" {
				text += "\n"
			}
			err = c.send(ctx, acp.UpdateAgentMessageText(text))
		case "think":
			err = c.send(ctx, acp.UpdateAgentThoughtText(unescape(d.rest)))
		case "run":
			err = c.run(ctx, d.rest)
		case "read":
			err = c.read(ctx, d.rest)
		case "write":
			err = c.write(ctx, d.rest)
		case "ask":
			err = c.ask(ctx, d.rest)
		case "sleep":
			err = sleep(ctx, d.rest)
		case "cost":
			err = c.spend(ctx, d.rest)
		case "stop":
			return acp.StopReason(cmp.Or(d.rest, "end_turn")), nil
		case "fail":
			err = failure(d.rest)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return "", asRequestError(err)
		}
	}
	return acp.StopReasonEndTurn, nil
}

func asRequestError(err error) error {
	var known *acp.RequestError
	if errors.As(err, &known) {
		return known
	}
	return &acp.RequestError{Code: -32603, Message: err.Error()}
}

func (c *conversation) send(ctx context.Context, update acp.SessionUpdate) error {
	return c.conn.SessionUpdate(ctx, acp.SessionNotification{SessionId: c.id, Update: update})
}

func sleep(ctx context.Context, length string) error {
	d, err := time.ParseDuration(length)
	if err != nil {
		d, err = time.ParseDuration(length + "s")
		if err != nil {
			return fmt.Errorf("sleep takes a duration such as 2s, not %q", length)
		}
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return nil
}

func (c *conversation) spend(ctx context.Context, amount string) error {
	usd, err := strconv.ParseFloat(amount, 64)
	if err != nil {
		return fmt.Errorf("cost takes dollars, such as 0.25, not %q", amount)
	}
	c.cost += usd
	return c.send(ctx, acp.SessionUpdate{
		UsageUpdate: &acp.SessionUsageUpdate{Cost: &acp.Cost{Amount: c.cost, Currency: "USD"}},
	})
}

// failure plays one of the failures that flows tell apart, or else a plain error.
func failure(what string) error {
	switch what {
	case "crash":
		fmt.Fprintln(os.Stderr, "demo: crashing, as scripted")
		os.Exit(70)
	case "signed_out":
		return acp.NewAuthRequired(nil)
	case "rate_limit":
		return &acp.RequestError{Code: 429, Message: "scripted rate limit"}
	}
	return errors.New(cmp.Or(what, "scripted failure"))
}
