package pi

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"

	"meltemi/internal/fault"
	"meltemi/internal/userfile"
)

// inertSettings are the keys of a project's settings that run nothing, once extensions are off. The
// others include packages, npmCommand, shellPath and shellCommandPrefix, which no flag overrides.
var inertSettings = []string{
	"$schema", "extensions", "skills", "prompts", "themes", "theme", "enableSkillCommands",
	"defaultProvider", "defaultModel", "defaultThinkingLevel", "enabledModels", "thinkingBudgets", "hideThinkingBlock",
	"compaction", "branchSummary", "retry", "steeringMode", "followUpMode", "queueMode", "transport", "images",
	"terminal", "markdown", "warnings", "quietStartup", "collapseChangelog", "doubleEscapeAction", "treeFilterMode",
	"editorPaddingX", "autocompleteMaxVisible", "showHardwareCursor", "lastChangelogVersion",
}

const trustRemedy = "read it, then run `meltemi trust`; or use another agent"

// restraints returns the flags that keep an untrusted project from acting through Pi. They are worked
// out for every start, because the agent may have changed the project.
func (c *conversation) restraints() (flags []string, err error) {
	if c.Trusted {
		return nil, nil
	}
	hasExtensions, err := inspectUntrusted(c.Dir)
	if err != nil {
		return nil, err
	}
	if hasExtensions {
		flags = append(flags, "--no-extensions")
		if !c.toldOff {
			c.Notice("this project is not trusted, so Pi runs without extensions, yours included; `meltemi trust` " +
				"turns them on")
		}
		c.toldOff = true
	}
	for _, name := range []string{"SYSTEM.md", "APPEND_SYSTEM.md"} {
		if path := filepath.Join(c.Dir, ".pi", name); c.Leaks(path) {
			return nil, fault.Refused.Errorf("Pi would send the model %s, and this project is not trusted", path).
				Try(trustRemedy)
		}
	}
	for _, level := range c.Levels() {
		for _, name := range []string{"AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"} {
			if c.Leaks(filepath.Join(c.Root(), level, name)) {
				return append(flags, "--no-context-files"), nil
			}
		}
	}
	return flags, nil
}

// inspectUntrusted looks at what Pi would load from an untrusted dir. It reports whether there are
// extensions to switch off, and refuses settings that cannot be.
func inspectUntrusted(dir string) (hasExtensions bool, err error) {
	_, err = os.Lstat(filepath.Join(dir, ".pi", "extensions"))
	hasExtensions = err == nil
	path := filepath.Join(dir, ".pi", "settings.json")
	text, err := userfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return hasExtensions, nil
	}
	settings := gjson.Parse(text)
	if err != nil || !gjson.Valid(text) || !settings.IsObject() {
		return false, fault.Refused.Errorf("%s cannot be read as settings, and this project is not trusted", path).
			Try("repair or remove it")
	}
	for key := range settings.ForEach {
		if !slices.Contains(inertSettings, key.Str) {
			return false, fault.Refused.Errorf(
				"%s sets %q, which Pi would apply without asking, and this project is not trusted", path, key.Str).
				Try(trustRemedy)
		}
		hasExtensions = hasExtensions || key.Str == "extensions"
	}
	return hasExtensions, nil
}
