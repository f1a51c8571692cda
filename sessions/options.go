package sessions

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"meltemi/internal/jsonx"
)

// The categories that ACP gives to options.
const (
	categoryModel  = "model"
	categoryEffort = "thought_level"
	categoryMode   = "mode"
	typeToggle     = "boolean"
)

// Option is a setting that an agent announces for a session.
type Option struct {
	ID       string   `json:"id"`
	Name     string   `json:"name,omitzero"`
	Category string   `json:"category,omitzero"`
	Type     string   `json:"type"`
	Current  string   `json:"current,omitzero"`
	Values   []Choice `json:"values"`
	// Locked marks an option that bears on whether the agent asks, and so is never changed.
	Locked bool `json:"locked,omitzero"`

	legacy bool // stands for a `models` list, which is set with session/set_model
}

// Choice is one value of an option.
type Choice struct {
	Value string `json:"value"`
	Name  string `json:"name,omitzero"`
}

// Words lists the option's values.
func (o Option) Words() []string {
	words := make([]string, len(o.Values))
	for i, choice := range o.Values {
		words[i] = choice.Value
	}
	return words
}

func (o Option) offers(value string) bool { return slices.Contains(o.Words(), value) }

// Options are all that an agent announces, in its order. A published list is never changed.
type Options []Option

// Of returns the options of a lever's category. A lever can be set only if there is exactly one.
func (all Options) Of(lever Lever) (found Options) {
	for _, option := range all {
		if option.Category == lever.category {
			found = append(found, option)
		}
	}
	return found
}

// Find returns the option with an id. Failing that, "model" and "effort" name the levers' options.
func (all Options) Find(id string) (Option, bool) {
	if option, found := all.byID(id); found {
		return option, true
	}
	for _, lever := range levers {
		if found := all.Of(lever); id == lever.Name && len(found) == 1 {
			return found[0], true
		}
	}
	return Option{}, false
}

func (all Options) byID(id string) (Option, bool) {
	if i := slices.IndexFunc(all, func(o Option) bool { return o.ID == id }); i >= 0 {
		return all[i], true
	}
	return Option{}, false
}

func (all Options) ids() []string {
	ids := make([]string, len(all))
	for i, option := range all {
		ids[i] = option.ID
	}
	return ids
}

// Current returns a lever's value, or nothing unless exactly one option stands for it.
func (all Options) Current(lever Lever) string {
	if found := all.Of(lever); len(found) == 1 {
		return found[0].Current
	}
	return ""
}

// optionSet is what the agent last announced about its options. The session's lock guards it.
type optionSet struct {
	all       Options // announced, and then legacy if nothing there is of its category
	announced Options
	legacy    *Option
	mode      string // from the legacy modes, which an agent may report beside a mode option
	revision  int    // counts the announcements that carried options
	governs   bool   // the levers are verified; until then, the session has run with no model
	// settled holds the levers that the launch itself settled, which the agent need not announce.
	settled Settings

	// guarded is the state before the first change since the last prompt, whose gate the next prompt must find unmoved.
	guarded *optionSet

	changes  int   // calls of SetOption that wait or run
	changing bool  // one of them runs
	admitted *Turn // the latest turn that got past them
}

// announce takes the answer that opened the conversation, or an update about options or mode.
// What raw does not mention stays as it was.
func (o *optionSet) announce(raw jsonx.Raw) {
	said := gjson.ParseBytes(raw)
	if list := said.Get("configOptions"); list.IsArray() {
		o.announced = nil
		o.revision++
		for _, option := range list.Array() {
			if option.Get("id").Str != "" {
				o.announced = append(o.announced, readOption(option))
			}
		}
	}
	if models := said.Get("models"); models.IsObject() {
		o.legacy = &Option{
			ID: ModelLever.Name, Name: "Model", Category: categoryModel, Type: "select", legacy: true,
			Current: models.Get("currentModelId").Str, Values: readChoices(models.Get("availableModels"), "modelId"),
		}
	}
	o.mode = cmp.Or(said.Get("modes.currentModeId").Str, said.Get("currentModeId").Str, o.mode)
	o.merge()
}

func (o *optionSet) merge() {
	o.all = o.announced
	if o.legacy == nil || len(o.announced.Of(ModelLever)) > 0 {
		return
	}
	legacy := *o.legacy
	if _, taken := o.announced.byID(legacy.ID); taken {
		legacy.ID = "models"
	}
	o.all = append(slices.Clip(o.announced), legacy)
}

func readOption(said gjson.Result) Option {
	option := Option{
		ID: said.Get("id").Str, Name: said.Get("name").Str, Category: said.Get("category").Str,
		Type: cmp.Or(said.Get("type").Str, "select"), Current: said.Get("currentValue").String(),
		Values: readChoices(said.Get("options"), "value"),
	}
	if option.Type == typeToggle {
		option.Values = []Choice{{Value: "true"}, {Value: "false"}}
	}
	option.Locked = bearsOnGate(option, said.Get("description").Str)
	return option
}

// readChoices takes a list of values, or of groups of them.
func readChoices(list gjson.Result, key string) (choices []Choice) {
	for _, item := range list.Array() {
		members := []gjson.Result{item}
		if group := item.Get("options"); group.IsArray() {
			members = group.Array()
		}
		for _, member := range members {
			if value := member.Get(key); value.Type == gjson.String {
				choices = append(choices, Choice{value.Str, member.Get("name").Str})
			}
		}
	}
	return choices
}

// gateWords mark an option wherever they appear in it; gateNames, only in its id, name and category.
var (
	gateWords = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)approv|permission|yolo|bypass|sandbox|accept.?(edits|all)|full.?(access|auto)|` +
			`auto.?(run|accept|edit|exec|pilot|apply|allow|confirm)|(without|never|don.?t|no).?(ask|confirm|prompt)`)
	})
	gateNames = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)allow|permit|autonom|trust|unsafe|danger|confirm|unattended|(^|[^a-z])ask`)
	})
)

// bearsOnGate errs towards yes: ACP has a category for modes, but none for approving by oneself.
func bearsOnGate(o Option, description string) bool {
	switch {
	case o.Category == categoryModel || o.Category == categoryEffort:
		return false
	case o.Category == categoryMode || strings.EqualFold(o.ID, categoryMode):
		return true
	}
	names := o.ID + "\n" + o.Name + "\n" + o.Category
	return gateNames().MatchString(names) ||
		gateWords().MatchString(names+"\n"+description+"\n"+strings.Join(o.Words(), "\n"))
}

func (o *optionSet) currentMode() string {
	i := slices.IndexFunc(o.all, func(option Option) bool { return option.Category == categoryMode })
	if i >= 0 && o.mode == "" {
		return o.all[i].Current
	}
	return o.mode
}

// gateMove describes how the mode, or a locked option, differs from before. It is empty if none does.
func (o *optionSet) gateMove(before *optionSet) string {
	for _, was := range before.all {
		if now, still := o.all.byID(was.ID); was.Locked && still && now.Current != was.Current {
			return fmt.Sprintf("%s from %q to %q", was.ID, was.Current, now.Current)
		}
	}
	was := before.currentMode()
	now := o.currentMode()
	if now != was && now != "" {
		return fmt.Sprintf("mode from %q to %q", was, now)
	}
	return ""
}

func (o *optionSet) governing(lever Lever) string {
	if !o.governs {
		return ""
	}
	return cmp.Or(o.all.Current(lever), *lever.in(&o.settled))
}

func (o *optionSet) model() string  { return o.governing(ModelLever) }
func (o *optionSet) effort() string { return o.governing(EffortLever) }

// Options lists what the agent announces now.
func (s *Session) Options() Options { return s.optionsNow().all }

func (s *Session) optionsNow() optionSet {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.options
}
