package ownwork

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// commonLength is the length of the longest common subsequence, by the textbook's table.
func commonLength(a, b []string) int {
	row := make([]int, len(b)+1)
	for _, line := range a {
		above := slices.Clone(row)
		for j := range b {
			row[j+1] = max(row[j], above[j+1])
			if line == b[j] {
				row[j+1] = above[j] + 1
			}
		}
	}
	return row[len(b)]
}

func TestHunksAreAShortestWay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	someLines := func(letters string) []string {
		all := make([]string, random.IntN(15))
		for i := range all {
			all[i] = string(letters[random.IntN(len(letters))])
		}
		return all
	}
	for range 20_000 {
		a := someLines("abcdefgh"[:1+random.IntN(8)])
		b := someLines("abstuvwx"[:1+random.IntN(8)])
		hunks := newComparer(0).hunks(a, b)
		result := slices.Clone(a)
		for _, h := range slices.Backward(hunks) {
			result = slices.Replace(result, h.start, h.end, h.added...)
		}
		if !slices.Equal(result, b) || size(hunks...) != len(a)+len(b)-2*commonLength(a, b) {
			t.Fatalf("from %q to %q: %v", strings.Join(a, ""), strings.Join(b, ""), hunks)
		}
	}
}
