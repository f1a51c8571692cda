package agentside

import (
	"os"

	"meltemi/internal/jsonx"
)

const launchVariable = "MELTEMI_LAUNCH"

// Config is what meltemi tells a built-in adapter through its environment. It holds no secret.
// Under any other client it is empty, which gives the strictest behaviour.
type Config struct {
	CLI     string `json:"cli,omitzero"` // the official binary; if empty, it is looked for on PATH
	Model   string `json:"model,omitzero"`
	Effort  string `json:"effort,omitzero"`
	Trusted bool   `json:"trusted,omitzero"` // the project's own agent settings may apply
	Project string `json:"project,omitzero"` // its main tree
	Tree    string `json:"tree,omitzero"`    // the root of the session's files
	Account string `json:"account,omitzero"` // the profile, if it pins a login context that no key may override
	Login   string `json:"login,omitzero"`   // the command that signs this account in

	// Sandboxed says that Meltemi's sandbox is around the adapter. Tree is then at the project's own path.
	Sandboxed bool `json:"sandboxed,omitzero"`
	// Notes is the folder of the agent's notes on the project, which that sandbox shares with the user.
	Notes string `json:"notes,omitzero"`

	ProviderURL         string `json:"provider_url,omitzero"`
	ProviderKeyVariable string `json:"provider_key_variable,omitzero"` // the name of the variable that holds its key

	// Headless is the argv of a level 3 agent, in which {prompt} stands for the prompt.
	Headless []string `json:"headless,omitempty"`
	// Writable lists the state folders that such an agent may write to, beside Tree.
	Writable []string `json:"writable,omitempty"`
}

// Variable returns config as NAME=VALUE.
func (config Config) Variable() string {
	encoded, _ := jsonx.Marshal(config)
	return launchVariable + "=" + string(encoded)
}

// TakeConfig reads the Config from the environment and removes it, so that nothing inherits it.
func TakeConfig() (config Config, err error) {
	encoded := os.Getenv(launchVariable)
	if encoded == "" {
		return config, nil
	}
	if err := jsonx.Unmarshal([]byte(encoded), &config); err != nil {
		return config, err
	}
	return config, os.Unsetenv(launchVariable)
}
