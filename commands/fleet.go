package commands

func fleetVerbs() []*Verb { return nil }

func init() {
	completers["agent"] = func(c *Call, _ func(string) string) (all []Completion) {
		if project, err := c.Daemon.Project(c.Dir); err == nil {
			for _, name := range project.Fleet.Names() {
				all = append(all, Completion{Word: name})
			}
		}
		return all
	}
}
