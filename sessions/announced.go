package sessions

import (
	"bytes"
	"os"
	"slices"

	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
)

// Announced is the path of a cache: the options that one agent last announced, without their
// current values. It lets completion work without starting the agent.
type Announced string

// Read returns nothing for a cache that is missing or damaged.
func (a Announced) Read() (all Options) {
	if text, err := os.ReadFile(string(a)); err != nil || jsonx.Unmarshal(text, &all) != nil {
		return nil
	}
	return all
}

// Write replaces the cache if all differs from it. A failure only costs completions.
func (a Announced) Write(all Options) {
	if a == "" || len(all) == 0 {
		return
	}
	all = slices.Clone(all)
	for i := range all {
		all[i].Current = ""
	}
	encoded, err := jsonx.Marshal(all)
	if cached, _ := os.ReadFile(string(a)); err == nil && !bytes.Equal(cached, encoded) {
		_ = userfile.Replace(string(a), encoded, 0o600)
	}
}

func (s *Session) rememberOptions() { s.config.Announced.Write(s.Options()) }

// WriteModels replaces only the models in the cache.
func (a Announced) WriteModels(models []Choice) {
	all := a.Read()
	i := slices.IndexFunc(all, func(o Option) bool { return o.Category == categoryModel })
	if i < 0 {
		i = len(all)
		all = append(all, Option{ID: ModelLever.Name, Category: categoryModel, Type: "select"})
	}
	all[i].Values = models
	a.Write(all)
}
