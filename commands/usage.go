package commands

func usageVerbs() []*Verb { return nil }
