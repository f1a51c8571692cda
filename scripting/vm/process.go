package vm

import (
	"context"
	"io"
	"path/filepath"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"meltemi/internal/scope"
)

// Process is what Lua code takes for its process: its folder and its standard streams. One VM may
// run code for several at once.
type Process struct {
	Dir      string
	In       io.Reader // nil is empty
	Out, Err io.Writer
	Print    func(line string)
	// Life, if set, ends the commands that its code leaves open. Otherwise each ends with its task.
	Life context.Context

	// The VM's lock guards these.
	stdin  *stream
	input  lua.LValue
	output lua.LValue
}

func (p *Process) path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.Dir, path)
}

// shell is the command that runs a line in the process's folder.
func (p *Process) shell(line string) scope.Command {
	command := scope.Shell(line)
	command.Dir = p.Dir
	return command
}

func (p *Process) standardInput() *stream {
	if p.stdin == nil {
		p.stdin = &stream{}
		p.stdin.read(strings.NewReader(""))
		if p.In != nil {
			p.stdin.read(p.In)
		}
	}
	return p.stdin
}
