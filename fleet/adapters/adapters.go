// Package adapters holds the ACP agents that are built into the binary.
package adapters

import (
	"io"
	"maps"
	"slices"

	"meltemi/fleet/adapters/demo"
	"meltemi/internal/fault"
)

var builtin = map[string]func(in io.Reader, out io.Writer) error{
	"demo": demo.Serve,
}

// Role recognises a command line that asks for an adapter: `meltemi adapter NAME`.
func Role(argv []string) (name string, ok bool) {
	if len(argv) == 3 && argv[1] == "adapter" {
		return argv[2], true
	}
	return "", false
}

// Serve speaks ACP on in and out until in ends.
func Serve(name string, in io.Reader, out io.Writer) error {
	serve, ok := builtin[name]
	if !ok {
		return fault.Usage.Errorf("there is no adapter called %q", name).Try("%s", fault.Suggest(name, slices.Sorted(maps.Keys(builtin))))
	}
	return serve(in, out)
}
