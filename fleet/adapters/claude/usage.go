package claude

import (
	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
)

// meter follows the context and the cost of one launch.
type meter struct {
	model   string
	context int64
	cost    float64
}

// tokens reads a usage object. Its input leaves out what was read from the cache or written to it.
func tokens(usage gjson.Result) *acp.Usage {
	in := usage.Get("input_tokens").Int()
	out := usage.Get("output_tokens").Int()
	read := usage.Get("cache_read_input_tokens").Int()
	written := usage.Get("cache_creation_input_tokens").Int()
	return &acp.Usage{
		InputTokens:       in,
		OutputTokens:      out,
		CachedReadTokens:  &read,
		CachedWriteTokens: &written,
		TotalTokens:       in + out + read + written,
	}
}

// observe takes the start of a reply, whose input is the whole context.
func (m *meter) observe(message gjson.Result) {
	m.model = message.Get("model").Str
	m.context = tokens(message.Get("usage")).TotalTokens
}

// report adds up what each result cost. claude's own total would not do: it carries on across a
// resume, and starts again at /clear.
func (m *meter) report(s *agentside.Session, result gjson.Result) {
	var cost *float64
	if since := result.Get("model_usage_since_last_result"); since.Exists() {
		for _, used := range since.ForEach {
			m.cost += used.Get("costUSD").Float()
		}
		cost = new(m.cost)
	}
	if s.ProviderURL != "" { // claude knows only Anthropic's prices
		cost = nil
	}
	var window int64
	for id, used := range result.Get("modelUsage").ForEach {
		if window == 0 || id.Str == m.model {
			window = used.Get("contextWindow").Int()
		}
	}
	s.Usage(m.context, window, cost)
}
