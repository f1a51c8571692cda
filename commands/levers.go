package commands

func leverVerbs() []*Verb { return nil }
