package fleet

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
)

// providerKeyVariable carries a provider's key to the agent, so that no file or argument holds it.
const providerKeyVariable = "MELTEMI_PROVIDER_KEY"

// Provider is an endpoint that one launch can be pointed at.
type Provider struct {
	Name    string `toml:"name"`
	BaseURL string `toml:"base-url"`
	Key     string `toml:"key"`   // a ${VAR} reference; empty for a server that takes none
	Model   string `toml:"model"` // used when neither the session nor its profile names one
}

// Routing is an agent's own way of being pointed at a provider. In its values {url} is the base URL
// as OpenAI clients take it, {root} the same without /v1, and {key} and {model} what they say.
type Routing struct {
	API        string // what the provider must speak; empty if the agent cannot be pointed
	NeedsModel bool
	NeedsLogin bool     // it still signs in to its maker
	Clears     []string // prefixes of inherited variables that would compete
	URL        string   // told to a built-in adapter
	Model      string   // what the agent calls the provider's model, if not just that
	Env        map[string]string
	Args       []string
	Config     string            // for the entry's Channel
	Files      map[string]string // JSON files by name, in the folder that {files} stands for
}

func (p Provider) label() string { return p.Name }

func (p Provider) check() *fault.Error {
	if err := checkURL("base-url", p.BaseURL); err != nil {
		return err
	}
	if rest, ok := substitute(p.Key, func(string) string { return "" }); !ok || rest != "" {
		return fault.Config.Errorf("key is not a ${VAR} reference, and configuration files hold no secret").
			Try(`keep the key in an environment variable and write key = "${THAT_VARIABLE}"; leave it out for a ` +
				`server that takes none`)
	}
	return nil
}

// checkURL checks a setting that is an HTTP address, as far as its references allow.
func checkURL(key, value string) *fault.Error {
	if err := checkValue(key, "", value); err != nil || strings.Contains(value, "${") {
		return err
	}
	_, err := parseURL(key, value)
	return err
}

func parseURL(key, value string) (*url.URL, *fault.Error) {
	u, err := url.Parse(value)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, fault.Config.Errorf("%s is not an http or https address", key).
			Try(`write it as %s = "http://localhost:8080/..."`, key)
	}
	return u, nil
}

// Providers lists the declared providers.
func (f *Fleet) Providers() []Provider { return winners(f.Config.Provider) }

func (a Agent) provider(name string) (Provider, error) {
	p, ok := lastNamed(a.fleet.Config.Provider, name)
	if !ok {
		remedy := "declare it as a [[fleet.provider]] in config.toml"
		var known []string
		for _, other := range a.fleet.Providers() {
			known = append(known, other.Name)
		}
		if known != nil {
			remedy = fault.Suggest(name, known)
		}
		return p, fault.Config.Errorf("unknown provider %q", name).Try("%s", remedy)
	}
	if a.Entry.Provider.API == "" {
		return p, fault.Refused.Errorf("%s has no known way of being pointed at a provider for one launch", a.Entry.ID).
			Try("use the agent's own configuration, or set its variables in a profile's env")
	}
	return p, nil
}

// route points the launch at the site's provider, if it has one.
func (l *launcher) route() error {
	if l.site.Provider == "" {
		return nil
	}
	p, err := l.provider(l.site.Provider)
	if err != nil {
		return err
	}
	var x expander
	base := strings.TrimRight(x.expand("", p.BaseURL), "/")
	key := cmp.Or(x.expand("key", p.Key), noKey)
	if err := x.err("provider " + p.Name); err != nil {
		return err
	}
	u, invalid := parseURL("base-url", base)
	if invalid != nil {
		return fault.Config.Errorf("provider %s: %w", p.Name, invalid).Try("%s", invalid.Remedy)
	}
	if u.Path == "" {
		base += "/v1"
	}
	r := l.Entry.Provider
	prefix, _, _ := strings.Cut(r.Model, "{model}")
	model := cmp.Or(l.site.Model, p.Model)
	if r.Config != "" { // a resumed session may have the model in the agent's words
		model = strings.TrimPrefix(model, prefix)
	}
	if model == "" && r.NeedsModel {
		return fault.Refused.Errorf("%s must be told which of %s's models to use", l.Name, p.Name).
			Try("pass --model, or set model on the provider or the profile")
	}
	// The agent's own keys are for its own provider, and this one must never receive them.
	maps.DeleteFunc(l.vars, func(name, _ string) bool {
		return (!r.NeedsLogin && slices.Contains(l.Entry.Context.Keys, name)) ||
			slices.ContainsFunc(r.Clears, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
	l.pinned = false
	l.secrets = append(l.secrets, x.secrets...)
	l.vars.set(providerKeyVariable, key)
	return l.applyRouting(r, base, key, model)
}

func (l *launcher) applyRouting(r Routing, base, key, model string) error {
	fillJSON := strings.NewReplacer("{url}", jsonx.Escape(base), "{model}", jsonx.Escape(model)).Replace
	l.Configure(fillJSON(r.Config))
	files := map[string]string{}
	for name, template := range r.Files {
		files[name] = fillJSON(template)
	}
	dir, err := l.Folder(files)
	if err != nil {
		return err
	}
	fill := strings.NewReplacer("{url}", base, "{root}", strings.TrimSuffix(base, "/v1"), "{key}", key, "{model}",
		model, "{files}", dir).Replace
	for name, template := range r.Env {
		l.vars.unset(name)
		if fill(template) != "" {
			l.vars.set(name, fill(template))
		}
	}
	for _, arg := range r.Args {
		l.args = append(l.args, fill(arg))
	}
	l.adapterConfig.ProviderURL = fill(r.URL)
	l.adapterConfig.ProviderKeyVariable = providerKeyVariable
	l.adapterConfig.Model = fill(cmp.Or(r.Model, "{model}"))
	l.launch.Model = fill(r.Model)
	if len(l.Entry.Levers) > 0 {
		l.launch.Model = l.adapterConfig.Model
	}
	return nil
}
