package sessions

import (
	acp "github.com/coder/acp-go-sdk"

	"meltemi/internal/fault"
)

// checkMCP refuses a server whose transport the agent lacks, since the agent would drop it silently.
func checkMCP(agent string, servers []acp.McpServer, can acp.McpCapabilities) error {
	for _, server := range servers {
		var name, transport string
		switch {
		case server.Http != nil && !can.Http:
			name = server.Http.Name
			transport = "http"
		case server.Sse != nil && !can.Sse:
			name = server.Sse.Name
			transport = "sse"
		default:
			continue
		}
		return fault.Refused.Errorf("%s has no %s transport, which the MCP server %q needs", agent, transport, name).
			Try("use a stdio form of that server, or give it a list of the agents that get it: agents = [...]")
	}
	return nil
}
