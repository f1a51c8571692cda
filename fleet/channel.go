package fleet

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
)

// Channel is how an agent takes JSON configuration for one launch, with no edit to its own files.
type Channel struct {
	Variable string `toml:"variable"` // holds the JSON itself, or with File its path
	// File puts the JSON in the data folder. Its path also stands for {config} in the command.
	File bool `toml:"file"`
	// Replaces are the files that the agent reads when Variable is unset, whose settings are kept.
	Replaces []string `toml:"replaces"`
	// Instructions says that the JSON can name instruction files, in a list of that name.
	Instructions bool `toml:"instructions"`
}

// configure adds to the JSON that the agent will be given.
func (l *launcher) configure(config string) {
	if config != "" {
		l.config = mergeJSON(gjson.Parse(l.config), gjson.Parse(config))
	}
}

// deliverConfig lays that JSON over whatever the user already gives the agent the same way.
func (l *launcher) deliverConfig() error {
	if l.config == "" {
		return nil
	}
	c := l.Entry.Config
	theirs, source, err := c.existing(l.vars)
	if err != nil {
		return err
	}
	theirs = cmp.Or(strings.TrimSpace(theirs), "{}")
	if !jsonx.Valid([]byte(theirs)) || theirs[0] != '{' {
		return fault.Config.Errorf("%s is not a JSON object, so Meltemi cannot add its settings for %s",
			source, l.Entry.Name).
			Try("make it plain JSON, without comments or trailing commas")
	}
	value := mergeJSON(gjson.Parse(theirs), gjson.Parse(l.config))
	if c.File {
		dir, err := l.fleet.launchFolder(map[string]string{"settings.json": value})
		if err != nil {
			return err
		}
		value = filepath.Join(dir, "settings.json")
		for i, arg := range l.args {
			if arg == "{config}" {
				l.args[i] = value
			}
		}
	}
	if c.Variable != "" {
		l.vars.set(c.Variable, value)
	}
	return nil
}

// existing returns the JSON that the agent would get from this channel without Meltemi, and where it is from.
func (c Channel) existing(env environ) (text, source string, err error) {
	if !c.File {
		return env.get(c.Variable), c.Variable, nil
	}
	paths := c.Replaces
	if path := env.get(c.Variable); path != "" {
		paths = []string{path}
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) { // another system's
			continue
		}
		if text, err := userfile.Read(path); !errors.Is(err, fs.ErrNotExist) {
			return text, path, err
		}
	}
	return "", "", nil
}

// launchFolder returns a folder that holds files. It is named after their text, so launches share
// it and none changes it.
func (f *Fleet) launchFolder(files map[string]string) (string, error) {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", files))
	dir := filepath.Join(f.dataDir, "launch", hex.EncodeToString(sum[:8]))
	for name, text := range files {
		path := filepath.Join(dir, name)
		if held, err := os.ReadFile(path); err == nil && string(held) == text {
			continue
		}
		if err := userfile.Replace(path, []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	return dir, nil
}

// mergeJSON merges objects, joins lists, and otherwise takes top. Keys keep their order, with top's
// last: of an agent's permission rules, the last that matches wins.
func mergeJSON(base, top gjson.Result) string {
	var members []string
	switch {
	case base.IsArray() && top.IsArray():
		for _, item := range append(base.Array(), top.Array()...) {
			members = append(members, item.Raw)
		}
		return "[" + strings.Join(members, ",") + "]"
	case !base.IsObject() || !top.IsObject():
		return top.Raw
	}
	below := base.Map()
	above := top.Map()
	for key, value := range base.ForEach {
		if _, replaced := above[key.Str]; !replaced {
			members = append(members, key.Raw+":"+value.Raw)
		}
	}
	for key, value := range top.ForEach {
		members = append(members, key.Raw+":"+mergeJSON(below[key.Str], value))
	}
	return "{" + strings.Join(members, ",") + "}"
}

// inJSON escapes text for the inside of a JSON string. Braces are escaped too: OpenCode replaces
// {env:NAME} and {file:PATH} before it parses.
func inJSON(text string) string {
	quoted, _ := jsonx.Marshal(text)
	return strings.ReplaceAll(string(quoted[1:len(quoted)-1]), "{", `\u007b`)
}
