package codex

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/prose"
)

const providerID = "meltemi"

// threadParams opens or resumes a thread. Config overrides config.toml for it, and writes nothing.
type threadParams struct {
	ID           acp.SessionId `json:"threadId,omitzero"`
	ExcludeTurns bool          `json:"excludeTurns,omitzero"`
	Dir          string        `json:"cwd"`
	Policy       string        `json:"approvalPolicy"`
	Reviewer     string        `json:"approvalsReviewer"`
	Sandbox      string        `json:"sandbox"`
	Model        string        `json:"model,omitzero"`
	Provider     string        `json:"modelProvider,omitzero"`
	Instructions string        `json:"developerInstructions,omitzero"`
	Config       threadConfig  `json:"config"`
}

type threadConfig struct {
	Projects      map[string]projectTrust `json:"projects"`
	Servers       map[string]mcpServer    `json:"mcp_servers"`
	Providers     map[string]provider     `json:"model_providers,omitzero"`
	Features      map[string]bool         `json:"features"`
	Skills        []skillSwitch           `json:"skills.config,omitempty"`
	Notify        []string                `json:"notify"`
	WebSearch     string                  `json:"web_search"`
	Agents        bool                    `json:"agents.enabled"`
	Plans         bool                    `json:"tools.update_plan.enabled"`
	QuietFeatures bool                    `json:"suppress_unstable_features_warning"`
}

type projectTrust struct {
	Level string `json:"trust_level"`
}

type provider struct {
	Name        string `json:"name"`
	URL         string `json:"base_url"`
	API         string `json:"wire_api"`
	KeyVariable string `json:"env_key,omitzero"`
}

// userConfig is what the adapter needs of codex's own configuration.
type userConfig struct {
	Config struct {
		Instructions string `json:"developer_instructions"`
		Servers      map[string]struct {
			Enabled bool `json:"enabled"`
		} `json:"mcp_servers"`
		Sandbox sandboxConfig `json:"sandbox_workspace_write"`
	} `json:"config"`
	Layers []struct {
		Source struct {
			File string `json:"file"`
		} `json:"name"`
	} `json:"layers"`
}

// features turns off all that acts without an approval, or after the turn.
func features(questions bool) map[string]bool {
	all := map[string]bool{"default_mode_request_user_input": questions}
	for _, name := range []string{
		"hooks",            // one can answer an approval
		"unified_exec_tty", // input to a running terminal does not ask
		"view_image",       // reads any image
		"goals",            // starts turns by itself
		"apps", "plugins", "skill_mcp_dependency_install", "browser_use", "computer_use", "image_generation",
	} {
		all[name] = false
	}
	return all
}

func (c *conversation) openThread(ctx context.Context) error {
	var user userConfig
	if err := c.server.call(ctx, "config/read", map[string]bool{"includeLayers": true}, &user); err != nil {
		return err
	}
	params, err := c.threadParams(&user)
	if err != nil {
		return err
	}
	params.Config.Skills, err = c.skillsOff(ctx)
	if err != nil {
		return err
	}
	c.sandbox = user.Config.Sandbox.writing(ctx, c.Session)
	c.mountPoints = c.sandbox.missingMountPoints(c.Dir)

	method := "thread/start"
	if c.Resumed {
		method = "thread/resume"
		params.ID = c.ID
		params.ExcludeTurns = true
	}
	var answer struct {
		gateReport
		Thread struct {
			ID acp.SessionId `json:"id"`
		} `json:"thread"`
		Model  string `json:"model"`
		Effort string `json:"reasoningEffort"`
	}
	if err := c.server.call(ctx, method, params, &answer); err != nil {
		return err
	}
	if weakness := answer.weakness(c.sandbox); weakness != "" {
		return c.GateOpen(weakness, gateRemedy)
	}
	c.discloseRules(&user)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ID = answer.Thread.ID
	c.levers = leversFor(c.models, answer.Model, c.Effort, answer.Effort)
	return c.breach
}

func (c *conversation) threadParams(user *userConfig) (threadParams, error) {
	project, err := readProject(c.Session)
	if err != nil {
		return threadParams{}, err
	}
	c.rules = project.rules
	params := threadParams{
		Dir: c.Dir, Model: c.Model, Policy: approvalPolicy, Reviewer: approvalsReviewer,
		// Asking for workspace-write here would make codex trust the project, and record that in the user's
		// config.toml.
		Sandbox: "read-only",
		Instructions: strings.TrimSpace(user.Config.Instructions + "\n\n" +
			c.Instructions("AGENTS.override.md", "AGENTS.md")),
		Config: threadConfig{
			Projects: distrust(c.Dir), Servers: c.servers(user, project.servers), Features: features(c.TakesForms()),
			WebSearch: "disabled", Plans: true, QuietFeatures: true,
		},
	}
	if c.ProviderURL != "" {
		params.Provider = providerID
		params.Config.Providers = map[string]provider{
			providerID: {providerID, c.ProviderURL, "responses", c.ProviderKeyVariable},
		}
	}
	return params, nil
}

// distrust keeps codex from loading any .codex folder from dir upwards: a rule there can allow a command unasked.
func distrust(dir string) map[string]projectTrust {
	resolved, _ := filepath.EvalSymlinks(dir)
	projects := map[string]projectTrust{}
	for _, folder := range slices.Concat(agentside.Ancestry(dir), agentside.Ancestry(resolved)) {
		projects[folder] = projectTrust{"untrusted"}
	}
	return projects
}

// servers switches the user's MCP servers off, and the project's and the client's on.
func (c *conversation) servers(user *userConfig, wanted map[string]mcpServer) map[string]mcpServer {
	for _, s := range c.Servers() {
		wanted[s.Name] = mcpServer{Command: s.Command, Args: s.Args, Env: s.Env, URL: s.URL, Headers: s.Headers}
	}
	all := map[string]mcpServer{}
	names := map[string]string{}
	var off []string
	for _, name := range slices.Sorted(maps.Keys(user.Config.Servers)) {
		all[name] = mcpServer{Enabled: new(false)}
		if _, replaced := wanted[name]; user.Config.Servers[name].Enabled && !replaced {
			off = append(off, name)
		}
	}
	if off != nil {
		c.Notice("the MCP servers in codex's own config.toml are off (" + prose.List(off) +
			"); add those you want under [[mcp.servers]]")
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		// codex merges tables, so under the user's name a server would inherit the tools that the user pre-approved.
		free := name
		server := wanted[name]
		for _, taken := all[free]; taken; _, taken = all[free] {
			free += "_"
		}
		server.Approval = "prompt"
		all[free] = server
		names[free] = name
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.serverNames = names
	return all
}

// discloseRules names the user's rule files, which nothing can switch off.
func (c *conversation) discloseRules(user *userConfig) {
	var files []string
	for _, layer := range user.Layers {
		if layer.Source.File != "" {
			files = append(files, ruleFiles(filepath.Dir(layer.Source.File))...)
		}
	}
	files = slices.Compact(files)
	if files != nil {
		c.Notice("codex runs a command without asking, and outside its sandbox, if a rule allows it in " +
			prose.List(files))
	}
}
