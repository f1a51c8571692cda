// Package adapters holds the ACP agents that are built into the binary.
package adapters

import (
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/fleet/adapters/claude"
	"meltemi/fleet/adapters/codex"
	"meltemi/fleet/adapters/demo"
	"meltemi/fleet/adapters/headless"
	"meltemi/fleet/adapters/pi"
	"meltemi/internal/fault"
)

var builtin = map[string]func(in io.Reader, out io.Writer) error{
	"claude":   claude.Serve,
	"codex":    codex.Serve,
	"pi":       pi.Serve,
	"headless": headless.Serve,
	"demo":     demo.Serve,
}

// Role recognises a command line that asks for an adapter: `meltemi adapter NAME`, or a copy or
// link of the binary called meltemi-NAME-acp.
func Role(argv []string) (name string, ok bool) {
	program := strings.TrimSuffix(filepath.Base(argv[0]), ".exe")
	name, ok = strings.CutSuffix(strings.TrimPrefix(program, "meltemi-"), "-acp")
	if ok {
		return name, true
	}
	if len(argv) == 3 && argv[1] == "adapter" {
		return argv[2], true
	}
	return "", false
}

// Serve speaks ACP on in and out until in ends.
func Serve(name string, in io.Reader, out io.Writer) error {
	serve, ok := builtin[name]
	if !ok {
		return fault.Usage.Errorf("there is no adapter called %q", name).
			Try("%s", fault.Suggest(name, slices.Sorted(maps.Keys(builtin))))
	}
	return serve(in, out)
}
