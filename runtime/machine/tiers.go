package machine

import (
	"cmp"
	"strings"

	"meltemi/fleet"
	"meltemi/runtime/project"
	"meltemi/runtime/sandbox"
	"meltemi/sessions"
)

// AddTiers fills in the sandbox that each agent which is ready would get in a project.
func AddTiers(p *project.Project, rows []fleet.Row) {
	onMachine := p.Config.Sandbox.Mode.Obstacle()
	if onMachine == nil {
		onMachine = sandbox.Try()
	}
	for i := range rows {
		row := &rows[i]
		agent, err := p.Fleet.Lookup(row.ID)
		if err != nil || row.State != fleet.Ready {
			continue
		}
		row.Sandbox = string(sessions.TierMeltemi)
		if obstacle := cmp.Or(onMachine, sandbox.Undeclared(&agent.Entry)); obstacle != nil {
			row.Sandbox = string(sessions.TierNone)
			row.SandboxStep = strings.TrimSuffix(obstacle.Reason+"; "+obstacle.Remedy, "; ")
		}
	}
}
