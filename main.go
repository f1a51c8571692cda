// Meltemi runs several coding agents at once, under one permission policy.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"meltemi/commands"
	"meltemi/fleet/adapters"
	"meltemi/internal/crash"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/repl"
	"meltemi/runtime/sandbox"
	"meltemi/runtime/store"
	"meltemi/runtime/wire"
	"meltemi/runtime/work"
	"meltemi/scripting"
)

func main() { os.Exit(run()) }

// run picks the role. The process supervisor is chosen earlier still, in package scope.
func run() int {
	console := commands.StandardConsole()
	if name, ok := adapters.Role(os.Args); ok {
		return commands.StatusOf(console.Fail(adapters.Serve(name, os.Stdin, os.Stdout)))
	}
	if len(os.Args) == 4 && os.Args[1] == sandbox.TunnelRole {
		return commands.StatusOf(console.Fail(sandbox.Tunnel(os.Args[2], os.Args[3])))
	}
	paths, err := store.FindPaths()
	if err != nil {
		return commands.StatusOf(console.Fail(err))
	}
	crash.KeepTracesIn(paths.InData("crashes"))
	fronts := scripting.FrontEnds()
	fronts.Shell = repl.Run
	app := commands.NewApp(paths, fronts)
	app.Say = console.Err.Print
	defer app.Daemon.Close()

	ctx, settle := console.GuardOutput(untilSignalled())
	if len(os.Args) == 2 && os.Args[1] == wire.DetachedRole {
		app.RunDetached(ctx)
		return 0
	}
	if len(os.Args) > 1 && os.Args[1] == work.ChoresRole {
		return commands.StatusOf(console.Fail(app.Daemon.Files.DoChores(ctx, fspath.Canonical("."), os.Args[2:])))
	}
	call := app.NewCall(ctx, fspath.Canonical("."))
	call.Console = console
	status := call.Execute(os.Args[1:])
	app.Leave(ctx)
	return settle(status)
}

// untilSignalled returns a context that the first signal to leave cancels. A second one ends the
// process at once, and the supervisors end the agents.
func untilSignalled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		<-signals
		cancel()
		for <-signals == syscall.SIGHUP { // a closing terminal sends several
			continue
		}
		os.Exit(fault.ExitCancelled)
	}()
	return ctx
}
