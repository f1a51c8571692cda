package agentside

import (
	"slices"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/internal/fault"
	"meltemi/internal/prose"
)

// The ids of the two levers.
const (
	ModelOption  = "model"
	EffortOption = "effort"
)

// Select announces an option that takes one of values.
func Select(
	id string, category acp.SessionConfigOptionCategory, current string, values []string,
) acp.SessionConfigOption {
	choices := acp.SessionConfigSelectOptionsUngrouped{}
	for _, value := range values {
		choices = append(choices, acp.SessionConfigSelectOption{Name: value, Value: acp.SessionConfigValueId(value)})
	}
	option := acp.NewSessionConfigOptionSelect(acp.SessionConfigValueId(current),
		acp.SessionConfigSelectOptions{Ungrouped: &choices})
	option.Select.Id = acp.SessionConfigId(id)
	option.Select.Name = id
	option.Select.Category = &category
	return option
}

// Levers is a conversation's model and effort, and what else is on offer.
type Levers struct {
	Model, Effort   string
	Models, Efforts []string // no efforts means that the model takes none
}

// Options announces the levers. A current value is always among the choices, even one that the CLI did not list.
func (l Levers) Options() []acp.SessionConfigOption {
	options := []acp.SessionConfigOption{
		Select(ModelOption, acp.SessionConfigOptionCategoryModel, l.Model, including(l.Models, l.Model)),
	}
	if len(l.Efforts) > 0 {
		options = append(options,
			Select(EffortOption, acp.SessionConfigOptionCategoryThoughtLevel, l.Effort, including(l.Efforts, l.Effort)))
	}
	return options
}

// Check refuses an option or a value that Options does not announce.
func (l Levers) Check(id, value string) error {
	var offered []string
	switch {
	case id == ModelOption:
		offered = including(l.Models, l.Model)
	case id == EffortOption && len(l.Efforts) > 0:
		offered = including(l.Efforts, l.Effort)
	default:
		return fault.Usage.Errorf("there is no option %q for model %s", id, l.Model).
			Try("set one of the options that were announced")
	}
	if !slices.Contains(offered, value) {
		return fault.Usage.Errorf("%s cannot be %q", id, value).Try("use one of: %s", prose.List(offered))
	}
	return nil
}

func including(values []string, value string) []string {
	if slices.Contains(values, value) {
		return values
	}
	return append(slices.Clip(values), value)
}
