package commands

func skillVerbs() []*Verb { return nil }
