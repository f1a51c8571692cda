package fleet

import "meltemi/fleet/adapters/opencode"

// These are the agents that the tests run for real.

func claudeCodeEntry() Entry {
	return Entry{
		ID:         "claude-code",
		Alias:      "claude",
		Name:       "Claude Code",
		Level:      LevelAdapter,
		Command:    []string{"claude"},
		Builtin:    "claude",
		Candidates: []string{"~/.claude/local/claude"},
		Package:    "@anthropic-ai/claude-code",
		Install:    "npm i -g @anthropic-ai/claude-code",
		Login:      "claude auth login",
		Measured:   "2.1.358",
		State:      []string{"{context}"},
		Home:       claudeHome,
		Legal: "grey: the adapter pilots the official CLI under your own sign-in and never uses the " +
			"provider's SDK, but the provider has published no position on third-party orchestration",
		Levers: []string{"model", "effort"},
		Quirks: Quirks{Tokens: "turn", Cost: "process"},
		Context: Context{
			Variable: "CLAUDE_CONFIG_DIR",
			Default:  "~/.claude",
			Keys: []string{
				"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK",
				"CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY",
			},
		},
		Skills: Skills{
			Global:  []string{"{context}/skills"},
			Project: []string{".claude/skills"},
			Plugins: "claude",
		},
		Gate:     Gate{Settings: []string{".claude", ".mcp.json"}, Guarded: []string{".claude.json"}},
		Provider: Routing{API: "Anthropic Messages", URL: "{root}"},
	}
}

func codexEntry() Entry {
	return Entry{
		ID:       "codex-cli",
		Alias:    "codex",
		Name:     "Codex CLI",
		Level:    LevelAdapter,
		Command:  []string{"codex"},
		Builtin:  "codex",
		Package:  "@openai/codex",
		Install:  "npm i -g @openai/codex",
		Login:    "codex login",
		Measured: "0.177.4",
		State:    []string{"{context}"},
		Home:     codexHome,
		Legal: "tolerated: the adapter uses the app-server mode that the provider documents for third-party " +
			"clients, under its own name, and the CLI signs itself in",
		Levers: []string{"model", "effort"},
		Quirks: Quirks{Tokens: "turn"},
		Context: Context{
			Variable: "CODEX_HOME",
			Default:  "~/.codex",
			Keys:     []string{"OPENAI_API_KEY", "CODEX_API_KEY"},
		},
		Skills: Skills{
			Global:  []string{"{context}/skills"},
			Project: []string{".codex/skills"},
			Builtin: []string{"{context}/skills/.system"},
			Shared:  true,
			Nested:  true,
			Plugins: "codex",
		},
		Gate:     Gate{Settings: []string{".codex"}},
		Provider: Routing{API: "OpenAI Responses", URL: "{url}"},
	}
}

func geminiEntry() Entry {
	return Entry{
		ID:       "gemini-cli",
		Alias:    "gemini",
		Name:     "Gemini CLI",
		Level:    LevelNative,
		Command:  []string{"gemini", "--acp", "--approval-mode", "default"},
		Package:  "@google/gemini-cli",
		Install:  "npm i -g @google/gemini-cli",
		Login:    "gemini",
		Measured: "0.72.0",
		State:    []string{"{context}/.gemini"},
		Home:     geminiHome,
		Quirks:   Quirks{TitleIsCommand: true, Tokens: "turn"},
		Context: Context{
			Variable: "GEMINI_CLI_HOME",
			Default:  "~",
			Keys: []string{
				"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_GENAI_USE_VERTEXAI",
			},
		},
		Skills: Skills{
			Global:  []string{"{context}/.gemini/skills"},
			Project: []string{".gemini/skills"},
			Shared:  true,
		},
		Gate: Gate{
			Settings:     []string{".gemini"},
			Unasked:      []string{".gemini/settings.json", ".gemini/policies"},
			Dotenv:       true,
			Instructions: []string{"GEMINI.md", "AGENTS.md"},
			Unread:       []string{"AGENTS.md"},
			Follows:      []string{"GEMINI.md"},
			OffDropsMCP:  true,
			On:           map[string]string{"GEMINI_CLI_TRUST_WORKSPACE": "true"},
			Off:          map[string]string{"GEMINI_CLI_TRUST_WORKSPACE": "false"},
		},
		Provider: Routing{
			API: "Gemini",
			Env: map[string]string{
				"GOOGLE_GEMINI_BASE_URL":   "{root}",
				"GEMINI_API_KEY":           "{key}",
				"GEMINI_MODEL":             "{model}",
				"GEMINI_CLI_AUTH_OVERRIDE": "gemini-api-key",
			},
		},
	}
}

func openCodeEntry() Entry {
	return Entry{
		ID:         "opencode",
		Alias:      "opencode",
		Name:       "OpenCode",
		Level:      LevelNative,
		Command:    []string{"opencode", "acp"},
		Candidates: []string{"~/.opencode/bin/opencode"},
		Package:    "opencode-ai",
		Install:    "npm i -g opencode-ai",
		Login:      "opencode auth login",
		Measured:   "1.19.5",
		State:      []string{"{context}/opencode"},
		Home:       openCodeHome,
		Models:     []string{"models"},
		Quirks: Quirks{
			Tokens:    "last-call",
			Cost:      "session",
			OwnDenial: "The user has specified a rule which prevents you",
		},
		Context: Context{
			Variable: "XDG_DATA_HOME",
			Default:  "~/.local/share",
			Keys: []string{
				"OPENCODE_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY",
				"GOOGLE_GENERATIVE_AI_API_KEY", "OPENROUTER_API_KEY",
			},
		},
		Skills: Skills{
			Global:  []string{"~/.config/opencode/skills", "~/.opencode/skills", "~/.claude/skills"},
			Project: []string{".opencode/skills", ".claude/skills"},
			Shared:  true,
			Nested:  true,
		},
		Config: Channel{Variable: "OPENCODE_CONFIG_CONTENT", Instructions: true},
		Gate: Gate{
			Step:         opencode.Gate,
			Settings:     []string{"opencode.json", "opencode.jsonc", ".opencode"},
			Guarded:      []string{".config/opencode"},
			Instructions: []string{"AGENTS.md", "CLAUDE.md"},
			Off:          map[string]string{"OPENCODE_DISABLE_PROJECT_CONFIG": "1"},
			// A project's plugins are run in spite of that variable, and of OPENCODE_PURE.
			Bypass: []string{".opencode/plugin", ".opencode/plugins"},
			MayBypass: []string{
				"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc",
			},
			Bypasses: opencode.MayLoadPlugins,
		},
		Provider: Routing{
			API:        "OpenAI chat",
			NeedsModel: true,
			Model:      "meltemi/{model}",
			Config: `{"model":"meltemi/{model}","small_model":"meltemi/{model}",` +
				`"enabled_providers":["meltemi"],"provider":{"meltemi":{` +
				`"npm":"@ai-sdk/openai-compatible","options":{"baseURL":"{url}",` +
				`"apiKey":"{env:MELTEMI_PROVIDER_KEY}"},"models":{"{model}":{}}}}}`,
		},
	}
}

func copilotEntry() Entry {
	return Entry{
		ID:       "copilot-cli",
		Alias:    "copilot",
		Name:     "GitHub Copilot CLI",
		Level:    LevelNative,
		Command:  []string{"copilot", "--acp"},
		Package:  "@github/copilot",
		Install:  "npm i -g @github/copilot",
		Login:    "copilot login",
		Measured: "1.0.102",
		State:    []string{"{context}"},
		Home:     copilotHome,
		Quirks:   Quirks{Tokens: "cumulative", DropsMCP: true},
		Context: Context{
			Variable: "COPILOT_HOME",
			Default:  "~/.copilot",
			Keys:     []string{"COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"},
		},
		Skills: Skills{
			Global:  []string{"{context}/skills"},
			Project: []string{".github/skills", ".claude/skills"},
			Shared:  true,
			Nested:  true,
		},
		Gate: Gate{
			Env:     map[string]string{"COPILOT_ALLOW_ALL": "false"},
			Guarded: []string{".copilot", ".github/copilot", ".github/hooks"},
			Follows: []string{
				"AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md", ".github/instructions",
			},
		},
		Provider: Routing{
			API:        "OpenAI chat",
			NeedsModel: true,
			Env: map[string]string{
				"COPILOT_PROVIDER_BASE_URL": "{url}",
				"COPILOT_PROVIDER_API_KEY":  "{key}",
				"COPILOT_MODEL":             "{model}",
				"COPILOT_OFFLINE":           "true",
			},
			Clears: []string{"COPILOT_PROVIDER_"},
		},
	}
}

func qwenEntry() Entry {
	return Entry{
		ID:       "qwen-code",
		Alias:    "qwen",
		Name:     "Qwen Code",
		Level:    LevelNative,
		Command:  []string{"qwen", "--acp", "--approval-mode", "default"},
		Package:  "@qwen-code/qwen-code",
		Install:  "npm i -g @qwen-code/qwen-code",
		Login:    "qwen",
		Measured: "0.24.4",
		State:    []string{"{context}"},
		Home:     qwenHome,
		Quirks:   Quirks{Tokens: "chunks"},
		Context: Context{
			Variable: "QWEN_HOME",
			Default:  "~/.qwen",
			Keys:     []string{"OPENAI_API_KEY", "DASHSCOPE_API_KEY", "BAILIAN_CODING_PLAN_API_KEY"},
		},
		Skills: Skills{Global: []string{"{context}/skills"}, Project: []string{".qwen/skills"}, Shared: true},
		Config: Channel{
			Variable: "QWEN_CODE_SYSTEM_SETTINGS_PATH",
			File:     true,
			Replaces: []string{
				"/etc/qwen-code/settings.json", "/Library/Application Support/QwenCode/settings.json",
				`C:\ProgramData\qwen-code\settings.json`,
			},
		},
		Gate: Gate{
			Settings: []string{".qwen"},
			Unasked:  []string{".qwen/settings.json", ".qwen/agents"},
			Dotenv:   true,
			Off: map[string]string{
				"QWEN_CODE_TRUSTED_FOLDERS_PATH": "{data}/launch/no-trusted-folders.json",
			},
			OffConfig:    `{"security":{"folderTrust":{"enabled":true}}}`,
			OffDropsMCP:  true,
			Instructions: []string{"QWEN.md", "AGENTS.md"},
			Follows:      []string{"QWEN.md", "AGENTS.md"},
		},
		Provider: Routing{
			API:        "OpenAI chat",
			NeedsModel: true,
			Args:       []string{"--auth-type", "openai", "--model={model}"},
			Env: map[string]string{
				"OPENAI_BASE_URL": "{url}",
				"OPENAI_API_KEY":  "{key}",
				"OPENAI_MODEL":    "{model}",
			},
		},
	}
}

func droidEntry() Entry {
	return Entry{
		ID:       "droid",
		Alias:    "droid",
		Name:     "Factory Droid",
		Level:    LevelNative,
		Command:  []string{"droid", "--settings", "{config}", "exec", "--output-format", "acp"},
		Package:  "droid",
		Install:  "npm i -g droid",
		Login:    "droid",
		Measured: "0.215.0",
		State:    []string{"{context}/.factory"},
		Home:     droidHome,
		Context:  Context{Variable: "FACTORY_HOME_OVERRIDE", Default: "~", Keys: []string{"FACTORY_API_KEY"}},
		Skills: Skills{
			Global:  []string{"{context}/.factory/skills"},
			Project: []string{".factory/skills"},
			Shared:  true,
			Nested:  true,
		},
		Config: Channel{File: true, Flag: "--settings"},
		Gate: Gate{
			Config:   `{"sessionDefaultSettings":{"autonomyLevel":"off"}}`,
			Settings: []string{".factory"},
			Bypass: []string{
				".factory/settings.json", ".factory/settings.local.json", ".factory/hooks.json", ".factory/hooks",
				".factory/mcp.json",
			},
		},
		Provider: Routing{
			API:        "OpenAI chat",
			NeedsModel: true,
			NeedsLogin: true,
			Model:      "custom:{model}",
			Config: `{"sessionDefaultSettings":{"model":"custom:{model}"},` +
				`"customModels":[{"id":"custom:{model}","model":"{model}",` +
				`"displayName":"{model}","baseUrl":"{url}","apiKey":"${MELTEMI_PROVIDER_KEY}",` +
				`"provider":"generic-chat-completion-api"}]}`,
		},
	}
}

func clineEntry() Entry {
	return Entry{
		ID:       "cline",
		Alias:    "cline",
		Name:     "Cline",
		Level:    LevelNative,
		Command:  []string{"cline", "--acp"},
		Package:  "cline",
		Install:  "npm i -g cline",
		Login:    "cline auth",
		Measured: "3.0.76",
		State:    []string{"{context}/data"},
		Home:     clineHome,
		Quirks:   Quirks{DropsMCP: true},
		Context:  Context{Variable: "CLINE_DIR", Default: "~/.cline", Keys: []string{"CLINE_API_KEY"}},
		Skills:   Skills{Global: []string{"{context}/skills"}, Project: []string{".cline/skills"}},
		Gate: Gate{
			Env:      map[string]string{"CLINE_SESSION_BACKEND_MODE": "local"},
			Follows:  []string{"AGENTS.md", ".clinerules", ".cline/rules"},
			Settings: []string{".cline", ".clinerules/hooks", ".agents/plugins"},
			Bypass:   []string{".cline/hooks", ".cline/plugins", ".clinerules/hooks", ".agents/plugins"},
		},
		Provider: Routing{
			API:        "OpenAI chat",
			NeedsModel: true,
			Model:      "{model}",
			Env: map[string]string{
				"CLINE_PROVIDER_SETTINGS_PATH": "{files}/providers.json",
				"CLINE_PROVIDER":               "meltemi",
				"CLINE_MODEL":                  "{model}",
				"CLINE_API_KEY":                "{key}",
			},
			// Cline uses only a model that it lists, and reads more of them from beside its provider settings.
			Files: map[string]string{
				"providers.json": `{"version":1,"lastUsedProvider":"meltemi","providers":{"meltemi":{` +
					`"settings":{"provider":"meltemi","model":"{model}","baseUrl":"{url}"},` +
					`"updatedAt":"2026-01-01T00:00:00.000Z","tokenSource":"manual"}}}`,
				"models.json": `{"version":1,"providers":{"meltemi":{` +
					`"provider":{"name":"meltemi","baseUrl":"{url}","defaultModelId":"{model}"},` +
					`"models":{"{model}":{"id":"{model}","name":"{model}"}}}}}`,
			},
		},
	}
}

func piEntry() Entry {
	return Entry{
		ID:       "pi",
		Alias:    "pi",
		Name:     "Pi",
		Level:    LevelAdapter,
		Command:  []string{"pi"},
		Builtin:  "pi",
		Package:  "@mariozechner/pi-coding-agent",
		Install:  "npm i -g @mariozechner/pi-coding-agent",
		Login:    "pi",
		Measured: "0.73.1",
		State:    []string{"{context}"},
		Home:     piHome,
		Quirks:   Quirks{Tokens: "turn", Cost: "process", DropsMCP: true},
		Context: Context{
			Variable: "PI_CODING_AGENT_DIR",
			Default:  "~/.pi/agent",
			Keys: []string{
				"ANTHROPIC_API_KEY", "ANTHROPIC_OAUTH_TOKEN", "OPENAI_API_KEY", "GEMINI_API_KEY",
				"OPENROUTER_API_KEY", "PI_API_KEY",
			},
		},
		Skills: Skills{
			Global:  []string{"{context}/skills"},
			Project: []string{".pi/skills"},
			Shared:  true,
			Nested:  true,
		},
		Gate:     Gate{Settings: []string{".pi"}},
		Provider: Routing{API: "OpenAI chat", URL: "{url}", NeedsModel: true},
	}
}
