package sessions

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
)

// Tokens is what was used, as the agent reported it.
type Tokens struct {
	Input       int64 `json:"input"`
	Output      int64 `json:"output"`
	Thought     int64 `json:"thought,omitzero"`
	CachedRead  int64 `json:"cached_read,omitzero"`
	CachedWrite int64 `json:"cached_write,omitzero"`
	// Partial says that more may have been used: the agent reports only a turn's last model call.
	Partial bool `json:"partial,omitzero"`
}

// Usage is what an agent has used since the session's previous Usage, so that a log's add up.
type Usage struct {
	Cost   *float64 `json:"cost_usd,omitzero"`
	Tokens *Tokens  `json:"tokens,omitzero"`
	// Running is the agent's own running cost, from which a resumed session counts on.
	Running *float64 `json:"running_usd,omitzero"`
}

// meter counts each reported cost and token once. The session's lock guards it.
type meter struct {
	config  *Config
	cost    *float64 // of the session, across resumes
	turn    Usage    // since the last turn ended
	running float64  // the agent's running cost
	counted Tokens   // the agent's running tokens, if it reports them so
	adopted bool     // the next running cost includes an unknown amount from before Meltemi had the conversation
	warned  bool     // that a cost limit cannot work
}

// newMeter adds any warning about the session's limits to the notes of config's launch.
func newMeter(config *Config, past History) meter {
	m := meter{config: config, cost: past.Cost}
	if config.Launch.Quirks.Cost != "process" {
		m.running = past.RunningCost
		adoptedEarlier := past.Turns == 0 && past.Opened.Resumed
		m.adopted = m.running == 0 && (config.Adopt != "" || adoptedEarlier)
	}
	if warning := m.warning(); warning != "" {
		config.Launch.Notes = append(config.Launch.Notes, warning)
	}
	return m
}

func (m *meter) limited() bool {
	hasLimit := func(b *Budget) bool { return b.Limit() > 0 }
	return m.config.Header.Settings.MaxCost > 0 || slices.ContainsFunc(m.config.Budgets, hasLimit)
}

// warning says, once, that the agent is not known to report what a cost limit counts.
func (m *meter) warning() string {
	if m.warned || !m.limited() || m.config.Launch.Quirks.Cost != "" || m.cost != nil {
		return ""
	}
	m.warned = true
	return m.config.Header.Agent +
		" is not known to report cost, so the cost limit may never stop it; --max-turns and --timeout hold for " +
		"every agent"
}

// admit refuses another prompt when a limit has been reached; turns have been sent so far.
func (m *meter) admit(turns int) error {
	name := m.config.Header.Name
	limits := m.config.Header.Settings
	switch {
	case limits.MaxTurns > 0 && turns >= limits.MaxTurns:
		return fault.LimitReached.
			Errorf("%s has had all the prompts that --max-turns %d allows", name, limits.MaxTurns).
			Try("%s", startAfresh(&m.config.Header))
	case limits.MaxCost > 0 && m.cost != nil && *m.cost >= limits.MaxCost:
		return fault.LimitReached.Errorf("%s has cost $%g, and its --max-cost is $%g", name, *m.cost, limits.MaxCost).
			Try("%s", startAfresh(&m.config.Header))
	}
	for _, budget := range m.config.Budgets {
		if err := budget.Admit(); err != nil {
			return err
		}
	}
	return nil
}

// observe reads a usage update, or a message chunk without text. Before this process has been
// prompted, an agent only restates the past.
func (m *meter) observe(update jsonx.Raw, prompted bool) (used Usage) {
	if m.config.Launch.Quirks.Tokens == "chunks" && prompted {
		used.Tokens = parseTokens(gjson.GetBytes(update, "_meta.usage"))
	}
	cost := gjson.GetBytes(update, "cost")
	amount := cost.Get("amount")
	currency := cost.Get("currency").Str
	plausible := amount.Type == gjson.Number && amount.Num >= 0 && amount.Num <= 1e9
	inDollars := currency == "" || strings.EqualFold(currency, "USD")
	if !plausible || !inDollars {
		return used
	}
	running := tidy(amount.Num)
	grewSinceLastRun := m.running > 0 && running > m.running
	switch {
	case m.adopted:
		m.adopted = false
	case prompted && running >= m.running, grewSinceLastRun:
		used.Cost = new(tidy(running - m.running))
	case prompted: // the agent has started its count again
		used.Cost = &running
	}
	m.running = running
	used.Running = &running
	return used
}

// settle reads the tokens in the agent's answer to a prompt.
func (m *meter) settle(reply jsonx.Raw) Usage {
	tokens := parseTokens(gjson.GetBytes(reply, "usage"))
	if tokens == nil {
		return Usage{}
	}
	switch m.config.Launch.Quirks.Tokens {
	case "chunks":
		if m.turn.Tokens != nil {
			return Usage{}
		}
	case "last-call":
		tokens.Partial = true
	case "cumulative":
		before := m.counted
		m.counted = *tokens
		if tokens.Input >= before.Input && tokens.Output >= before.Output {
			tokens = tokens.plus(before, -1)
		}
	}
	return Usage{Tokens: tokens}
}

func (m *meter) total() *float64 { return m.cost }

// count logs what was used, and stops the turn if that passes a limit. It runs under the session's lock.
func (s *Session) count(used Usage) {
	if used == (Usage{}) {
		return
	}
	m := &s.meter
	m.cost = addCost(m.cost, used.Cost)
	m.turn.Cost = addCost(m.turn.Cost, used.Cost)
	m.turn.Tokens = addTokens(m.turn.Tokens, used.Tokens)
	_ = s.record(Record{Type: RecordUsage, Usage: &used})
	if used.Cost == nil {
		return
	}
	own := s.config.Header.Settings.MaxCost
	passed := own > 0 && *m.cost > own
	for _, budget := range s.config.Budgets {
		if budget.spend(*used.Cost) {
			passed = true
		}
	}
	if s.current != nil && passed {
		s.current.cancel(stopped(StopBudget))
	}
	s.announceLocked()
}

// settleUsage ends a turn's count, given the agent's answer to the prompt. It runs under the session's lock.
func (s *Session) settleUsage(reply jsonx.Raw, result *Result) {
	m := &s.meter
	s.count(m.settle(reply))
	result.Cost = m.turn.Cost
	result.Tokens = m.turn.Tokens
	m.turn = Usage{}
	free := m.running == 0 && (m.cost == nil || *m.cost == 0)
	if free && result.Tokens != nil && m.limited() && !m.warned {
		m.warned = true
		s.Notice(fmt.Sprintf("%s used tokens but reported no price for them, so the cost limit has nothing to count",
			s.config.Header.Agent))
	}
}

// parseTokens reads ACP's usage object. All zeros is how some agents say that they do not know.
func parseTokens(usage gjson.Result) *Tokens {
	count := func(name string) int64 { return min(max(usage.Get(name).Int(), 0), 1<<40) }
	tokens := Tokens{
		Input: count("inputTokens"), Output: count("outputTokens"), Thought: count("thoughtTokens"),
		CachedRead: count("cachedReadTokens"), CachedWrite: count("cachedWriteTokens"),
	}
	if tokens == (Tokens{}) {
		return nil
	}
	return &tokens
}

// plus returns t with other added to it the given number of times.
func (t Tokens) plus(other Tokens, times int64) *Tokens {
	add := func(a, b int64) int64 { return max(a+times*b, 0) }
	return &Tokens{
		Input:       add(t.Input, other.Input),
		Output:      add(t.Output, other.Output),
		Thought:     add(t.Thought, other.Thought),
		CachedRead:  add(t.CachedRead, other.CachedRead),
		CachedWrite: add(t.CachedWrite, other.CachedWrite),
		Partial:     t.Partial || other.Partial,
	}
}

func addTokens(a, b *Tokens) *Tokens {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	return a.plus(*b, 1)
}

// addCost adds amounts of which either may be unreported, which is not zero.
func addCost(a, b *float64) *float64 {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	return new(tidy(*a + *b))
}

// tidy rounds to a billionth of a dollar, so that 0.1 and 0.2 do not pass a limit of 0.3.
func tidy(usd float64) float64 { return math.Round(usd*1e9) / 1e9 }
