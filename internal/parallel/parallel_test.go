package parallel

import (
	"slices"
	"testing"

	"meltemi/internal/crash"
	"meltemi/internal/fault"
)

func TestEveryIndexIsVisitedOnce(t *testing.T) {
	visits := make([]int, 1000)
	err := Each(len(visits), 4, func(i int) error {
		visits[i]++
		return nil
	})
	if err != nil || slices.Min(visits) != 1 || slices.Max(visits) != 1 {
		t.Errorf("got %v, %v", visits, err)
	}
}

func TestAPanicIsAFailureThatStartsNoMore(t *testing.T) {
	crash.KeepTracesIn(t.TempDir())
	started := 0
	err := Each(10, 1, func(int) error {
		started++
		panic("no")
	})
	if !fault.Bug.Is(err) || started != 1 {
		t.Errorf("started %d, got %v", started, err)
	}
}
