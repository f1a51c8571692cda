package sessions

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"sync"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
)

// Budget is a cost limit that several sessions share. A zero one limits nothing.
//
// Its lock comes after a session's. Once it has a ledger, other processes may draw on it too.
type Budget struct {
	// Ceiling, if set, is a limit that SetLimit cannot raise.
	Ceiling float64

	mu      sync.Mutex
	balance balance
	ledger  string // the file that holds the balance, if any
	covered []*Session
}

// balance is what a ledger holds.
type balance struct {
	Limit float64  `json:"limit_usd"`
	Spent *float64 `json:"spent_usd"`
}

// OpenBudget returns the budget whose ledger is at path.
func OpenBudget(path string) (*Budget, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	b := &Budget{ledger: path}
	if b.current().Limit == 0 {
		return nil, fmt.Errorf("%s is damaged", path)
	}
	return b, nil
}

// Keep gives the budget a ledger at path, unless it has one, and returns the path of its ledger.
func (b *Budget) Keep(path string) string {
	b.mu.Lock()
	b.ledger = cmp.Or(b.ledger, path)
	kept := b.ledger
	b.mu.Unlock()
	b.current()
	return kept
}

// change applies edit to the latest balance and returns the result. If the ledger cannot be used, this
// process goes on counting alone; a later resume then finds none, and refuses.
func (b *Budget) change(edit func(*balance)) balance {
	b.mu.Lock()
	defer b.mu.Unlock()
	apply := sync.OnceFunc(func() {
		edit(&b.balance)
		if b.Ceiling > 0 && (b.balance.Limit == 0 || b.Ceiling < b.balance.Limit) {
			b.balance.Limit = b.Ceiling
		}
	})
	if b.ledger == "" || claim.Update(b.ledger, &b.balance, apply) != nil {
		apply()
	}
	return b.balance
}

// current returns the latest balance.
func (b *Budget) current() balance { return b.change(func(*balance) {}) }

// Limit is the limit in force, in dollars, or 0 for none.
func (b *Budget) Limit() float64 { return b.current().Limit }

// Spent is the cost that its sessions have reported, or nil if none has.
func (b *Budget) Spent() *float64 { return b.current().Spent }

// SetLimit changes the limit. What has been spent already counts against it.
func (b *Budget) SetLimit(usd float64) {
	b.change(func(now *balance) { now.Limit = usd })
	b.enforce()
}

// Admit refuses another prompt once the budget is used up.
func (b *Budget) Admit() error {
	now := b.current()
	if now.Limit == 0 || now.Spent == nil || *now.Spent < now.Limit {
		return nil
	}
	return fault.LimitReached.Errorf("the script's sessions have cost $%g, and its budget is $%g",
		*now.Spent, now.Limit).
		Try("raise the amount given to m.budget or to run --max-cost")
}

// cover registers s, so that it is stopped when another session uses the budget up.
func (b *Budget) cover(s *Session) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.covered = append(slices.DeleteFunc(b.covered, (*Session).Ending), s)
}

func (b balance) passed() bool { return b.Limit > 0 && b.Spent != nil && *b.Spent > b.Limit }

// spend reports whether the budget is now passed. The caller holds its session's lock.
func (b *Budget) spend(usd float64) bool {
	passed := b.change(func(now *balance) { now.Spent = addCost(now.Spent, &usd) }).passed()
	if passed {
		go b.enforce()
	}
	return passed
}

// enforce brings the covered sessions in line with the limit.
func (b *Budget) enforce() {
	passed := b.current().passed()
	b.mu.Lock()
	covered := slices.Clone(b.covered)
	b.mu.Unlock()
	for _, s := range covered {
		s.mu.Lock()
		if warning := s.meter.warning(); warning != "" && !s.Ending() {
			s.Notice(warning)
		}
		if s.current != nil && passed {
			s.current.cancel(stopped(StopBudget))
		}
		s.mu.Unlock()
	}
}
