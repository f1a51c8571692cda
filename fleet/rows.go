package fleet

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/jsonx"
)

// Row describes one agent or profile, as it is on this machine now.
type Row struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Alias  string `json:"alias,omitzero"`
	Source Source `json:"source"`
	Agent  string `json:"agent,omitzero"` // that a profile launches
	Level  Level  `json:"level"`          // as declared
	// Verified is the level that the last `conform` confirmed; null if it failed or never ran.
	Verified    *Level       `json:"verified_level"`
	Conformance *Conformance `json:"conformance,omitzero"`
	Detection
	// Sandbox is the tier of a session with its own tree, and SandboxStep leads to a better one. Rows leaves both to
	// its caller.
	Sandbox     string      `json:"sandbox,omitzero"`
	SandboxStep string      `json:"sandbox_step,omitzero"`
	Problem     string      `json:"problem,omitzero"` // why it is not ready
	Remedy      string      `json:"remedy,omitzero"`
	Default     bool        `json:"default,omitzero"`
	Overrides   bool        `json:"overrides,omitzero"`
	Linked      bool        `json:"linked,omitzero"`
	Command     []string    `json:"command,omitempty"`
	Login       string      `json:"login,omitzero"`
	Variable    string      `json:"context_variable,omitzero"`
	Context     string      `json:"context,omitzero"`
	Levers      []string    `json:"levers,omitempty"`
	Model       string      `json:"model,omitzero"`
	Effort      string      `json:"effort,omitzero"`
	Provider    string      `json:"provider,omitzero"`
	Legal       string      `json:"legal,omitzero"`
	Diagnoses   []Diagnosis `json:"diagnoses,omitempty"`
}

// Diagnosis is something wrong with a row's configuration.
type Diagnosis struct {
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
	Blocks  bool   `json:"blocks"` // no session opens until it is fixed
}

func (r *Row) diagnose(err error, blocks bool) {
	if err != nil {
		problem := fault.From(err)
		r.Diagnoses = append(r.Diagnoses, Diagnosis{problem.Message, problem.Remedy, blocks})
	}
}

// Rows describes everything that Names lists, detecting each afresh.
func (f *Fleet) Rows() ([]Row, error) {
	if _, err := f.imported(); err != nil {
		return nil, err
	}
	var preferred Agent
	if f.Default.ID != "" || len(f.Default.Command) > 0 {
		preferred, _ = f.Lookup("")
	}
	var rows []Row
	for _, name := range f.Names() {
		row := f.row(name)
		row.Default = name == preferred.Name
		rows = append(rows, row)
	}
	f.diagnoseSharedLogins(rows)
	return rows, nil
}

func (f *Fleet) row(name string) Row {
	a, err := f.Lookup(name)
	if err != nil {
		problem := fault.From(err)
		row := Row{
			ID:        name,
			Name:      name,
			Source:    SourceProfile,
			Detection: Detection{State: NotDetected},
			Problem:   problem.Message,
			Remedy:    problem.Remedy,
		}
		row.diagnose(err, true)
		return row
	}
	e := a.Entry
	row := Row{
		ID:        name,
		Name:      e.Name,
		Alias:     a.Short,
		Source:    e.Source,
		Level:     e.Level,
		Detection: a.Detect(),
		Overrides: e.Overrides,
		Command:   e.Command,
		Login:     a.LoginCommand(),
		Variable:  e.Context.Variable,
		Context:   a.ContextDir(),
		Levers:    e.Levers,
		Model:     a.Model,
		Effort:    a.Effort,
		Provider:  a.Provider,
		Legal:     e.Legal,
	}
	if obstacle := row.obstacle(e); obstacle != nil {
		row.Problem = obstacle.Message
		row.Remedy = obstacle.Remedy
	} else {
		row.Conformance = cmp.Or(f.conformance(name), f.conformance(e.ID))
	}
	if row.Conformance != nil && row.Conformance.Level > 0 {
		row.Verified = &row.Conformance.Level
	}
	_, err = a.environment()
	row.diagnose(err, true)
	if a.Account != "" {
		row.Source = SourceProfile
		row.Agent = e.ID
		f.diagnoseProfile(&row, a)
	}
	return row
}

func (f *Fleet) diagnoseProfile(row *Row, a Agent) {
	_, linked := lastNamed(f.linked, a.Name)
	_, written := lastNamed(f.Config.Profile, a.Name)
	row.Linked = linked && !written
	if linked && written {
		row.diagnose(fault.Config.Errorf("the hand-written profile %s hides the linked account of that name", a.Name).
			Try("rename the one in config.toml to use both"), false)
	}
	if _, hidden := lastNamed(f.Config.Custom, a.Name); hidden {
		row.diagnose(fault.Config.Errorf("the profile %s hides the custom agent of that name", a.Name).
			Try("rename one of them"), false)
	}
	if _, err := os.Stat(row.Context); row.Linked && err != nil {
		row.diagnose(fault.Config.Errorf("the login folder of %s is gone: %s", a.Name, row.Context).
			Try("unlink it, link it again and sign in"), false)
	}
	if a.Provider != "" {
		_, err := a.provider(a.Provider)
		row.diagnose(err, true)
	}
	row.diagnose(cmp.Or(a.checkLever("model", a.Model), a.checkLever("effort", a.Effort)), true)
}

// diagnoseSharedLogins finds profiles that each name a login folder, and name the same one.
func (f *Fleet) diagnoseSharedLogins(rows []Row) {
	var pinned []*Row
	for _, p := range f.profiles() {
		row := &rows[slices.IndexFunc(rows, func(r Row) bool { return r.ID == p.Name })]
		if _, pins := p.Env[row.Variable]; pins && row.Context != "" {
			pinned = append(pinned, row)
		}
	}
	for i, row := range pinned {
		for _, other := range pinned[:i] {
			if row.Variable == other.Variable && (filepath.Clean(row.Context) == filepath.Clean(other.Context) ||
				fspath.Same(row.Context, other.Context)) {
				row.diagnose(fault.Config.Errorf(
					"%s and %s share the login in %s: they are one account under two names",
					other.ID, row.ID, row.Context).
					Try("give each a folder of its own, as `meltemi link` does"), false)
				break
			}
		}
	}
}

// Conformance is the dated result of one run of `conform`.
type Conformance struct {
	Date    time.Time `json:"date"`
	Version string    `json:"version"` // of the agent's CLI
	Level   Level     `json:"level"`   // that it verified; 0 if a check failed
	Passed  []string  `json:"passed"`
	Failed  []string  `json:"failed"`
	Skipped []string  `json:"skipped"` // checks that do not apply to this agent
}

func (f *Fleet) conformancePath(name string) string {
	return filepath.Join(f.dataDir, "conform", name+".json")
}

// RecordConformance keeps result as a's newest, and returns it with its Level, and its Date if it had none.
func (a Agent) RecordConformance(result Conformance) (Conformance, error) {
	result.Level = 0
	if len(result.Failed) == 0 && len(result.Passed) > 0 {
		result.Level = a.Entry.Level
	}
	if result.Date.IsZero() {
		result.Date = time.Now().Truncate(time.Second)
	}
	return result, writeJSON(a.fleet.conformancePath(a.Name), result)
}

// conformance returns the recorded result. One that cannot be read verifies nothing.
func (f *Fleet) conformance(name string) (result *Conformance) {
	data, err := os.ReadFile(f.conformancePath(name))
	if err != nil || jsonx.Unmarshal(data, &result) != nil {
		return nil
	}
	return result
}
