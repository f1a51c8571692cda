// Meltemi runs several coding agents at once, under one permission policy.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"meltemi/commands"
	"meltemi/fleet/adapters"
	"meltemi/internal/fault"
	"meltemi/repl"
	"meltemi/runtime"
	"meltemi/scripting"
)

func main() { os.Exit(run()) }

// run picks the role. The process supervisor is chosen earlier still, in package scope.
func run() int {
	console := commands.StandardConsole()
	if name, ok := adapters.Role(os.Args); ok {
		return commands.StatusOf(console.Fail(adapters.Serve(name, os.Stdin, os.Stdout)))
	}
	paths, err := runtime.FindPaths()
	if err != nil {
		return commands.StatusOf(console.Fail(err))
	}
	app := &commands.App{Daemon: runtime.NewDaemon(paths), Shell: repl.Run, Say: console.Err.Print}
	app.Daemon.Methods = app.Method
	drain := scripting.Install(app)
	defer app.Daemon.Close()

	ctx, settle := console.GuardOutput(untilSignalled())
	if len(os.Args) == 2 && os.Args[1] == runtime.DetachedRole {
		app.RunDetached(ctx)
		return 0
	}
	call := app.NewCall(ctx, runtime.Canonical("."))
	call.Console = console
	status := call.Execute(os.Args[1:])
	app.Leave(ctx, drain)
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
