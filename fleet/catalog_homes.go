package fleet

import (
	"strings"

	"meltemi/fleet/adapters/claude"
)

// These say how each measured agent uses its files. The tests run every one in a sandbox made from them.

var claudeHome = Home{
	Pinned: strings.Fields(`settings.json settings.local.json CLAUDE.md hooks/ commands/ agents/ skills/ plugins/
		rules/ output-styles/`),
	PinnedIfThere: strings.Fields("local scripts bin keybindings.json"),
	History: strings.Fields(`projects shell-snapshots session-env sessions ide backups file-history todos tasks plans
		debug paste-cache`),
	Records:  []string{"history.jsonl"},
	Notes:    claude.MemoryFolder,
	Beside:   []string{"~/.claude.json"},
	Afresh:   []string{"~/.claude.json"},
	Settings: []string{"settings.json"},
	Keys:     []string{"ANTHROPIC_", "CLAUDE_", "AWS_BEARER_TOKEN_BEDROCK"},
}

var codexHome = Home{
	Pinned: strings.Fields(`config.toml AGENTS.md AGENTS.override.md hooks.json .env rules/ skills/ prompts/
		plugins/ agents/`),
	PinnedIfThere:  strings.Fields("packages bin hooks"),
	History:        strings.Fields("sessions archived_sessions shell_snapshots log"),
	Records:        []string{"*.sqlite*", "history.jsonl", "session_index.jsonl"},
	Env:            map[string]string{"CODEX_SQLITE_HOME": "{history}"},
	Settings:       []string{"config.toml"},
	Keys:           []string{"OPENAI_", "CODEX_"},
	Keyring:        []string{"auth.json"},
	KeyringSetting: "cli_auth_credentials_store",
}

var geminiHome = Home{
	Pinned: strings.Fields(`settings.json GEMINI.md trustedFolders.json extensions/ commands/ policies/ skills/
		agents/ .env`),
	PinnedIfThere: []string{"hooks"},
	Shadows:       map[string]string{".env": "~/.env"},
	History:       strings.Fields("tmp history"),
	Settings:      []string{"settings.json"},
	Keys:          []string{"GEMINI_", "GOOGLE_API_KEY"},
}

var openCodeHome = Home{
	PinnedIfThere: []string{"bin"},
	History:       strings.Fields("storage snapshot log tool-output repos"),
	Records:       []string{"*.db*"},
	Env:           map[string]string{"OPENCODE_DB": "{history}/opencode.db"},
	Beside:        []string{"~/.config/opencode", "~/.local/state/opencode"},
	Afresh:        []string{"~/.config/opencode", "~/.opencode"},
	Settings:      []string{"~/.config/opencode/opencode.json", "~/.config/opencode/opencode.jsonc"},
}

// Copilot's config.json is not pinned. It may hold the login, and Copilot exits if it cannot replace it.
var copilotHome = Home{
	Pinned: strings.Fields(`settings.json mcp-config.json lsp-config.json permissions-config.json
		copilot-instructions.md hooks/ installed-plugins/ agents/ skills/ extensions/`),
	PinnedIfThere: []string{"pkg"},
	Blanks: map[string]string{
		"mcp-config.json": `{"mcpServers":{}}` + "\n",
		"lsp-config.json": `{"lspServers":{}}` + "\n",
	},
	History:  strings.Fields("session-state logs ide"),
	Records:  []string{"*.db*", "command-history-state.json"},
	Settings: []string{"mcp-config.json"},
	Keys:     []string{"COPILOT_"},
	Keyring:  []string{},
}

var qwenHome = Home{
	Pinned: strings.Fields(`settings.json QWEN.md trustedFolders.json .env extensions/ commands/ skills/
		agents/`),
	PinnedIfThere: strings.Fields("hooks bin"),
	Shadows:       map[string]string{".env": "~/.env"},
	History:       strings.Fields("projects tmp sessions debug"),
	Settings:      []string{"settings.json"},
	Keys:          []string{"QWEN_", "OPENAI_", "DASHSCOPE_", "BAILIAN_", "ANTHROPIC_", "GEMINI_"},
}

var droidHome = Home{
	Pinned: strings.Fields(`settings.json settings.local.json mcp.json hooks.json hooks/ plugins/ droids/
		commands/ skills/ output-styles/ crons/`),
	PinnedIfThere: strings.Fields("AGENTS.md CLAUDE.md bin config.json tools certs org-managed-settings.json"),
	Shadows:       map[string]string{"hooks.json": "hooks/hooks.json"},
	Blanks:        map[string]string{"mcp.json": `{"mcpServers":{}}` + "\n"},
	History:       strings.Fields("sessions logs temp cache"),
	Records:       []string{"history.json", "sessions-index.json"},
	Settings:      []string{"settings.json", "mcp.json"},
	Keys:          []string{"FACTORY_"},
	Keyring:       []string{"auth.v2.file", "auth.json"},
}

var clineHome = Home{
	Pinned:   []string{"settings/cline_mcp_settings.json"},
	Blanks:   map[string]string{"settings/cline_mcp_settings.json": `{"mcpServers":{}}` + "\n"},
	Afresh:   []string{"{context}/hooks", "{context}/plugins", "~/.agents/plugins"},
	History:  strings.Fields("sessions db logs tasks"),
	Settings: []string{"settings/cline_mcp_settings.json"},
}

var piHome = Home{
	Pinned: strings.Fields(`settings.json models.json SYSTEM.md APPEND_SYSTEM.md extensions/ skills/
		prompts/ bin/`),
	PinnedIfThere: strings.Fields("AGENTS.md CLAUDE.md git npm themes"),
	Blanks:        map[string]string{"models.json": `{"providers":{}}` + "\n"},
	History:       []string{"sessions"},
	Settings:      []string{"settings.json", "models.json"},
}
