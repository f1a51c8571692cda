package agentside

import acp "github.com/coder/acp-go-sdk"

// Select announces an option that takes one of values.
func Select(id string, category acp.SessionConfigOptionCategory, current string, values []string) acp.SessionConfigOption {
	choices := acp.SessionConfigSelectOptionsUngrouped{}
	for _, value := range values {
		choices = append(choices, acp.SessionConfigSelectOption{Name: value, Value: acp.SessionConfigValueId(value)})
	}
	option := acp.NewSessionConfigOptionSelect(acp.SessionConfigValueId(current), acp.SessionConfigSelectOptions{Ungrouped: &choices})
	option.Select.Id, option.Select.Name, option.Select.Category = acp.SessionConfigId(id), id, &category
	return option
}
