package fleet

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/internal/fault"
	"meltemi/internal/prose"
)

// MCP is the [mcp] table of config.toml. Of two servers with one name, the later wins.
type MCP struct {
	Servers []MCPServer `toml:"servers"`
}

// MCPServer is a server that agents are told to use. Its values may hold ${VAR}.
type MCPServer struct {
	Name string `toml:"name"`
	// Transport is stdio, http or sse. The default is stdio for a command and http for a URL.
	Transport string            `toml:"transport"`
	Command   Words             `toml:"command"`
	Args      []string          `toml:"args"`
	Env       map[string]string `toml:"env"`
	URL       string            `toml:"url"`
	Headers   map[string]string `toml:"headers"`
	Agents    []string          `toml:"agents"` // the agents and profiles that get it; by default, all
}

// Words is a program with its arguments, or as a plain string the program alone.
type Words []string

// UnmarshalTOML implements toml.Unmarshaler.
func (w *Words) UnmarshalTOML(value any) error {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	for _, item := range list {
		word, ok := item.(string)
		if !ok {
			return errors.New("a command is a string, or a list of strings")
		}
		*w = append(*w, word)
	}
	return nil
}

// Check reports a mistake in the [mcp] table of the file at path. It never repeats a secret.
func (m MCP) Check(path string) error { return checkTables(path, "mcp.servers", m.Servers) }

func (s MCPServer) label() string { return s.Name }

func (s MCPServer) transport() string {
	if s.URL != "" {
		return cmp.Or(s.Transport, "http")
	}
	return cmp.Or(s.Transport, "stdio")
}

func (s MCPServer) check() *fault.Error {
	switch s.transport() {
	case "stdio":
		if len(s.Command) == 0 || s.URL != "" || s.Headers != nil {
			return fault.Config.Errorf("a stdio server needs a command, and has no url or headers").
				Try("give it either a command or a url")
		}
		for _, word := range slices.Concat(s.Command, s.Args) {
			if err := checkValue("its command", "", word); err != nil {
				return err
			}
		}
		return checkVariables("env", s.Env)
	case "http", "sse":
		if len(s.Command)+len(s.Args)+len(s.Env) > 0 {
			return fault.Config.Errorf("an %s server has no command, args or env", s.transport()).
				Try("give it either a command or a url")
		}
		return cmp.Or(checkURL("url", s.URL), checkVariables("headers", s.Headers))
	}
	return fault.Config.Errorf("transport cannot be %q", s.Transport).Try("use stdio, http or sse")
}

func (s MCPServer) isFor(a Agent) bool {
	return len(s.Agents) == 0 || slices.ContainsFunc(s.Agents, func(name string) bool {
		return name == a.Name || name == a.Entry.ID || name == a.Entry.Alias
	})
}

// passMCP resolves the servers that this agent gets.
func (l *launcher) passMCP() error {
	var names []string
	for _, s := range winners(l.site.MCP.Servers) {
		if !s.isFor(l.Agent) {
			continue
		}
		var x expander
		server := l.resolveMCP(s, &x)
		if err := x.err("the MCP server " + s.Name); err != nil {
			return err
		}
		l.launch.MCP = append(l.launch.MCP, server)
		l.secrets = append(l.secrets, x.secrets...)
		names = append(names, s.Name)
	}
	switch {
	case len(names) == 0:
	case l.settingsOff && l.Entry.Gate.OffDropsMCP:
		l.Note("%s starts no MCP server while the project's settings are off, so expect no tools from %s",
			l.Entry.Name, prose.List(names))
	case l.Entry.Quirks.DropsMCP:
		l.Note("%s is known to drop the MCP servers it is given, so expect no tools from %s",
			l.Entry.Name, prose.List(names))
	}
	return nil
}

func (l *launcher) resolveMCP(s MCPServer, x *expander) acp.McpServer {
	var headers []acp.HttpHeader
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		headers = append(headers, acp.HttpHeader{Name: name, Value: x.expand(name, s.Headers[name])})
	}
	switch s.transport() {
	case "http":
		return acp.McpServer{
			Http: &acp.McpServerHttpInline{Type: "http", Name: s.Name, Url: x.expand("", s.URL), Headers: headers},
		}
	case "sse":
		return acp.McpServer{
			Sse: &acp.McpServerSseInline{Type: "sse", Name: s.Name, Url: x.expand("", s.URL), Headers: headers},
		}
	}
	words := slices.Concat(s.Command, s.Args)
	for i := range words {
		words[i] = x.expand("", words[i])
	}
	server := &acp.McpServerStdio{Name: s.Name, Command: words[0], Args: words[1:]}
	// ACP asks for an absolute path, and a relative one would be the worktree's to replace.
	h := l.host()
	h.root = cmp.Or(l.site.Project, h.root)
	if found := h.find("", words[0]); found.Path != "" {
		server.Command = found.Path
	} else if !strings.Contains(s.Command[0], "${") {
		l.Note("the MCP server %s may not start: %s was not found", s.Name, words[0])
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		server.Env = append(server.Env, acp.EnvVariable{Name: name, Value: x.expand(name, s.Env[name])})
	}
	return acp.McpServer{Stdio: server}
}
