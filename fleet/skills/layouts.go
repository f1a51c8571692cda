package skills

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/BurntSushi/toml"
	"github.com/tidwall/gjson"
)

// claudePlugins reads Claude Code's record of installations, which has one entry for each scope.
func claudePlugins(home string) (plugins []Plugin, err error) {
	record, err := readJSON(filepath.Join(home, "plugins", "installed_plugins.json"))
	markets, _ := readJSON(filepath.Join(home, "plugins", "known_marketplaces.json"))
	for id, entries := range record.Get("plugins").ForEach {
		for _, entry := range entries.Array() {
			p := Plugin{
				ID: id.Str, Version: entry.Get("version").Str, Path: entry.Get("installPath").Str,
				Scope: cmp.Or(entry.Get("scope").Str, "user"), Project: entry.Get("projectPath").Str,
			}
			// A plugin of a marketplace on this disk is read where it is, not from the cache.
			_, name, _ := strings.Cut(p.ID, "@")
			market := markets.Get(gjson.Escape(name) + ".source")
			inside := entry.Get("entryDeclarations.relativeSource").Str
			folder := filepath.Join(market.Get("path").Str, inside)
			if market.Get("source").Str == "directory" && inside != "" {
				if _, err := os.Stat(folder); err == nil {
					p.Path = folder
				}
			}
			p.Enabled = claudeEnables(home, p)
			p.uninstall = []string{"plugin", "uninstall", "--scope=" + p.Scope, "--", p.ID}
			files := p.open(".claude-plugin")
			p.Commands = files.documents("commands")
			p.Subagents = files.documents("agents")
			plugins = append(plugins, p)
		}
	}
	return plugins, err
}

// claudeEnables follows the settings from the user's to the project's local ones; the last to speak decides.
func claudeEnables(home string, p Plugin) bool {
	files := []string{filepath.Join(home, "settings.json")}
	if p.Project != "" {
		files = append(files, filepath.Join(p.Project, ".claude", "settings.json"),
			filepath.Join(p.Project, ".claude", "settings.local.json"))
	}
	enabled := p.Scope == "managed"
	for _, path := range files {
		settings, _ := readJSON(path)
		if said := settings.Get("enabledPlugins." + gjson.Escape(p.ID)); said.Exists() {
			enabled = said.Type != gjson.False
		}
	}
	return enabled
}

// codexPlugins reads the [plugins] table of Codex's configuration, and finds each entry in its cache.
func codexPlugins(home string) (plugins []Plugin, err error) {
	path := filepath.Join(home, "config.toml")
	text, err := readIfThere(path)
	if err != nil {
		return nil, err
	}
	var config struct {
		Plugins map[string]struct{ Enabled *bool }
	}
	if _, err := toml.Decode(text, &config); err != nil {
		return nil, unreadable(path, "it is not valid TOML") // the parser's words could quote a key that the file holds
	}
	for id, entry := range config.Plugins {
		name, market, _ := strings.Cut(id, "@")
		p := Plugin{
			ID:        id,
			Scope:     "user",
			Enabled:   entry.Enabled == nil || *entry.Enabled,
			uninstall: []string{"plugin", "remove", "--", id},
		}
		if filepath.IsLocal(market) && filepath.IsLocal(name) {
			p.Path, p.Version = newestFolder(filepath.Join(home, "plugins", "cache", market, name))
		}
		p.Apps = p.open(".codex-plugin", ".claude-plugin").keys("apps", ".app.json")
		plugins = append(plugins, p)
	}
	return plugins, nil
}

func newestFolder(dir string) (path, name string) {
	entries, _ := os.ReadDir(dir)
	var newest time.Time
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() && !info.ModTime().Before(newest) {
			path = filepath.Join(dir, entry.Name())
			name = entry.Name()
			newest = info.ModTime()
		}
	}
	return path, name
}
