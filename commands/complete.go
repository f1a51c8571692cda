package commands

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"meltemi/commands/view"
	"meltemi/sessions/grant"
)

// completer lists the values of one kind of parameter. given returns another parameter of the
// line being typed, by name.
type completer func(c *Call, given func(name string) string) []Completion

// completers are the kinds that a `complete` tag may name, beside "file". Each group of verbs adds its own.
var completers = map[string]completer{
	"session": func(c *Call, _ func(string) string) (all []Completion) {
		recent, _ := c.Daemon.Store.List(c.Root(), listLimit)
		seen := map[string]bool{}
		for _, s := range recent {
			if !seen[s.Name] {
				all = append(all, Completion{s.Name, s.Agent + ", " + string(s.State)})
				seen[s.Name] = true
			}
		}
		return all
	},
	"checkpoint": completeCheckpoints,
	"grant": func(*Call, func(string) string) (all []Completion) {
		for _, bundle := range grant.Bundles {
			all = append(all, Completion{bundle.Name, bundle.Opens})
		}
		return all
	},
	"request": func(c *Call, _ func(string) string) (all []Completion) {
		pending, _ := c.Daemon.Store.Pending(c.Root())
		for _, r := range pending {
			all = append(all, Completion{strconv.Itoa(r.ID), r.Name + " wants to " + r.Title})
		}
		return all
	},
}

func (c *Call) complete(verb *Verb, p Param, params any, typed string) ([]string, cobra.ShellCompDirective) {
	if p.Complete == "file" {
		return nil, cobra.ShellCompDirectiveDefault
	}
	var candidates []Completion
	for _, value := range p.Enum {
		candidates = append(candidates, Completion{Word: value})
	}
	if list := completers[p.Complete]; list != nil {
		candidates = list(c, func(name string) string {
			for _, other := range verb.Params() {
				if other.Name == name && other.List() && other.in(params).Len() > 0 {
					return other.in(params).Index(0).String()
				} else if other.Name == name && !other.List() {
					return other.in(params).String()
				}
			}
			return ""
		})
	}
	var earlier string
	if p.Comma {
		earlier = typed[:strings.LastIndex(typed, ",")+1]
	}
	var words []string
	for _, candidate := range candidates {
		if word := earlier + string(view.Visible(candidate.Word).Fit(200)); strings.HasPrefix(word, typed) {
			words = append(words, cobra.CompletionWithDesc(word, string(view.Visible(candidate.Description).Fit(70))))
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
