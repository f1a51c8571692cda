package agentside

import acp "github.com/coder/acp-go-sdk"

// Server is an MCP server that the client asked for.
type Server struct {
	Name    string            `json:"-"`
	Type    string            `json:"type"` // stdio, http or sse
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// Servers flattens the session's MCP servers.
func (s *Session) Servers() (servers []Server) {
	remote := func(name, transport, url string, headers []acp.HttpHeader) Server {
		server := Server{Name: name, Type: transport, URL: url, Headers: map[string]string{}}
		for _, header := range headers {
			server.Headers[header.Name] = header.Value
		}
		return server
	}
	for _, asked := range s.MCP {
		switch {
		case asked.Stdio != nil:
			server := Server{
				Name:    asked.Stdio.Name,
				Type:    "stdio",
				Command: asked.Stdio.Command,
				Args:    asked.Stdio.Args,
				Env:     map[string]string{},
			}
			for _, variable := range asked.Stdio.Env {
				server.Env[variable.Name] = variable.Value
			}
			servers = append(servers, server)
		case asked.Http != nil:
			servers = append(servers, remote(asked.Http.Name, "http", asked.Http.Url, asked.Http.Headers))
		case asked.Sse != nil:
			servers = append(servers, remote(asked.Sse.Name, "sse", asked.Sse.Url, asked.Sse.Headers))
		}
	}
	return servers
}
