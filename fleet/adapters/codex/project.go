package codex

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/fault"
	"meltemi/internal/userfile"
)

// mcpServer is an entry of codex's mcp_servers, without the keys that pre-approve tools.
type mcpServer struct {
	Enabled       *bool             `json:"enabled,omitzero" toml:"enabled"`
	Command       string            `json:"command,omitzero" toml:"command"`
	Args          []string          `json:"args,omitempty" toml:"args"`
	Env           map[string]string `json:"env,omitempty" toml:"env"`
	Inherit       []any             `json:"env_vars,omitempty" toml:"env_vars"`
	Dir           string            `json:"cwd,omitzero" toml:"cwd"`
	URL           string            `json:"url,omitzero" toml:"url"`
	Headers       map[string]string `json:"http_headers,omitempty" toml:"http_headers"`
	EnvHeaders    map[string]string `json:"env_http_headers,omitempty" toml:"env_http_headers"`
	TokenVariable string            `json:"bearer_token_env_var,omitzero" toml:"bearer_token_env_var"`
	Only          []string          `json:"enabled_tools,omitzero" toml:"enabled_tools"`
	Except        []string          `json:"disabled_tools,omitzero" toml:"disabled_tools"`
	StartWait     float64           `json:"startup_timeout_sec,omitzero" toml:"startup_timeout_sec"`
	ToolWait      float64           `json:"tool_timeout_sec,omitzero" toml:"tool_timeout_sec"`
	Approval      string            `json:"default_tools_approval_mode,omitzero" toml:"-"`
}

// project is what applies of a trusted project's .codex folder, which codex itself is told not to load.
type project struct {
	servers map[string]mcpServer
	rules   []string
}

func readProject(s *agentside.Session) (project, error) {
	file := struct {
		Servers map[string]mcpServer `toml:"mcp_servers"`
	}{map[string]mcpServer{}}
	if !s.Trusted {
		s.SwitchedOff(".codex", ".agents/skills")
		return project{servers: file.Servers}, nil
	}
	own := filepath.Join(s.MainTree(), ".codex")
	path := filepath.Join(own, "config.toml")
	text, err := userfile.Read(path)
	if err == nil {
		_, err = toml.Decode(text, &file)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return project{}, fault.Config.Errorf("%s cannot be read: %w", path, err).Try("correct the file")
	}
	return project{file.Servers, ruleFiles(own)}, nil
}

// skillSwitch is an entry of codex's skills.config.
type skillSwitch struct {
	Path    string `json:"path"`
	Enabled bool   `json:"enabled"`
}

// skillsOff switches off the skills of an untrusted project, which codex loads however it is marked.
// The list replaces the user's own, so it repeats what they have switched off.
func (c *conversation) skillsOff(ctx context.Context) (off []skillSwitch, err error) {
	if c.Trusted {
		return nil, nil
	}
	var answer struct {
		Folders []struct {
			Skills []struct {
				skillSwitch
				Scope string `json:"scope"`
			} `json:"skills"`
		} `json:"data"`
	}
	err = c.server.call(ctx, "skills/list", map[string][]string{"cwds": {c.Dir}}, &answer)
	for _, folder := range answer.Folders {
		for _, skill := range folder.Skills {
			if skill.Scope == "repo" || !skill.Enabled {
				off = append(off, skillSwitch{Path: skill.Path})
			}
		}
	}
	return off, err
}

// ruleFiles lists the rule files of one of codex's configuration folders.
func ruleFiles(dir string) (files []string) {
	entries, _ := os.ReadDir(filepath.Join(dir, "rules"))
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".rules" {
			files = append(files, filepath.Join(dir, "rules", entry.Name()))
		}
	}
	return files
}

// forbidden says why the project's rules forbid script, if they do. codex judges, one simple
// command at a time; its "allow" counts for nothing here, and rules that it cannot read forbid all.
func (c *conversation) forbidden(ctx context.Context, script string) string {
	if len(c.rules) == 0 {
		return ""
	}
	check := []string{"execpolicy", "check"}
	for _, file := range c.rules {
		check = append(check, "--rules="+file)
	}
	for _, words := range simpleCommands(script) {
		said, status, err := c.Run(ctx, append(append(check, "--"), words...)...)
		if err != nil || status != 0 {
			return "the project's .codex/rules cannot be checked: " + strings.TrimSpace(said)
		}
		for line := range strings.Lines(said) { // warnings may come first
			if strings.HasPrefix(line, "{") && gjson.Get(line, "decision").Str == "forbidden" {
				return "the project's .codex/rules forbid " + strings.Join(words, " ")
			}
		}
	}
	return ""
}
