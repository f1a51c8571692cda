package fleet

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"meltemi/internal/fspath"
	"meltemi/internal/userfile"
)

// Wants is what an account needs from outside a sandbox, as far as its settings tell.
type Wants struct {
	// Bundles has, for each bundle of grants without which it would not work, the reason.
	Bundles map[string]string
	// OwnProxy is a settings file that sends it through a proxy on another machine, past the sandbox's own.
	OwnProxy string

	keys     []string // the beginnings of the names of its variables
	named    []string // variables that the configuration names
	settings string   // the text of its own
}

// Keeps reports whether the agent is given a variable although that looks like a key.
func (w Wants) Keeps(name string) bool {
	isOwn := slices.ContainsFunc(w.keys, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	if isOwn || slices.Contains(w.named, name) {
		return true
	}
	return slices.Contains(strings.FieldsFunc(w.settings, func(r rune) bool { return !isWordRune(r) }), name)
}

// IsInheritedSecret reports whether a variable looks like a credential, and is as this process was given it.
func IsInheritedSecret(name, value string) bool {
	return os.Getenv(name) == value && isSecret(name, value)
}

// modelKeys are the variables of the providers that an agent may use if it is tied to none.
var modelKeys = []string{
	"ANTHROPIC_", "OPENAI_", "AZURE_OPENAI_", "AZURE_API_KEY", "GEMINI_", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_",
	"OPENROUTER_", "GROQ_", "MISTRAL_", "DEEPSEEK_", "XAI_", "TOGETHER_", "FIREWORKS_", "CEREBRAS_", "COHERE_",
	"MOONSHOT_", "KIMI_", "MINIMAX_", "ZAI_", "ZHIPU_", "DASHSCOPE_", "OLLAMA_", "AI_GATEWAY_",
	"AWS_BEARER_TOKEN_BEDROCK",
}

func (a Agent) wants(site Site) Wants {
	w := Wants{Bundles: map[string]string{}, keys: a.Entry.Home.Keys, named: a.namedVariables(site)}
	if w.keys == nil && a.Entry.ID != Demo {
		w.keys = append([]string{strings.ToUpper(strings.ReplaceAll(a.Entry.Alias, "-", "_")) + "_"}, modelKeys...)
	}
	for _, path := range a.settingsFiles(site) {
		text, _ := userfile.Read(path) // the agent reports what is wrong with it
		w.settings += text + "\n"
		if text != "" && remoteProxy(text) {
			w.OwnProxy = path
		}
	}
	env, _ := a.environment() // the launch reports what is wrong with it
	if site.Provider == "" {
		w.addCloud(a, env.vars)
		if a.usesKeyring(env.vars, w.settings) {
			w.Bundles["keyring"] = a.Entry.Name + " may keep its login there"
		}
	}
	w.addContainers(a, site.MCP)
	return w
}

func (a Agent) settingsFiles(site Site) []string {
	files := a.resolveAll(a.Entry.Home.Settings)
	if !site.Trusted {
		return files
	}
	for _, name := range a.Entry.Gate.Settings {
		path := filepath.Join(site.Project, name)
		files = append(files, path, filepath.Join(path, "settings.json"), filepath.Join(path, "config.toml"))
	}
	return files
}

// namedVariables lists those that the agent's entry, profile, provider and MCP servers set or refer to.
func (a Agent) namedVariables(site Site) []string {
	names := slices.Concat(a.Entry.Context.Keys, slices.Collect(maps.Keys(a.env)))
	names = slices.AppendSeq(names, maps.Keys(a.Entry.env))
	values := slices.Concat(slices.Collect(maps.Values(a.env)), slices.Collect(maps.Values(a.Entry.env)))
	if provider, declared := lastNamed(a.fleet.Config.Provider, site.Provider); declared {
		values = append(values, provider.Key)
	}
	for _, server := range site.MCP.Servers {
		if server.isFor(a) {
			values = slices.AppendSeq(slices.AppendSeq(values, maps.Values(server.Env)), maps.Values(server.Headers))
		}
	}
	for _, value := range values {
		substitute(value, func(name string) string {
			names = append(names, name)
			return ""
		})
	}
	return names
}

// clouds are the providers that take a cloud's credentials. Each is chosen by a variable, or by a word in
// the agent's settings.
var clouds = []struct {
	bundle, name     string
	variables, words []string
}{
	{"aws", "Amazon Bedrock", []string{"CLAUDE_CODE_USE_BEDROCK"}, []string{"amazon-bedrock"}},
	{
		"gcloud", "Vertex AI", []string{"CLAUDE_CODE_USE_VERTEX", "GOOGLE_GENAI_USE_VERTEXAI"},
		[]string{"google-vertex", "vertex-ai"},
	},
	{"azure", "Microsoft Foundry", []string{"CLAUDE_CODE_USE_FOUNDRY"}, nil},
}

func (w *Wants) addCloud(a Agent, env environ) {
	isMentioned := func(word string) bool { return strings.Contains(w.settings, word) }
	isOn := func(variable string) bool {
		isSet := !slices.Contains([]string{"", "0", "false"}, env.get(variable))
		return slices.Contains(a.Entry.Context.Keys, variable) && (isSet || isMentioned(variable))
	}
	for _, cloud := range clouds {
		if slices.ContainsFunc(cloud.variables, isOn) || slices.ContainsFunc(cloud.words, isMentioned) {
			w.Bundles[cloud.bundle] = a.Entry.Name + " is set to use " + cloud.name
		}
	}
}

func (a Agent) usesKeyring(env environ, settings string) bool {
	home := a.Entry.Home
	hasFile := slices.ContainsFunc(a.resolveAll(home.Keyring), func(path string) bool { return fspath.Exists(path) })
	hasKey := slices.ContainsFunc(a.Entry.Context.Keys, func(name string) bool { return env.get(name) != "" })
	return home.Keyring != nil && !hasFile && !hasKey && strings.Contains(settings, home.KeyringSetting)
}

var containerCommand = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`command"?\s*[:=]\s*\[?\s*["'](?:[^"']*/)?(?:docker|podman)["']`)
})

func (w *Wants) addContainers(a Agent, mcp MCP) {
	mayMention := strings.Contains(w.settings, "docker") || strings.Contains(w.settings, "podman")
	if mayMention && containerCommand().MatchString(w.settings) {
		w.Bundles["docker"] = "an MCP server in the settings of " + a.Entry.Name + " runs in a container"
	}
	for _, server := range winners(mcp.Servers) {
		runsContainer := len(server.Command) > 0 &&
			slices.Contains([]string{"docker", "podman"}, filepath.Base(server.Command[0]))
		if runsContainer && server.isFor(a) {
			w.Bundles["docker"] = "the MCP server " + server.Name + " runs in a container"
		}
	}
}

var proxySetting = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)"(?:https?_)?proxy"\s*:\s*"(?:\w+://)?(?:[^"@]*@)?([^":/]+)`)
})

func remoteProxy(settings string) bool {
	if !strings.Contains(strings.ToLower(settings), `proxy"`) {
		return false
	}
	return slices.ContainsFunc(proxySetting().FindAllStringSubmatch(settings, -1), func(found []string) bool {
		return found[1] != "localhost" && found[1] != "127.0.0.1"
	})
}
