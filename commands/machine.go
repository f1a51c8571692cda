package commands

import (
	"meltemi/internal/fault"
	"meltemi/sessions"
)

func machineVerbs() []*Verb { return nil }

func nativeSessions(_ *Call, agent string) ([]sessions.Summary, error) {
	return nil, fault.Refused.Errorf("%s cannot list its sessions", agent).Try("leave out --native")
}
