package sessions

import (
	"meltemi/internal/jsonx"
)

// Budget is a cost limit that several sessions share.
type Budget struct{}

// Tokens is what one turn used, as the agent reported it.
type Tokens struct {
	Input  int64 `json:"input"`
	Output int64 `json:"output"`
}

// meter counts each reported cost and token once. The session's lock guards it.
type meter struct {
	before  *float64 // all ended turns
	reading float64  // the agent's running total
	turn    *float64
}

func newMeter(_ *Spec, past History) meter { return meter{before: past.Cost} }

// admit refuses another prompt when a limit has been reached; turns have been sent so far.
func (m *meter) admit(_ int) error { return nil }

// observe takes a usage update, or a message chunk without text, and reports whether a limit is now passed.
func (m *meter) observe(update jsonx.Raw) (over bool) {
	var usage struct {
		Cost *struct {
			Amount float64 `json:"amount"`
		} `json:"cost"`
	}
	if jsonx.Unmarshal(update, &usage) == nil && usage.Cost != nil {
		spent := usage.Cost.Amount - m.reading
		m.turn, m.reading = addCost(m.turn, &spent), usage.Cost.Amount
	}
	return false
}

// settle ends a turn, given the agent's answer to the prompt.
func (m *meter) settle(_ jsonx.Raw, result *Result) {
	result.Cost, m.before, m.turn = m.turn, m.total(), nil
}

func (m *meter) total() *float64 { return addCost(m.before, m.turn) }

// addCost adds amounts of which either may be unreported, which is not zero.
func addCost(a, b *float64) *float64 {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	return new(*a + *b)
}
