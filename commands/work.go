package commands

func workVerbs() []*Verb { return nil }
