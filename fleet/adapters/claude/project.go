package claude

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
)

// project is what the adapter hands back to claude of the project files that it was told not to load.
type project struct {
	args []string
	deny []string
}

func readProject(s *agentside.Session) (p project, err error) {
	for _, level := range s.Levels() {
		p.args = append(p.args, "--add-dir="+filepath.Join(s.Root(), level))
	}
	if !s.Trusted {
		s.SwitchedOff(".claude", ".mcp.json")
		return p, nil
	}
	own := filepath.Join(s.MainTree(), ".claude")
	if exists(own) { // its skills, commands and sub-agents are laid out as a plugin's are
		p.args = append(p.args, "--plugin-dir="+own)
	}
	if servers := filepath.Join(s.MainTree(), ".mcp.json"); exists(servers) {
		p.args = append(p.args, "--mcp-config="+servers)
	}
	for _, name := range []string{"settings.json", "settings.local.json"} {
		path := filepath.Join(own, name)
		text, err := userfile.Read(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var file settings
		if err == nil {
			err = jsonx.Unmarshal([]byte(text), &file)
		}
		if err != nil {
			return p, fault.Config.Errorf("the deny rules in %s cannot be read: %w", path, err).Try("correct the file")
		}
		p.deny = append(p.deny, file.Permissions.Deny...)
	}
	return p, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// instructions is what claude would not find by itself: AGENTS.md, and the files that git left out of a worktree.
func instructions(s *agentside.Session) string {
	text := s.Instructions("AGENTS.md") + s.Instructions("CLAUDE.local.md")
	if !exists(filepath.Join(s.Root(), "CLAUDE.md")) && exists(filepath.Join(s.MainTree(), "CLAUDE.md")) {
		text += s.Instructions("CLAUDE.md")
	}
	return text
}

// leakingInstructions lists, as patterns, the files that claude would follow out of an untrusted project.
func leakingInstructions(s *agentside.Session) (patterns []string) {
	for _, level := range s.Levels() {
		for _, name := range []string{"CLAUDE.md", ".claude/CLAUDE.md"} {
			if s.Leaks(filepath.Join(s.Root(), level, name)) {
				patterns = append(patterns, literalPattern(filepath.Join(s.Root(), level, name)))
			}
		}
	}
	return patterns
}

// literalPattern is a glob that matches path, whatever characters it holds.
func literalPattern(path string) string {
	pattern := []rune(filepath.ToSlash(path))
	for i, r := range pattern {
		switch r {
		case '*', '[', ']', '{', '}', '(', ')', '!', '+', '@', '|', '\\':
			pattern[i] = '?'
		}
	}
	return string(pattern)
}
