package vm

import (
	"context"
	"io"

	lua "github.com/yuin/gopher-lua"

	"meltemi/internal/fault"
	"meltemi/internal/scope"
)

// popen is io.popen. A command that is not closed ends with its task.
func (m *VM) popen(L *lua.LState) int {
	p := m.host.ProcessOf(L)
	writing := L.OptString(2, "r") == "w"
	command := p.shell(L.CheckString(1))
	command.MergeStderr = writing
	process, err := scope.Start(command)
	if err != nil {
		return Results(L, lua.LNil, lua.LString(err.Error()))
	}
	var pipe stream
	shown := make(chan struct{})
	m.piped.Store(process, shown)
	go func() {
		defer m.piped.Delete(process)
		defer close(shown)
		if writing {
			_, _ = io.Copy(p.Out, process.Stdout)
		}
		<-process.Exited()
		_, _ = io.WriteString(p.Err, process.Stderr())
	}()
	if writing {
		pipe.writer = process.Stdin
		pipe.waits = true
	} else {
		pipe.read(process.Stdout)
		_ = process.Stdin.Close()
	}
	owner := p.Life
	if owner == nil {
		owner = L.Context()
	}
	disown := context.AfterFunc(owner, func() { endProcess(process) })
	pipe.close = func(ctx context.Context) int {
		defer disown()
		defer endProcess(process)
		_ = process.Stdin.Close()
		if !writing {
			_ = process.Stdout.Close()
		}
		select {
		case <-shown:
			return process.Status()
		case <-ctx.Done():
			return fault.ExitCancelled
		}
	}
	return Results(L, newFile(L, func(*Process) *stream { return &pipe }))
}

// endPiped ends the commands that were left open, and waits until the last of their output is written.
func (m *VM) endPiped() {
	for process, shown := range m.piped.Range {
		endProcess(process.(*scope.Process))
		<-shown.(chan struct{})
	}
}

func endProcess(process *scope.Process) {
	process.Stop(0)
	_ = process.Stdout.Close()
}

// execute is os.execute. The command gets no input, and nothing that it starts outlives it.
func (m *VM) execute(L *lua.LState) int {
	if L.GetTop() == 0 {
		return Results(L, lua.LNumber(1)) // there is a shell
	}
	p := m.host.ProcessOf(L)
	line := L.CheckString(1)
	var status int
	var err error
	m.Await(L, func(ctx context.Context) { status, err = scope.Run(ctx, p.shell(line), p.Out) })
	m.must(L, err)
	return Results(L, lua.LNumber(status))
}
