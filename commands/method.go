package commands

import "meltemi/internal/fault"

func methodVerbs() []*Verb { return nil }

// taskWork returns the prompt for one task of a change, and the message of its commit.
func taskWork(_ *Call, change, _ string) (prompt, message string, err error) {
	return "", "", fault.NotFound.Errorf("there is no change %q", change).Try("`changes` lists them")
}
