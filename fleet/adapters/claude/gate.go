package claude

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/fault"
)

// verifiedVersion is the version of claude on which the gate was verified.
const verifiedVersion = "2.1.358"

const gateRemedy = "look for managed settings that override --settings, or update claude"

// settingsReport is the answer to get_settings.
type settingsReport struct {
	Effective settings `json:"effective"`
	Errors    []struct {
		File    string `json:"file"`
		Path    string `json:"path"`
		Message string `json:"message"`
	} `json:"errors"`
	Applied struct {
		Model  string `json:"model"`
		Effort string `json:"effort"`
	} `json:"applied"`
}

// check verifies the gate. One invalid value makes claude drop a whole settings document without a word.
func (r *settingsReport) check(cli agentside.CLI) error {
	switch {
	case len(r.Errors) > 0:
		e := r.Errors[0]
		return fault.Refused.Errorf(
			"claude ignores settings that hold a mistake, with their permission rules: %s: %s: %s",
			e.File, e.Path, e.Message).
			Try("correct that value")
	case !slices.Contains(r.Effective.Permissions.Ask, "*"):
		return cli.GateOpen(`the rule permissions.ask = ["*"] is not in effect`, gateRemedy)
	case !r.Effective.DisableAllHooks:
		return cli.GateOpen("its hooks are on, and a hook can answer a request", gateRemedy)
	case !r.Effective.DisableSkillShellExecution:
		return cli.GateOpen("its skills may run inline shell", gateRemedy)
	case r.Effective.CrossSessionInbound != refuseMessages:
		return cli.GateOpen("other sessions may send it messages, which start turns", gateRemedy)
	}
	return nil
}

// account says where claude found its credentials, never what they are.
type account struct {
	Token    string `json:"tokenSource"`
	Key      string `json:"apiKeySource"`
	Provider string `json:"apiProvider"`
}

const (
	noToken      = "none"
	loginToken   = "claude.ai"
	loginKey     = "/login managed key"
	ownTransport = "firstParty"
)

// override names the credential that is used in place of a login, if there is one.
func (a account) override() string {
	switch {
	case a.Key != "" && a.Key != loginKey:
		return a.Key
	case a.Token != noToken && a.Token != loginToken:
		return a.Token
	}
	return ""
}

// check refuses a context that is signed out, and a linked login that something else would replace.
func (a account) check(s *agentside.Session) error {
	cloud := a.Provider != "" && a.Provider != ownTransport
	switch {
	case a.Token == noToken && a.Key == "" && !cloud:
		return s.SignedOut("claude is not signed in")
	case s.Account == "" || s.ProviderURL != "":
	case cloud:
		s.Notice(fmt.Sprintf("%s runs on %s, as its environment or settings say, and not on a login",
			s.Account, a.Provider))
	case a.override() == "":
	case a.Token == noToken:
		s.Notice(fmt.Sprintf("%s has no login, and runs on the %s of its own settings", s.Account, a.Key))
	default:
		return fault.Refused.Errorf("%s in claude's settings would replace the login of %s", a.override(), s.Account).
			Try("remove it from %s", filepath.Join(os.Getenv("CLAUDE_CONFIG_DIR"), "settings.json"))
	}
	return nil
}
