package claude

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/jsonx"
)

// settings is the part of claude's settings that the adapter writes or checks.
type settings struct {
	Permissions struct {
		Ask  []string `json:"ask,omitempty"`
		Deny []string `json:"deny,omitempty"`
	} `json:"permissions,omitzero"`
	DisableAllHooks            bool     `json:"disableAllHooks,omitzero"`
	DisableSkillShellExecution bool     `json:"disableSkillShellExecution,omitzero"`
	ClaudeMdExcludes           []string `json:"claudeMdExcludes,omitempty"`
	CrossSessionInbound        string   `json:"crossSessionInbound,omitzero"`
	EffortLevel                string   `json:"effortLevel,omitzero"`
	AutoMemoryDirectory        string   `json:"autoMemoryDirectory,omitzero"`
}

// refuseMessages keeps the user's other claude sessions from starting a turn in this one.
const refuseMessages = "refuse"

// arguments is the launch line. claude restores none of it on resume.
func arguments(s *agentside.Session) ([]string, error) {
	// A hook can answer a request before the client does, and a skill's inline shell never asks.
	gate := settings{DisableAllHooks: true, DisableSkillShellExecution: true, ClaudeMdExcludes: leakingInstructions(s)}
	gate.Permissions.Ask = []string{"*"}
	gate.CrossSessionInbound = refuseMessages
	gate.AutoMemoryDirectory = projectMemory(s)
	project, err := readProject(s)
	if err != nil {
		return nil, err
	}
	gate.Permissions.Deny = project.deny
	encoded, err := jsonx.Marshal(gate)
	args := append([]string{
		"-p", "--input-format=stream-json", "--output-format=stream-json", "--verbose", "--include-partial-messages",
		"--permission-prompt-tool=stdio", "--permission-mode=manual", "--settings=" + string(encoded),
		// A project's settings can run commands and redirect the key, so they are never loaded.
		"--setting-sources=user", "--strict-mcp-config",
		// These start turns that nobody asked for, in this session or in another.
		"--disallowed-tools=ScheduleWakeup,Monitor,SendMessage,ListAgents",
	}, project.args...)
	if s.Resumed {
		args = append(args, "--resume="+string(s.ID))
	} else {
		args = append(args, "--session-id="+string(s.ID))
	}
	if s.Model != "" {
		args = append(args, "--model="+s.Model)
	}
	if s.Effort != "" {
		args = append(args, "--effort="+s.Effort)
	}
	return args, err
}

func environment(config agentside.Config) []string {
	changes := []string{
		"CLAUDE_CODE_DISABLE_FILE_MENTIONS=1",            // @path in a prompt would read any file unasked
		"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1",         // sub-agents and commands stay inside the turn
		"CLAUDE_CODE_DISABLE_CRON=1",                     // a schedule would start turns by itself
		"CLAUDE_CODE_DISABLE_WORKFLOWS=1",                // workflows run in the background
		"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR=1",     // each command starts where the client thinks it does
		"CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD=1", // --add-dir brings CLAUDE.md back
		"CLAUDE_CODE_ENABLE_TODO_TOOLS=" + cmp.Or(os.Getenv("CLAUDE_CODE_ENABLE_TODO_TOOLS"), "1"),
	}
	if config.Account != "" || config.ProviderURL != "" { // each of these beats a login
		changes = append(changes, "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
	}
	if config.ProviderURL != "" {
		changes = append(changes, providerEnvironment(config)...)
	}
	return agentside.Environ(changes...)
}

// providerEnvironment always sets a token: without one, claude would send the user's login to the provider.
func providerEnvironment(config agentside.Config) []string {
	changes := []string{
		"ANTHROPIC_BASE_URL=" + config.ProviderURL,
		"ANTHROPIC_AUTH_TOKEN=" + cmp.Or(os.Getenv(config.ProviderKeyVariable), "none"),
		"CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST=1", // the user's settings can replace neither
		"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "ANTHROPIC_CUSTOM_HEADERS",
	}
	if config.Model != "" { // side requests and sub-agents name these, which a provider is unlikely to have
		for _, tier := range []string{"HAIKU", "SONNET", "OPUS"} {
			changes = append(changes, "ANTHROPIC_DEFAULT_"+tier+"_MODEL="+config.Model)
		}
	}
	return changes
}

// newSessionID returns a random UUID.
func newSessionID() acp.SessionId {
	var b [16]byte
	_, _ = rand.Read(b[:])
	b[6] = b[6]&0x0f | 0x40 // version 4
	b[8] = b[8]&0x3f | 0x80 // the standard variant
	return acp.SessionId(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]))
}
