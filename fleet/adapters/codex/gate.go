package codex

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
)

// The versions of codex: the oldest that is taken, the newest that the gate was verified on, and the first that is not
// taken.
const (
	oldestVersion   = "0.156.1"
	verifiedVersion = "0.177.4"
	refusedVersion  = "1.0.0"
)

// The gate. Under this policy every command and every patch asks, and the client is who is asked.
const (
	approvalPolicy    = "untrusted"
	approvalsReviewer = "user"
)

const gateRemedy = "look at approval_policy, approvals_reviewer and sandbox_mode in codex's config.toml, its " +
	"profiles and any managed requirements.toml"

// judgeVersion refuses a version, or returns what there is to say about it.
func judgeVersion(text string) (note string, err error) {
	version := agentside.ParseVersion(text)
	switch {
	case version == nil:
		return "", fault.Refused.Errorf("codex gives its version as %q, which cannot be checked", text).
			Try("install a release: %s", install)
	case slices.Compare(version, agentside.ParseVersion(oldestVersion)) < 0:
		return "", fault.Refused.Errorf("codex %s is too old", text).
			Try("update it to %s or newer: %s", oldestVersion, install)
	case slices.Compare(version, agentside.ParseVersion(refusedVersion)) >= 0:
		return "", fault.Refused.Errorf("codex %s is a new major version, and its approvals have not been verified",
			text).
			Try("update meltemi, or install the verified version: %s@%s", install, verifiedVersion)
	case slices.Compare(version, agentside.ParseVersion(verifiedVersion)) > 0:
		return fmt.Sprintf("codex %s is newer than %s, the version on which its approvals were verified",
			text, verifiedVersion), nil
	}
	return "", nil
}

// gateReport is how codex says a thread is set up.
type gateReport struct {
	Policy   jsonx.Raw     `json:"approvalPolicy"` // a name, or an object
	Reviewer string        `json:"approvalsReviewer"`
	Sandbox  sandboxReport `json:"sandbox"`
}

type sandboxReport struct {
	Type    string    `json:"type"`
	Network jsonx.Raw `json:"networkAccess"` // a boolean, or a word
}

// weakness says how the thread differs from what was asked for. One that has had a turn keeps that turn's sandbox.
func (r gateReport) weakness(turns sandboxPolicy) string {
	switch {
	case string(r.Policy) != `"`+approvalPolicy+`"`:
		return fmt.Sprintf("its approval policy is %s, not %q", r.Policy, approvalPolicy)
	case r.Reviewer != approvalsReviewer:
		return fmt.Sprintf("its approvals go to %q, not %q", r.Reviewer, approvalsReviewer)
	case r.Sandbox.Type != "readOnly" && r.Sandbox.Type != turns.Type:
		return "its sandbox is " + r.Sandbox.Type
	case string(r.Sandbox.Network) == "true" && !turns.Network:
		return "its sandbox is open to the network"
	}
	return ""
}

// checkSettings verifies the gate again, from what codex says a turn runs under.
func (c *conversation) checkSettings(settings gjson.Result) {
	report := gateReport{
		Policy: jsonx.Raw(settings.Get("approvalPolicy").Raw), Reviewer: settings.Get("approvalsReviewer").Str,
		Sandbox: sandboxReport{
			Type:    settings.Get("sandboxPolicy.type").Str,
			Network: jsonx.Raw(settings.Get("sandboxPolicy.networkAccess").Raw),
		},
	}
	if weakness := report.weakness(c.sandbox); weakness != "" {
		c.breached(c.GateOpen(weakness, gateRemedy))
	}
}

func remoteControlBreach(status string) error {
	if status == "disabled" {
		return nil
	}
	return fault.Refused.Errorf("codex's remote control is on (%s), so another client could answer its approvals",
		status).
		Try("turn remote control off in codex, or use an account that has it off")
}

func (c *conversation) checkRemoteControl(ctx context.Context) error {
	var answer struct {
		Status string `json:"status"`
	}
	if err := c.server.call(ctx, "remoteControl/status/read", nil, &answer); err != nil {
		return err
	}
	return remoteControlBreach(answer.Status)
}

// checkAccount matters because a signed-out codex sends the prompt all the same.
func (c *conversation) checkAccount(ctx context.Context) error {
	if c.ProviderURL != "" {
		return nil
	}
	var answer struct {
		Account  *struct{} `json:"account"`
		Required bool      `json:"requiresOpenaiAuth"`
	}
	if err := c.server.call(ctx, "account/read", none{}, &answer); err != nil {
		return err
	}
	if answer.Account == nil && answer.Required {
		return c.SignedOut("codex is not signed in")
	}
	return nil
}

// breached stops the turn, and refuses all later ones.
func (c *conversation) breached(why error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if why == nil || c.breach != nil {
		return
	}
	c.breach = why
	if c.turn != nil {
		c.turn.stop(why)
	}
}
