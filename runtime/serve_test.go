package runtime

import (
	"context"
	"testing"

	"meltemi/internal/crash"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/runtime/wire"
)

func TestAPanicInAClientsCallSparesTheOwnersSessions(t *testing.T) {
	r := newRig(t)
	traces := r.folder()
	crash.KeepTracesIn(traces)
	r.daemon.config.Verbs = func(context.Context, *Daemon, Caller, string, jsonx.Raw) (any, error) { panic("boom") }
	r.open(Options{Name: "s"})
	r.enqueue("hold\nsay survived")
	release := r.agent.AwaitHold()

	server, err := r.daemon.Listen()
	r.check(err)
	err = wire.Call{From: r.caller.Origin, Method: "buggy"}.Forward(t.Context(), server.Endpoint())
	r.fails(err, fault.Bug, traces)

	release()
	result, err := r.find("s").Wait(t.Context(), WaitRequest{})
	r.check(err)
	r.equal("text", result.Text, "survived")
}
