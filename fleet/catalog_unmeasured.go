package fleet

import "meltemi/fleet/adapters/opencode"

// These are the agents that are described from their documentation alone, and the scripted one.

func cursorEntry() Entry {
	return Entry{
		ID:         "cursor-cli",
		Alias:      "cursor",
		Name:       "Cursor CLI",
		Level:      LevelNative,
		Command:    []string{"agent", "acp"},
		Candidates: []string{"~/.local/bin/cursor-agent"},
		Install:    "curl -fsS https://cursor.com/install | bash",
		Login:      "agent login",
		Models:     []string{"--list-models"},
		Skills:     Skills{Global: []string{"~/.cursor/skills"}, Project: []string{".cursor/skills"}},
		Gate: Gate{
			Settings: []string{".cursor/cli.json", ".cursor/hooks.json", ".cursor/mcp.json"},
			Guarded:  []string{".cursor"},
			Bypass:   []string{".cursor/cli.json", ".cursor/hooks.json"},
		},
	}
}

func kiroEntry() Entry {
	return Entry{
		ID:      "kiro-cli",
		Alias:   "kiro",
		Name:    "Kiro CLI",
		Level:   LevelNative,
		Command: []string{"kiro-cli", "acp"},
		Install: "curl -fsSL https://cli.kiro.dev/install | bash",
		Login:   "kiro-cli login",
		Skills:  Skills{Global: []string{"~/.kiro/skills"}, Project: []string{".kiro/skills"}},
		Gate: Gate{
			Settings: []string{".kiro/settings", ".kiro/agents"},
			Guarded:  []string{".kiro"},
			Bypass:   []string{".kiro/settings", ".kiro/agents"},
		},
	}
}

func kiloEntry() Entry {
	settings := []string{"kilo.json", "kilo.jsonc", ".kilo", "opencode.json", "opencode.jsonc", ".opencode"}
	return Entry{
		ID:      "kilo-code",
		Alias:   "kilo",
		Name:    "Kilo Code",
		Level:   LevelNative,
		Command: []string{"kilo", "acp"},
		Package: "@kilocode/cli",
		Install: "npm i -g @kilocode/cli",
		Login:   "kilo auth login",
		Models:  []string{"models"},
		Skills:  Skills{Global: []string{"~/.kilocode/skills"}, Project: []string{".kilocode/skills"}},
		Config:  Channel{Variable: "KILO_CONFIG_CONTENT"},
		Gate: Gate{
			Step:     opencode.GateKilo,
			Settings: settings,
			Guarded:  []string{".kilocode"},
			Bypass:   settings,
		},
	}
}

func auggieEntry() Entry {
	return Entry{
		ID:      "auggie",
		Alias:   "auggie",
		Name:    "Augment Auggie",
		Level:   LevelNative,
		Command: []string{"auggie", "--acp"},
		Package: "@augmentcode/auggie",
		Install: "npm i -g @augmentcode/auggie",
		Login:   "auggie login",
		Models:  []string{"model", "list"},
		Skills:  Skills{Global: []string{"~/.augment/skills"}, Project: []string{".augment/skills"}},
		Gate: Gate{
			Settings: []string{".augment/settings.json", ".augment/settings.local.json"},
			Guarded:  []string{".augment"},
			Bypass:   []string{".augment/settings.json", ".augment/settings.local.json"},
		},
	}
}

func aiderEntry() Entry {
	return Entry{
		ID:    "aider",
		Alias: "aider",
		Name:  "Aider",
		Level: LevelHeadless,
		Command: []string{
			"aider", "--no-pretty", "--yes-always", "--no-auto-commits", "--no-check-update", "--no-gitignore",
			"--chat-history-file={scratch}/chat.md", "--input-history-file={scratch}/input", "--model={model}",
			"--message={prompt}",
		},
		Builtin: "headless",
		State:   []string{"~/.aider"},
		Install: "uv tool install --python 3.12 aider-chat",
		Levers:  []string{"model"},
		Quirks:  Quirks{DropsMCP: true},
		Gate: Gate{
			Settings: []string{".aider.conf.yml", ".aider.model.settings.yml"},
			Bypass:   []string{".aider.conf.yml", ".aider.model.settings.yml"},
			Dotenv:   true,
		},
		Provider: Routing{
			API:        "OpenAI chat",
			NeedsModel: true,
			Model:      "openai/{model}",
			Env:        map[string]string{"OPENAI_API_BASE": "{url}", "OPENAI_API_KEY": "{key}"},
		},
	}
}

func antigravityEntry() Entry {
	return Entry{
		ID:      "antigravity",
		Alias:   "antigravity",
		Name:    "Antigravity",
		Level:   LevelArtifacts,
		Command: []string{"agy"},
		Install: "curl -fsSL https://antigravity.google/cli/install.sh | bash",
	}
}

func demoEntry() Entry {
	return Entry{
		ID:      Demo,
		Alias:   Demo,
		Name:    "Demo (scripted, no model)",
		Level:   LevelNative,
		Builtin: "demo",
		State:   []string{},
		Quirks:  Quirks{Cost: "process"},
	}
}
