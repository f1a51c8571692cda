// Package wire is the socket's protocol, from both ends: JSON-RPC whose methods are the verbs.
package wire

import (
	"errors"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/rpc"
	"meltemi/runtime/access"
	"meltemi/sessions"
)

// Version is the version of the socket's contract: its methods, parameters and events.
const Version = 1

const (
	methodInitialize = "initialize"
	methodEvent      = "event"

	// MethodWatch lasts until either side leaves. It brings a Change for each live session of the
	// process that is called, and another whenever one changes.
	MethodWatch  = "meltemi/watch"
	methodChange = "meltemi/change"
	// methodStarted is a notification that some process has begun to listen.
	methodStarted = "meltemi/started"
	// methodPrincipal is a notification that adds an access.Principal to the connection's.
	methodPrincipal = "meltemi/principal"
)

// Hello is the parameters of initialize. They hold for every call on the connection.
type Hello struct {
	Version   int    `json:"version,omitzero" help:"the newest contract version that the client speaks"`
	Dir       string `json:"dir,omitzero" help:"the folder that verbs run in; by default the daemon's own"`
	Events    bool   `json:"events,omitzero" help:"send event notifications while verbs run"`
	Attended  bool   `json:"attended,omitzero" help:"a person sees those events, so requests wait for them"`
	Forwarded bool   `json:"forwarded,omitzero" help:"set by meltemi itself when it relays a verb to a session's owner"`
	access.Principal
}

// Welcome is the answer to initialize.
type Welcome struct {
	Version int    `json:"version"` // the contract version that both sides will speak
	Meltemi string `json:"meltemi"`
	Process
}

// Origin is where a call comes from, as far as that can cross a socket.
type Origin struct {
	Principal access.Principal
	Dir       string // canonical
	// Sink gets the events of the work as it happens; nil when nobody watches.
	Sink sessions.Sink
	// Attended says that a person sees those events and can answer requests.
	Attended bool
	// Changes gets what MethodWatch brings.
	Changes func(Change)

	// Remote says that the call came over a socket, so this process is not one of the caller's own.
	Remote bool
	// Forwarded says that another meltemi sent the call to this one, so it goes no further.
	Forwarded bool
	// Gone is closed once a remote caller can no longer be answered.
	Gone <-chan struct{}
}

// Change is the state of a session at one moment.
type Change struct {
	Summary sessions.Summary `json:"summary"`
	Log     sessions.Log     `json:"log"`
	// Offered are its waiting requests, if its owner has no terminal to show them on.
	Offered []sessions.Request `json:"offered,omitempty"`
}

// wireFault is a fault in the data of a JSON-RPC error.
type wireFault struct {
	fault.Error
	Done jsonx.Raw `json:"done,omitzero"`
}

func toWire(err error) error {
	var protocol *rpc.Error
	if err == nil || errors.As(err, &protocol) {
		return err
	}
	wire := wireFault{Error: *fault.From(err)}
	if wire.Error.Done != nil {
		wire.Done, _ = jsonx.Marshal(wire.Error.Done)
	}
	data, _ := jsonx.Marshal(wire)
	return &rpc.Error{Code: wire.Code, Message: wire.Message, Data: data}
}

func fromWire(err error) error {
	var protocol *rpc.Error
	var wire wireFault
	if !errors.As(err, &protocol) || jsonx.Unmarshal(protocol.Data, &wire) != nil || wire.Kind == "" {
		return err
	}
	if wire.Done != nil {
		wire.Error.Done = wire.Done
	}
	return &wire.Error
}
