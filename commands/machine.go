package commands

func machineVerbs() []*Verb { return nil }
