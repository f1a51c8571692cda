package commands

func policyVerbs() []*Verb { return nil }
