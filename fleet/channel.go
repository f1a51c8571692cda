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
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
)

// Channel is how an agent takes JSON configuration for one launch, with no edit to its own files.
type Channel struct {
	Variable string // holds the JSON itself, or with File its path
	// File puts the JSON in the data folder. Its path also stands for {config} in the command.
	File bool
	// Flag is the option that takes that path, for a command that was written without {config}.
	Flag string
	// Replaces are the files that the agent reads when Variable is unset, whose settings are kept.
	Replaces []string
	// Instructions says that the JSON can name instruction files, in a list of that name.
	Instructions bool
}

// Configure implements agentside.Launcher.
func (l *launcher) Configure(config string) {
	if config != "" {
		l.config = jsonx.Merge(l.config, config)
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
	value := jsonx.Merge(theirs, l.config)
	if c.File {
		dir, err := l.Folder(map[string]string{"settings.json": value})
		if err != nil {
			return err
		}
		value = filepath.Join(dir, "settings.json")
		if c.Flag != "" && !slices.Contains(l.args, "{config}") {
			l.args = slices.Insert(l.args, l.Entry.runnerWords, c.Flag, "{config}")
		}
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

// Folder implements agentside.Launcher. The folder is named after the files' text, so launches share
// it and none changes it. A file that starts with #! is executable.
func (l *launcher) Folder(files map[string]string) (string, error) {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", files))
	dir := filepath.Join(l.fleet.dataDir, "launch", hex.EncodeToString(sum[:8]))
	for name, text := range files {
		path := filepath.Join(dir, name)
		if held, err := os.ReadFile(path); err == nil && string(held) == text {
			continue
		}
		mode := fs.FileMode(0o600)
		if strings.HasPrefix(text, "#!") {
			mode = 0o700
		}
		if err := userfile.Replace(path, []byte(text), mode); err != nil {
			return "", err
		}
	}
	return dir, nil
}
