package sessions

import (
	"strings"

	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/jsonx"
)

// deniedByAgent reports whether the update of a failed call says that the agent's own rules stopped it.
func (s *Session) deniedByAgent(update jsonx.Raw) bool {
	if gjson.GetBytes(update, "_meta."+agentside.NeverRanKey).Bool() {
		return true
	}
	words := s.spec.Launch.Quirks.OwnDenial
	return words != "" && strings.HasPrefix(gjson.GetBytes(update, "content.0.content.text").Str, words)
}
