package sessions

import (
	"slices"
	"sync"
)

// Budget is a cost limit that several sessions share. A nil Budget, like a zero one, limits nothing.
type Budget struct {
	// Ceiling, if set, is a limit that SetLimit cannot raise.
	Ceiling float64

	mu      sync.Mutex
	limit   float64
	spent   *float64
	covered []*Session
}

// Limit is the limit in force, in dollars, or 0 for none.
func (b *Budget) Limit() float64 {
	if b == nil {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.Ceiling > 0 && (b.limit == 0 || b.Ceiling < b.limit) {
		return b.Ceiling
	}
	return b.limit
}

// Spent is the cost that its sessions have reported, or nil if none has.
func (b *Budget) Spent() *float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spent
}

// SetLimit changes the limit. What has been spent already counts against it.
func (b *Budget) SetLimit(usd float64) {
	b.mu.Lock()
	b.limit = usd
	b.mu.Unlock()
	b.enforce()
}

// Cover has a session that was started with this budget stopped when another session passes it.
func (b *Budget) Cover(s *Session) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.covered = append(slices.DeleteFunc(b.covered, func(s *Session) bool { return s.ctx.Err() != nil }), s)
}

func (b *Budget) passed() bool {
	limit := b.Limit()
	spent := b.Spent()
	return limit > 0 && spent != nil && *spent > limit
}

// spend reports whether the budget is now passed. The caller holds its session's lock.
func (b *Budget) spend(usd float64) bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	b.spent = addCost(b.spent, &usd)
	b.mu.Unlock()
	if !b.passed() {
		return false
	}
	go b.enforce()
	return true
}

// enforce brings the covered sessions in line with the limit.
func (b *Budget) enforce() {
	b.mu.Lock()
	covered := slices.Clone(b.covered)
	b.mu.Unlock()
	for _, s := range covered {
		s.mu.Lock()
		if warning := s.meter.warning(); warning != "" && s.ctx.Err() == nil {
			s.Notice(warning)
		}
		if s.current != nil && b.passed() {
			s.current.cancel(stopped(StopBudget))
		}
		s.mu.Unlock()
	}
}

func (b *Budget) admit() error {
	limit := b.Limit()
	if limit == 0 {
		return nil
	}
	if spent := b.Spent(); spent != nil && *spent >= limit {
		return LimitReached.Errorf("the script's sessions have cost $%g, and its budget is $%g", *spent, limit).
			Try("raise the amount given to m.budget or to run --max-cost")
	}
	return nil
}
